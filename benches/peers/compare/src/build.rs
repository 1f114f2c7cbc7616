//! Builds the contenders' programs and puts their input in place.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::contender::{Flags, Run};

const WORKSPACE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// The folder for the contenders' inputs and outputs.
pub fn files() -> PathBuf {
    Path::new(WORKSPACE).join("target/files")
}

/// Where the programs built with `flags` go.
pub fn target_folder(flags: Flags) -> PathBuf {
    Path::new(WORKSPACE).join(match flags {
        Flags::None => "target",
        Flags::FramePointers => "target/frame-pointers",
    })
}

pub fn prepare<'a>(runs: impl Iterator<Item = &'a Run> + Clone) -> Result<()> {
    for flags in [Flags::None, Flags::FramePointers] {
        let contenders = runs.clone().map(|run| run.contender);
        let built_so = contenders.filter(|it| it.flags == flags);
        let programs: BTreeSet<_> = built_so.map(|it| it.program).collect();
        if !programs.is_empty() {
            build(flags, programs)?;
        }
    }
    copy_input()
}

fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(WORKSPACE).stderr(Stdio::inherit());
    cargo
}

fn build(flags: Flags, programs: BTreeSet<&str>) -> Result<()> {
    let mut cargo = cargo();
    cargo.args(["build", "--release", "--target-dir"]);
    cargo.arg(target_folder(flags));
    cargo.args(programs.iter().flat_map(|program| ["--bin", program]));
    match flags {
        // Selecting every package gives the workloads the same features whatever the filter.
        Flags::None => cargo.arg("--workspace"),
        Flags::FramePointers => cargo
            .args(["--package=workloads", "--features=heapscope"])
            .arg("--ignore-rust-version")
            .env("RUSTFLAGS", "-C force-frame-pointers=yes"),
    };
    ensure!(cargo.status()?.success(), "could not build {programs:?}");
    Ok(())
}

/// Takes `expr.rs` from the copy of syn that Cargo downloaded.
fn copy_input() -> Result<()> {
    let input = files().join("expr.rs");
    if input.exists() {
        return Ok(());
    }
    let listing = cargo().args(["metadata", "--format-version=1"]).output()?;
    let metadata: Value = serde_json::from_slice(&listing.stdout)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let manifest = packages
        .find(|it| {
            it["name"] == "syn" && it["version"].as_str().is_some_and(|v| v.starts_with("2."))
        })
        .and_then(|syn| syn["manifest_path"].as_str())
        .context("Cargo does not list syn 2")?;
    fs::create_dir_all(files())?;
    fs::copy(Path::new(manifest).with_file_name("src/expr.rs"), input)?;
    Ok(())
}

pub fn describe_machine() -> Result<String> {
    let cpus = fs::read_to_string("/proc/cpuinfo")?;
    let model = cpus
        .lines()
        .find_map(|line| line.strip_prefix("model name\t: "));
    let rustc = Command::new("rustc").arg("--version").output()?.stdout;
    Ok(format!(
        "{} cores of {}, {}.",
        std::thread::available_parallelism()?,
        model.unwrap_or(env::consts::ARCH),
        String::from_utf8_lossy(&rustc).trim(),
    ))
}
