//! Parses Rust source files on several threads, and prints where the memory went.
//!
//! `cargo run --release --example parse_sources [FILE_OR_FOLDER...]`. With no argument it parses
//! heapline's own source. Set `HEAPLINE=profile.html` to get a page as well.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use heapline::{Profiler, Region, checkpoint, profile_region};
use rayon::prelude::*;

#[global_allocator]
static ALLOC: heapline::Allocator = heapline::Allocator::system();

fn main() -> Result<(), Box<dyn Error>> {
    let mut roots: Vec<PathBuf> = env::args_os().skip(1).map(PathBuf::from).collect();
    if roots.is_empty() {
        roots.push(Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    }
    let profiler = Profiler::builder().start()?;

    let mut sources = Vec::new();
    for root in &roots {
        let _read = profile_region!("read");
        read_sources(root, &mut sources).map_err(|error| format!("{}: {error}", root.display()))?;
    }

    checkpoint("parsing");
    let analyse = Region::named("analyse");
    let functions: Vec<Vec<String>> = sources
        .par_iter()
        .map(|(path, source)| {
            // A region is a thread's own, so each job enters it.
            let _analyse = analyse.enter();
            function_names(source).unwrap_or_else(|error| {
                eprintln!("skipped {}: {error}", path.display());
                Vec::new()
            })
        })
        .collect();

    checkpoint("counting");
    let _index = profile_region!("index");
    let mut uses = BTreeMap::<&str, u32>::new();
    for name in functions.iter().flatten() {
        *uses.entry(name).or_default() += 1;
    }

    let profile = profiler.stop()?;
    println!(
        "{} files have {} distinct function names.\n",
        sources.len(),
        uses.len()
    );
    println!("{profile}");
    Ok(())
}

fn read_sources(path: &Path, sources: &mut Vec<(PathBuf, String)>) -> std::io::Result<()> {
    if fs::metadata(path)?.is_file() {
        sources.push((
            path.into(),
            String::from_utf8_lossy(&fs::read(path)?).into(),
        ));
        return Ok(());
    }
    for entry in fs::read_dir(path)? {
        let (entry, kind) = entry.and_then(|entry| Ok((entry.path(), entry.file_type()?)))?;
        if kind.is_dir() || kind.is_file() && entry.extension().is_some_and(|ending| ending == "rs")
        {
            read_sources(&entry, sources)?;
        }
    }
    Ok(())
}

// With no debug info an inlined function has no frame, and could not head its sites.
#[inline(never)]
fn function_names(source: &str) -> syn::Result<Vec<String>> {
    let file = {
        let _parse = profile_region!("parse");
        syn::parse_file(source)?
    };
    let _names = profile_region!("names");
    let mut names = Vec::new();
    for item in &file.items {
        match item {
            syn::Item::Fn(function) => names.push(function.sig.ident.to_string()),
            syn::Item::Impl(block) => {
                names.extend(block.items.iter().filter_map(|item| match item {
                    syn::ImplItem::Fn(method) => Some(method.sig.ident.to_string()),
                    _ => None,
                }))
            }
            _ => {}
        }
    }
    Ok(names)
}
