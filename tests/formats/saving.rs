use std::path::Path;
use std::{fs, thread};

use heapline::{ErrorKind, Format, Profile};
use tempfile::tempdir;

use crate::sample::sample;

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let name = |entry: fs::DirEntry| entry.file_name().into_string().unwrap();
    let mut names: Vec<_> = entries.map(Result::unwrap).map(name).collect();
    names.sort();
    names
}

#[test]
fn the_longest_ending_decides_in_any_case() {
    let format = |path: &str| Format::from_path(path.as_ref());
    assert_eq!(format("out/Run.Trace.JSON"), Ok(Format::Trace));
    assert_eq!(format("a.trace.json/run.json"), Ok(Format::Json));
    match format("heap.PB.GZ") {
        Ok(format) => assert_eq!(format!("{format:?}"), "Pprof"),
        Err(error) => assert!(error.to_string().contains("`pprof` feature")),
    }
}

#[test]
fn a_bad_destination_is_named_with_its_cause_and_leaves_nothing() {
    let folder = tempdir().unwrap();
    fs::create_dir(folder.path().join("folder.json")).unwrap();
    for (name, kind, cause) in [
        ("run.svg", ErrorKind::Setting, ".folded"),
        ("missing/run.json", ErrorKind::Io, "folder does not exist"),
        ("folder.json", ErrorKind::Io, "it is a folder"),
    ] {
        let error = sample().save(folder.path().join(name)).unwrap_err();
        let message = error.to_string();
        assert_eq!(error.kind(), kind);
        assert!(
            message.contains(name) && message.contains(cause),
            "{message}"
        );
    }
    assert_eq!(names_in(folder.path()), ["folder.json"]);
}

#[test]
fn a_reader_sees_whole_files_while_several_threads_save() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("run.json");
    sample().save(&path).unwrap();
    thread::scope(|scope| {
        for length in [1, 100_000, 200_000] {
            let (path, mut profile) = (&path, sample());
            profile.label = Some("x".repeat(length));
            scope.spawn(move || {
                for _ in 0..10 {
                    profile.save(path).unwrap();
                    assert_eq!(Profile::load(path).unwrap().sites, profile.sites);
                }
            });
        }
    });
    assert_eq!(names_in(folder.path()), ["run.json"]);
}

#[cfg(unix)]
mod unix {
    use std::env;
    use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
    use std::process::Command;

    use super::*;

    #[test]
    fn a_link_stays_and_its_target_is_written_keeping_its_permissions() {
        let folder = tempdir().unwrap();
        let (link, target) = (
            folder.path().join("link.json"),
            folder.path().join("target"),
        );
        symlink("target", &link).unwrap();
        Profile::default().save(&link).unwrap();
        fs::set_permissions(&target, fs::Permissions::from_mode(0o600)).unwrap();

        sample().save(&link).unwrap();
        assert!(link.is_symlink());
        assert_eq!(Profile::load(&target), Ok(sample()));
        assert_eq!(
            target.metadata().unwrap().permissions().mode() & 0o777,
            0o600
        );
    }

    #[test]
    fn a_loop_of_links_is_an_error() {
        let folder = tempdir().unwrap();
        let link = folder.path().join("loop.json");
        symlink("loop.json", &link).unwrap();
        assert_eq!(sample().save(&link).unwrap_err().kind(), ErrorKind::Io);
    }

    #[test]
    fn a_pipe_is_written_in_place() {
        let folder = tempdir().unwrap();
        let pipe = folder.path().join("pipe.json");
        assert!(
            Command::new("mkfifo")
                .arg(&pipe)
                .status()
                .unwrap()
                .success()
        );
        thread::scope(|scope| {
            scope.spawn(|| sample().save(&pipe).unwrap());
            assert_eq!(Profile::load(&pipe), Ok(sample()));
        });
        assert!(pipe.metadata().unwrap().file_type().is_fifo());
    }

    #[test]
    fn a_file_named_by_its_descriptor_is_added_to() {
        use std::os::fd::AsRawFd;

        let folder = tempdir().unwrap();
        let path = folder.path().join("log");
        fs::write(&path, "earlier\n").unwrap();
        let log = fs::File::options().append(true).open(&path).unwrap();
        let by_descriptor = format!("/dev/fd/{}", log.as_raw_fd());
        sample().save(by_descriptor).unwrap();
        assert_eq!(
            fs::read_to_string(path).unwrap(),
            format!("earlier\n{}", sample())
        );
    }

    /// A limit on file size fails a write halfway, as a full disk does. It binds a whole process,
    /// so the test runs itself again under one.
    #[test]
    fn a_write_that_fails_halfway_keeps_the_last_good_file() {
        if let Some(path) = env::var_os("SAVE_TO") {
            let error = sample().save(path).unwrap_err();
            return assert_eq!(error.kind(), ErrorKind::Io);
        }
        let folder = tempdir().unwrap();
        let path = folder.path().join("run.json");
        Profile::default().save(&path).unwrap();
        let child = Command::new("sh")
            .args([
                "-c",
                r#"trap '' XFSZ; ulimit -f 1; exec "$0" fails_halfway"#,
            ])
            .arg(env::current_exe().unwrap())
            .env("SAVE_TO", &path)
            .output()
            .unwrap();
        assert!(
            String::from_utf8_lossy(&child.stdout).contains("ok. 1 passed"),
            "{child:?}"
        );
        assert_eq!(Profile::load(&path), Ok(Profile::default()));
        assert_eq!(names_in(folder.path()), ["run.json"]);
    }
}
