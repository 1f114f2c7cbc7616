//! `--binary`, on a stripped copy of this very test program.

use std::env;
use std::hint::black_box;
use std::process::Command;

use heapline::Profile;

use crate::command::Folder;

const BYTES: u64 = 1_234_567;

#[test]
#[ignore = "the work that the other test here profiles"]
#[inline(never)]
fn workload() {
    #[inline(always)]
    fn inlined() -> Vec<u8> {
        black_box(Vec::with_capacity(BYTES as usize))
    }
    inlined();
}

fn stack(folder: &Folder, name: &str) -> Vec<String> {
    let profile = Profile::load(folder.0.path().join(name)).unwrap();
    let site = profile
        .sites
        .iter()
        .find(|site| site.allocated.bytes == BYTES);
    profile
        .symbols(site.unwrap())
        .map(|symbol| symbol.to_string())
        .collect()
}

#[test]
fn a_stripped_program_gets_the_names_that_an_unstripped_one_has() {
    let folder = Folder::new();
    let (whole, stripped) = (
        folder.0.path().join("whole"),
        folder.0.path().join("stripped"),
    );
    let program = env::current_exe().unwrap();
    std::os::unix::fs::symlink(&program, &whole).unwrap();
    let strip = Command::new("strip")
        .arg(&program)
        .arg("-o")
        .arg(&stripped)
        .status();
    assert!(strip.unwrap().success());
    for program in [whole, stripped] {
        let output = Command::new(&program)
            .args(["--ignored", "naming::workload"])
            .env("HEAPLINE", program.with_extension("json"))
            .output();
        assert!(output.unwrap().status.success());
    }

    let is_workload = |name: &String| name.contains("naming::workload");
    assert!(!stack(&folder, "stripped.json").iter().any(is_workload));
    folder.run("convert stripped.json named.json --binary whole", 0);
    let (named, whole) = (stack(&folder, "named.json"), stack(&folder, "whole.json"));
    let ours = whole.iter().rposition(is_workload).unwrap();
    assert_eq!(named[..=ours], whole[..=ours]);
    assert!(
        folder
            .run("report stripped.json -b whole", 0)
            .contains("naming::workload")
    );

    for (arguments, cause) in [
        ("report run.json -b whole", "the profiled program's is abcd"),
        ("report stripped.json -b run.json", "not an executable"),
        ("report stripped.json -b stripped", "is stripped too"),
    ] {
        let error = folder.run(arguments, 2);
        assert!(error.contains(cause), "{error}");
    }
}
