use heapline::{Profiler, Stacks};

use crate::support::{Child, block, child, sum_under};

#[inline(never)]
fn work() {
    std::mem::forget(block(777_777));
}

#[test]
fn they_give_a_profile_with_no_code() {
    let Some(mut child) = child(work) else { return };
    let printed = child.env("HEAPLINE", "\"heap.json, 1 ,\"").succeeds();
    assert_eq!(printed.matches("Top sites").count(), 1, "{printed}");
    assert_eq!(
        sum_under(&child.profile("heap.json"), "variables::work", |site| site
            .live
            .bytes),
        777_777
    );
}

#[test]
fn values_are_read_as_people_type_them() {
    let Some(mut child) = child(work) else { return };
    let sampled = Stacks::Sampled { bytes: 512 << 10 };
    for (stacks, expected, interval, interval_ns) in [
        ("512k", sampled, "5ms", 5_000_000),
        (" 512 KiB ", sampled, "5 MS", 5_000_000),
        ("Every", Stacks::Every, "0.5s", 500_000_000),
        ("'OFF'", Stacks::Off, "", 10_000_000),
        ("0", Stacks::Off, "", 10_000_000),
        ("False", Stacks::Off, "", 10_000_000),
        ("no", Stacks::Off, "", 10_000_000),
        ("1", Stacks::Auto, "", 10_000_000),
    ] {
        let printed = child
            .env("HEAPLINE", "heap.JSON")
            .env("HEAPLINE_STACKS", stacks)
            .env("HEAPLINE_INTERVAL", interval)
            .succeeds();
        let profile = child.profile("heap.JSON");
        assert_eq!(
            (profile.sampling.stacks, profile.timeline.interval_ns),
            (expected, interval_ns),
            "{printed}"
        );
    }
}

#[test]
fn a_bad_one_is_named_and_the_rest_goes_on() {
    let Some(mut child) = child(work) else { return };
    child
        .env("HEAPLINE", "heap.xml,missing/heap.json,heap.json")
        .env("HEAPLINE_STACKS", "lots")
        .env("HEAPLINE_INTERVAL", "10");
    let printed = child.succeeds();
    for words in [
        "heap.xml",
        "missing",
        "HEAPLINE_STACKS=\"lots\"",
        "512KiB",
        "HEAPLINE_INTERVAL=\"10\"",
        "10ms",
    ] {
        assert!(printed.contains(words), "{printed}");
    }
    assert_eq!(child.profile("heap.json").sampling.stacks, Stacks::Auto);
    child
        .env("HEAPLINE", "0")
        .env("HEAPLINE_STACKS", "")
        .env("HEAPLINE_INTERVAL", "");
    assert!(!child.succeeds().contains("heapline"));
}

#[test]
fn a_profiler_in_code_takes_over_and_writes_their_outputs_too() {
    let body = || {
        drop((
            Profiler::builder()
                .label("from code")
                .output("code.json")
                .start()
                .unwrap(),
            work(),
        ))
    };
    let Some(mut child) = child(body) else { return };
    child
        .env("HEAPLINE", "variable.json")
        .env("HEAPLINE_STACKS", "every")
        .env("HEAPLINE_DEPTH", "7")
        .succeeds();
    let sampling = child.profile("code.json").sampling;
    assert_eq!((sampling.stacks, sampling.depth), (Stacks::Every, 7));
    assert_eq!(child.profile("variable.json"), child.profile("code.json"));
    assert_eq!(
        child.profile("code.json").label.as_deref(),
        Some("from code")
    );
}

#[test]
fn a_child_process_never_overwrites_its_parents_file() {
    let body = || {
        if std::env::var_os("IS_GRANDCHILD").is_none() {
            std::fs::write("parent", std::process::id().to_string()).unwrap();
            let mut grandchild = Child::of_this_test();
            grandchild.command.current_dir(".");
            grandchild
                .env("HEAPLINE", "heap.json")
                .env("IS_GRANDCHILD", "1")
                .succeeds();
        }
    };
    let Some(mut child) = child(body) else { return };
    child.env("HEAPLINE", "heap.json").succeeds();
    assert_eq!(
        child.profile("heap.json").pid.to_string(),
        std::fs::read_to_string(child.path("parent")).unwrap()
    );
    let names = std::fs::read_dir(child.path(""))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let [own] = &names
        .filter(|name| name != "heap.json" && name != "parent")
        .collect::<Vec<_>>()[..]
    else {
        panic!()
    };
    assert_eq!(*own, format!("heap.{}.json", child.profile(own).pid));
}

#[cfg(target_os = "linux")]
#[test]
fn a_child_process_shares_the_streams_that_it_has() {
    let Some(mut child) = child(work) else { return };
    let list = "/dev/stderr,/dev/fd/987";
    let printed = child
        .env("HEAPLINE", list)
        .env("HEAPLINE_OWNER", format!("0:{list}"))
        .succeeds();
    assert_eq!(printed.matches("heapline itself:").count(), 1, "{printed}");
    assert!(printed.contains("/dev/fd/987: it is not open"), "{printed}");
}

#[cfg(target_os = "linux")]
#[test]
fn the_allocator_line_alone_starts_no_thread() {
    crate::support::alone(|| {
        let _region = heapline::profile_region!("quiet");
        let _ = (heapline::measure(work), heapline::stats());
        let name = |task: std::io::Result<std::fs::DirEntry>| {
            std::fs::read_to_string(task.unwrap().path().join("comm")).unwrap()
        };
        assert!(
            !std::fs::read_dir("/proc/self/task")
                .unwrap()
                .map(name)
                .any(|name| name.starts_with("heapline"))
        );
    });
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs root, and a temporary folder that allows setuid"]
fn a_setuid_program_ignores_them() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("program");
    std::fs::copy(std::env::current_exe().unwrap(), &program).unwrap();
    let prints_summary = || {
        let output = std::process::Command::new(&program)
            .arg("--list")
            .env("HEAPLINE", "1")
            .output()
            .unwrap();
        output.status.success().then_some(!output.stderr.is_empty())
    };
    assert_eq!(prints_summary(), Some(true));
    std::os::unix::fs::chown(&program, Some(65534), None).unwrap();
    std::fs::set_permissions(&program, PermissionsExt::from_mode(0o4755)).unwrap();
    assert_eq!(prints_summary(), Some(false));
}
