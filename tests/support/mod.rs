//! Runs a test's body in a process of its own, with a deadline.
#![allow(dead_code, reason = "each test binary uses a part")]

use std::ffi::OsStr;
use std::hint::black_box;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use heapline::Profile;
use heapline::profile::Site;

const IN_CHILD: &str = "TEST_IN_CHILD";
const DEADLINE: Duration = Duration::from_secs(120);

/// The current test, ready to run again in a process and a folder of its own.
pub struct Child {
    pub command: Command,
    folder: tempfile::TempDir,
}

/// In the child it runs `body` and answers `None`. In the parent it answers the child to run.
pub fn child(body: impl FnOnce()) -> Option<Child> {
    if env::var_os(IN_CHILD).is_none() {
        return Some(Child::of_this_test());
    }
    // The harness's main thread allocates just after it has started this one.
    thread::sleep(Duration::from_millis(20));
    body();
    None
}

/// Runs `body` where no other test disturbs the process's figures.
pub fn alone(body: impl FnOnce()) {
    if let Some(mut child) = child(body) {
        child.succeeds();
    }
}

impl Child {
    pub fn of_this_test() -> Child {
        Child::of(env::current_exe().unwrap(), tempfile::tempdir().unwrap())
    }

    fn of(program: PathBuf, folder: tempfile::TempDir) -> Child {
        let mut command = Command::new(program);
        command.args([
            "--exact",
            thread::current().name().unwrap(),
            "--nocapture",
            "--include-ignored",
        ]);
        command
            .env(IN_CHILD, "1")
            .env_remove("HEAPLINE")
            .current_dir(&folder)
            .stdin(Stdio::null());
        Child { command, folder }
    }

    /// Runs a copy called `program` instead, after `objcopy` has had each list of arguments.
    pub fn with_edited_program(self, edits: &[&[&str]]) -> Child {
        let original = env::current_exe().unwrap();
        for arguments in [&[original.to_str().unwrap(), "program"][..]]
            .iter()
            .chain(edits)
        {
            assert!(
                Command::new("objcopy")
                    .args(*arguments)
                    .current_dir(&self.folder)
                    .status()
                    .unwrap()
                    .success()
            );
        }
        Child::of(self.path("program"), self.folder)
    }

    pub fn env(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Child {
        self.command.env(name, value);
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn profile(&self, name: &str) -> Profile {
        Profile::load(self.path(name)).unwrap()
    }

    /// Answers how it ended, and all that it printed.
    pub fn run(&mut self) -> (ExitStatus, String) {
        self.run_until(|_| {})
    }

    /// As `run`, with `meanwhile` called again and again.
    pub fn run_until(
        &mut self,
        mut meanwhile: impl FnMut(&mut std::process::Child),
    ) -> (ExitStatus, String) {
        let log = tempfile::NamedTempFile::new().unwrap();
        let file = || log.as_file().try_clone().unwrap();
        let mut process = self.command.stdout(file()).stderr(file()).spawn().unwrap();
        let printed = || String::from_utf8_lossy(&fs::read(&log).unwrap()).into_owned();
        let began = Instant::now();
        loop {
            if let Some(status) = process.try_wait().unwrap() {
                assert!(
                    !printed().contains("running 0 tests"),
                    "the child ran no test"
                );
                return (status, printed());
            }
            if began.elapsed() > DEADLINE {
                process.kill().and_then(|()| process.wait()).unwrap();
                panic!("the child hung:\n{}", printed());
            }
            meanwhile(&mut process);
            thread::sleep(Duration::from_millis(5));
        }
    }

    pub fn succeeds(&mut self) -> String {
        let (status, printed) = self.run();
        assert!(
            status.success(),
            "the child ended with {status}:\n{printed}"
        );
        printed
    }
}

/// A block that the optimizer cannot remove.
#[inline(always)]
pub fn block(bytes: usize) -> Vec<u8> {
    black_box(Vec::with_capacity(black_box(bytes)))
}

/// The sites that have `function` on their stack.
pub fn sites_under<'a>(profile: &'a Profile, function: &str) -> Vec<&'a Site> {
    let is_under = |site: &&Site| {
        profile
            .symbols(site)
            .any(|symbol| symbol.function.ends_with(function))
    };
    profile.sites.iter().filter(is_under).collect()
}

pub fn sum_under(profile: &Profile, function: &str, figure: impl Fn(&Site) -> u64) -> u64 {
    sites_under(profile, function).into_iter().map(figure).sum()
}

/// The message that `work` panics with.
pub fn panic_message<T>(work: impl FnOnce() -> T) -> String {
    let payload = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work))
        .err()
        .expect("it did not panic");
    payload
        .downcast_ref::<String>()
        .cloned()
        .or(payload.downcast_ref::<&str>().map(|&text| text.into()))
        .unwrap()
}
