//! Runs a test in a process of its own, in which nvml-wrapper finds `stand_in.c` as its driver.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, thread};

pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;

pub const NOT_SUPPORTED: u64 = 3;
pub const NO_PERMISSION: u64 = 4;
pub const DRIVER_NOT_LOADED: u64 = 9;
pub const GPU_LOST: u64 = 15;
pub const LIB_RM_VERSION_MISMATCH: u64 = 18;

/// As a process's bytes: the process is not in the list.
pub const NOT_LISTED: u64 = 1;
/// As a process's bytes: NVML's "value not available".
pub const UNAVAILABLE: u64 = u64::MAX;

pub const LIBRARY: &str = "libnvidia-ml.so.1";

#[repr(transparent)]
pub struct Setting(AtomicU64);

impl Setting {
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::SeqCst)
    }

    pub fn set(&self, value: u64) {
        self.0.store(value, Ordering::SeqCst);
    }

    pub fn add(&self, value: u64) {
        self.0.fetch_add(value, Ordering::SeqCst);
    }
}

#[repr(C)]
pub struct Device {
    pub model: Setting,
    pub total: Setting,
    pub used: Setting,
    /// This process's bytes in the list of compute processes.
    pub compute: Setting,
    /// The same in the list of graphics processes.
    pub graphics: Setting,
    pub open_error: Setting,
    pub memory_error: Setting,
    pub process_error: Setting,
}

#[repr(C)]
pub struct Driver {
    pub count: Setting,
    pub init_error: Setting,
    pub inits: Setting,
    /// While this is not 0, starting NVML and reading memory do not return.
    pub blocked: Setting,
    /// How many calls are held up so.
    pub waiting: Setting,
    /// `GPU-a0`, `GPU-b1`, `GPU-b2` and `GPU-d3`.
    pub devices: [Device; 4],
    /// `MIG-e4`.
    pub instance: Device,
}

/// Runs `test` against a driver with `count` GPUs of one model. Each has 8 GiB, of which 2 GiB are
/// used, and 1 GiB by this process.
pub fn with_gpus(count: u64, test: impl FnOnce(&'static Driver)) {
    in_child(|folder| {
        let driver = load(folder);
        driver.count.set(count);
        for device in driver.devices.iter().chain([&driver.instance]) {
            device.total.set(8 * GIB);
            device.used.set(2 * GIB);
            device.compute.set(GIB);
            device.graphics.set(NOT_LISTED);
        }
        test(driver);
    });
}

/// Runs the calling test again in a child process, and only there calls `test`, with an empty
/// folder in which libraries are looked for first.
pub fn in_child(test: impl FnOnce(&Path)) {
    const FOLDER: &str = "STAND_IN_FOLDER";
    if let Some(folder) = env::var_os(FOLDER) {
        // SAFETY: `alarm` has no preconditions. It ends a test that hangs.
        unsafe { libc::alarm(60) };
        return test(folder.as_ref());
    }
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()])
        .env(FOLDER, folder.path())
        .env("LD_LIBRARY_PATH", folder.path())
        .env_remove("CUDA_VISIBLE_DEVICES")
        .env_remove("CUDA_DEVICE_ORDER")
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    let passed = output.status.success() && text.contains(" 1 passed");
    assert!(passed, "{}\n{text}", output.status);
}

/// For use inside [`in_child`].
pub fn set_variable(name: &str, value: impl AsRef<OsStr>) {
    // SAFETY: the child runs one test, and no other thread of it reads the environment.
    unsafe { env::set_var(name, value) };
}

fn load(folder: &Path) -> &'static Driver {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/gpu/stand_in.c");
    let path = folder.join(LIBRARY);
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", source, "-o"]).arg(&path);
    assert!(cc.status().unwrap().success());
    // SAFETY: the library runs no code when loaded, `Driver` has the layout of `stand_in`, and the
    // library is never unloaded.
    unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(path).unwrap()));
        &**library.get::<*const Driver>(b"stand_in").unwrap()
    }
}
