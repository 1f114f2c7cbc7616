use std::process::Command;

use crate::support::{child, sites_under};
use crate::{LARGE, in_each_mode, keep_large, kept_under};

#[test]
fn a_library_that_calls_back_and_is_unloaded_before_the_report() {
    extern "C" fn called_back() {
        keep_large();
        std::hint::black_box(());
    }
    #[inline(never)]
    fn load_and_call(name: &str, frame_bytes: u32) {
        let source = format!(
            "int call(void (*back)(void)) {{ volatile char pad[{frame_bytes}] = {{1}}; back(); return pad[0]; }}"
        );
        std::fs::write("plugin.c", source).unwrap();
        assert!(
            Command::new("cc")
                .args(["-O1", "-shared", "-fPIC", "plugin.c", "-o", name])
                .status()
                .unwrap()
                .success()
        );
        // SAFETY: the library was built just above, with this function and no constructor.
        unsafe {
            let library = libloading::Library::new(name).unwrap();
            assert_eq!(
                library
                    .get::<extern "C" fn(extern "C" fn()) -> i32>(b"call")
                    .unwrap()(called_back),
                1
            );
        }
    }
    // The second is loaded where the first was, with another frame size.
    let body = || {
        [("./first.so", 16), ("./second.so", 80)]
            .into_iter()
            .for_each(|(name, bytes)| load_and_call(name, bytes))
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
