//! dhat's side of `agree-with-dhat`. It writes its profile to the file that it is given.

#[path = "agree-with-dhat/program.rs"]
mod program;

#[global_allocator]
static ALLOC: dhat::Alloc = dhat::Alloc;

fn main() {
    let file = std::env::args_os()
        .nth(1)
        .expect("usage: dhat-reference FILE");
    let profiler = dhat::Profiler::builder()
        .file_name(file)
        .trim_backtraces(None)
        .build();
    let _held = program::run();
    drop(profiler);
}
