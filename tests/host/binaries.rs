use std::process::Command;

use heapline::{Profiler, Stacks};

use crate::support::{alone, child, sites_under};
use crate::{LARGE, in_each_mode, keep_large, kept_under};

fn build_library(name: &str, source: &str) {
    std::fs::write("plugin.c", source).unwrap();
    let options = [
        "-O1",
        "-shared",
        "-fPIC",
        "-Wl,--build-id",
        "plugin.c",
        "-o",
        name,
    ];
    assert!(Command::new("cc").args(options).status().unwrap().success());
}

/// Builds a library whose `function` calls its argument.
fn build_caller(name: &str, function: &str, frame_bytes: u32) {
    let body = format!("volatile char pad[{frame_bytes}] = {{1}}; back(); return pad[0];");
    build_library(
        name,
        &format!("int {function}(void (*back)(void)) {{ {body} }}"),
    );
}

#[inline(never)]
fn load_and_call(name: &str, function: &str) -> libloading::Library {
    extern "C" fn called_back() {
        keep_large();
        std::hint::black_box(());
    }
    // SAFETY: `build_caller` made the library, with this function and no constructor.
    unsafe {
        let library = libloading::Library::new(name).unwrap();
        let call = library.get::<extern "C" fn(extern "C" fn()) -> i32>(function.as_bytes());
        assert_eq!(call.unwrap()(called_back), 1);
        library
    }
}

#[test]
fn a_library_that_is_replaced_on_disk_does_not_get_the_new_ones_names() {
    alone(|| {
        let profiler = Profiler::builder().stacks(Stacks::Every).start().unwrap();
        build_caller("kept.so", "kept_code", 16);
        build_caller("live.so", "older_code", 16);
        build_caller("next.so", "newer_code", 16);
        let _loaded = [
            load_and_call("./kept.so", "kept_code"),
            load_and_call("./live.so", "older_code"),
        ];
        std::fs::rename("next.so", "live.so").unwrap();
        let profile = profiler.stop().unwrap();
        let sites = ["kept_code", "newer_code"].map(|name| sites_under(&profile, name).len());
        assert_eq!(sites, [1, 0]);
    });
}

#[test]
fn exit_from_a_librarys_constructor_does_not_hang() {
    let body = || {
        build_library(
            "exits.so",
            "void exit(int); __attribute__((constructor)) void start(void) { exit(7); }",
        );
        // SAFETY: its constructor only exits.
        drop(unsafe { libloading::Library::new("./exits.so") });
    };
    if let Some(mut child) = child(body) {
        let (status, printed) = child.env("HEAPLINE", "heap.json").run();
        assert_eq!(status.code(), Some(7), "{printed}");
    }
}

#[test]
fn nor_does_exit_while_libraries_are_listed() {
    extern "C" fn exit(_: *mut libc::dl_phdr_info, _: usize, _: *mut libc::c_void) -> i32 {
        std::process::exit(7)
    }
    // SAFETY: the callback uses no pointer.
    let body = || _ = unsafe { libc::dl_iterate_phdr(Some(exit), std::ptr::null_mut()) };
    if let Some(mut child) = child(body) {
        let (status, printed) = child.env("HEAPLINE", "heap.json").run();
        assert_eq!(status.code(), Some(7), "{printed}");
    }
}

#[test]
fn a_library_that_calls_back_and_is_unloaded_before_the_report() {
    // The second is loaded where the first was, with another frame size.
    let body = || {
        for (name, frame_bytes) in [("./first.so", 16), ("./second.so", 80)] {
            build_caller(name, "call", frame_bytes);
            drop(load_and_call(name, "call"));
        }
    };
    in_each_mode(body, kept_under("::load_and_call", 2));
}

#[inline(always)]
fn inlined_caller() {
    keep_large();
    std::hint::black_box(());
}

#[test]
fn a_stripped_program_gives_a_build_id_and_offsets_that_match_the_whole_one() {
    let Some(mut whole) = child(inlined_caller) else {
        return;
    };
    whole.env("HEAPLINE", "heap.json").succeeds();
    let named = whole.profile("heap.json");
    let mut stripped = whole.with_edited_program(&[&["--strip-all", "program"]]);
    stripped.env("HEAPLINE", "heap.json").succeeds();
    let unnamed = stripped.profile("heap.json");

    assert!(
        named.modules[0].build_id.is_some()
            && named.modules[0].build_id == unnamed.modules[0].build_id
    );
    let offsets = |profile: &heapline::Profile| -> Vec<u64> {
        let site = profile
            .sites
            .iter()
            .find(|site| site.live.bytes == LARGE)
            .unwrap();
        site.stack
            .iter()
            .map(|&frame| profile.frames[frame as usize].offset)
            .collect()
    };
    assert!(offsets(&unnamed).ends_with(&offsets(&named)));
    assert!(
        sites_under(&unnamed, "::keep_large").is_empty()
            && unnamed.to_string().contains("program+0x")
    );
}

#[test]
fn split_debug_info_gives_names_lines_and_inlined_callers() {
    let Some(child) = child(inlined_caller) else {
        return;
    };
    let mut child = child.with_edited_program(&[
        &["--only-keep-debug", "program", "program.debug"],
        &[
            "--strip-debug",
            "--add-gnu-debuglink=program.debug",
            "program",
        ],
    ]);
    child.env("HEAPLINE", "heap.json").succeeds();
    let profile = child.profile("heap.json");
    let [site] = sites_under(&profile, "::keep_large")[..] else {
        panic!("{profile}")
    };
    if cfg!(debug_assertions) {
        assert!(
            profile.symbols(site).any(
                |symbol| symbol.function.ends_with("::inlined_caller") && symbol.line.is_some()
            )
        );
    }
}
