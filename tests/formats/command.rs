//! The `heapline` command, run as a user runs it.

use std::fs;
use std::process::{Command, Stdio};

use heapline::{Format, Metric, Profile, SortKey};
use tempfile::TempDir;

use crate::sample::{awkward_sample, sample, text};

/// A folder that holds `base.json`, and `run.json` whose peak is a tenth higher.
pub struct Folder(pub TempDir);

impl Folder {
    pub fn new() -> Self {
        let folder = Folder(tempfile::tempdir().unwrap());
        folder.save("base.json", &with_peak(1000 << 10));
        folder.save("run.json", &with_peak(1100 << 10));
        folder
    }

    pub fn save(&self, name: &str, profile: &Profile) {
        profile.save(self.0.path().join(name)).unwrap();
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_heapline"));
        command.args(arguments.split(' ')).current_dir(&self.0);
        command.env_remove("CLICOLOR_FORCE");
        command
    }

    /// Checks the exit status. Gives standard error after an error, and otherwise standard output.
    #[track_caller]
    pub fn run(&self, arguments: &str, status: i32) -> String {
        let output = self.command(arguments).output().unwrap();
        assert_eq!(
            output.status.code(),
            Some(status),
            "{arguments}: {output:?}"
        );
        String::from_utf8(if status == 2 {
            output.stderr
        } else {
            output.stdout
        })
        .unwrap()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }
}

fn with_peak(bytes: u64) -> Profile {
    let mut profile = sample();
    profile.totals.peak_bytes = bytes;
    profile.totals.allocations = 1000;
    profile.totals.reallocations = 1;
    profile.regions[1].stats.peak_bytes = 100;
    profile.regions[0].path = r"GET\/users".into();
    profile.pools[0].stats.peak_bytes = 200;
    profile
}

#[test]
fn report_and_diff_print_what_the_library_does() {
    let (folder, base, run) = (Folder::new(), with_peak(1000 << 10), with_peak(1100 << 10));
    let printed = |arguments| folder.run(arguments, 0).trim_end().to_owned();
    assert_eq!(printed("report run.json"), run.to_string().trim_end());
    assert_eq!(
        printed("report run.json --sort Live --rows 1"),
        run.summary()
            .sort(SortKey::Live)
            .rows(1)
            .to_string()
            .trim_end()
    );
    assert_eq!(
        printed("diff base.json run.json"),
        run.diff(&base).to_string().trim_end()
    );
}

#[test]
fn convert_goes_by_the_ending_or_the_options() {
    let (folder, run) = (Folder::new(), with_peak(1100 << 10));
    folder.run("convert run.json out.trace.json", 0);
    assert_eq!(folder.read("out.trace.json"), text(&run, Format::Trace));
    folder.run("convert run.json out.folded --metric at-peak", 0);
    assert_eq!(
        folder.read("out.folded"),
        text(&run, Format::Folded(Metric::PeakBytes))
    );
    assert_eq!(
        folder.run(
            "convert run.json - --format FOLDED --pools --metric live",
            0
        ),
        text(&run, Format::FoldedPools(Metric::LiveBytes))
    );
    assert!(
        folder
            .run("convert run.json out.txt --metric live", 2)
            .contains("folded")
    );
    assert!(folder.run("convert run.json -", 2).contains("--format"));
}

#[test]
fn a_profile_can_be_piped_in() {
    let folder = Folder::new();
    let input = fs::File::open(folder.0.path().join("run.json")).unwrap();
    let output = folder.command("report -").stdin(input).output().unwrap();
    assert_eq!(output.stdout, folder.run("report run.json", 0).as_bytes());
}

#[test]
fn a_bad_profile_gets_one_line_and_leaves_the_output_alone() {
    let folder = Folder::new();
    let before = folder.read("base.json");
    fs::write(folder.0.path().join("cut.json"), &before[..100]).unwrap();
    for arguments in [
        "report cut.json",
        "convert cut.json base.json",
        "diff run.json cut.json",
        "check run.json --baseline cut.json",
    ] {
        assert_eq!(
            folder.run(arguments, 2),
            "error: cannot read cut.json: it is cut short; copy or save it again\n"
        );
    }
    assert_eq!(folder.read("base.json"), before);
}

#[test]
fn a_budget_is_passed_at_its_limit_and_failed_one_over() {
    let folder = Folder::new();
    for (limit, status) in [
        ("--max-peak 1100k", 0),
        ("--max-peak 1126399", 1),
        ("--max-peak 1.5MB --max-live 0 --max-allocated 0", 0),
        ("--max-allocations 1,001", 0),
        ("--max-allocations 1k --max-peak 1GiB", 1),
        ("--region train/load --max-peak 100", 0),
        ("--region train/load --max-peak 99", 1),
        ("--region GET/users --max-peak 0", 0),
        ("--pool cuda --max-peak 200", 0),
        ("--pool cuda --max-peak 199", 1),
    ] {
        folder.run(&format!("check run.json {limit}"), status);
    }
}

#[test]
fn growth_past_the_tolerance_fails() {
    let folder = Folder::new();
    assert_eq!(
        folder.run(
            "check run.json --baseline base.json --compare peak,allocations",
            1
        ),
        "FAIL  peak           1.1 MiB  50.0 KiB over the baseline's 1000.0 KiB + 5%\n\
         ok    allocations       1001  within the baseline's 1001 + 5%\n"
    );
    folder.run("check run.json --baseline base.json", 1);
    folder.run("check run.json --baseline base.json --tolerance 10%", 0);
    folder.run("check run.json --baseline base.json --tolerance 9.9", 1);
    folder.run("check base.json --baseline run.json --tolerance 0", 0);
}

#[test]
fn a_check_that_could_mislead_is_an_error() {
    let folder = Folder::new();
    for (arguments, hint) in [
        ("", "--max-peak"),
        (" --region load --max-peak 1G", r#", "train/load""#),
        (" --max-rss 1G", "has no RSS"),
        (" --max-allocations 1,5k", "such as 500"),
        (" --max-peak lots", "such as 4096"),
        (" --baseline base.json --tolerance 0.1", "0.5%"),
        (" --max-peak 1G --tolerance 5%", "--baseline"),
    ] {
        let error = folder.run(&format!("check run.json{arguments}"), 2);
        assert!(error.contains(hint), "{error}");
    }
}

#[test]
fn a_run_that_did_not_finish_is_checked_only_on_request() {
    let (folder, mut killed) = (Folder::new(), with_peak(1100 << 10));
    killed.unfinished = true;
    folder.save("killed.json", &killed);
    for arguments in [
        "check killed.json --max-peak 1G",
        "check run.json --baseline killed.json",
    ] {
        let error = folder.run(arguments, 2);
        assert!(
            error.contains("killed.json") && error.contains("still running"),
            "{error}"
        );
        folder.run(&format!("{arguments} --allow-unfinished"), 0);
    }
    folder.run("check killed.json --max-peak 1M --allow-unfinished", 1);
}

#[test]
fn lists_and_counts_are_read_as_people_type_them() {
    let folder = Folder::new();
    let check = "check run.json --baseline base.json --compare";
    for list in ["peak, live", " Peak live,"] {
        let output = folder.command(check).arg(list).output().unwrap();
        let clean = folder.run(&format!("{check} peak,live"), 1);
        assert_eq!(output.stdout, clean.as_bytes(), "{output:?}");
    }
    for list in [",", "peak,size"] {
        assert!(folder.run(&format!("{check} {list}"), 2).contains("live"));
    }
    assert_eq!(
        folder.run("report run.json --min-count 1k --rows 1,000", 0),
        folder.run("report run.json --min-count 1000 --rows 1000", 0)
    );
}

#[test]
fn names_cannot_disturb_the_terminal() {
    let folder = Folder::new();
    folder.save("odd.json", &awkward_sample());
    for (arguments, status) in [
        ("convert odd.json - --format summary", 0),
        ("report odd.json", 0),
        ("diff run.json odd.json", 0),
        ("check odd.json --pool none --max-peak 1", 2),
    ] {
        let printed = folder.run(arguments, status);
        assert!(
            printed.contains(r"\n\u{1b}[31m") && !printed.contains('\u{1b}'),
            "{printed}"
        );
    }
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_exit_status() {
    let folder = Folder::new();
    for (arguments, status) in [
        ("report run.json", 0),
        ("convert run.json - --format json", 0),
        ("check run.json --max-peak 1", 1),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = folder.command(arguments);
        let output = command
            .stdout(writer)
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        assert_eq!(
            (output.status.code(), &output.stderr[..]),
            (Some(status), &b""[..])
        );
    }
}
