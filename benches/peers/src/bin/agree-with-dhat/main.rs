//! Profiles one program with heapline and with dhat, and fails unless their figures agree.
//!
//! `cargo run --release --bin agree-with-dhat`

mod program;

use std::collections::BTreeMap;
use std::error::Error;
use std::process::{Command, ExitCode};

use heapline::{Profile, Profiler, Stacks};
use serde_json::Value;

#[global_allocator]
static ALLOC: heapline::Allocator = heapline::Allocator::system();

/// Our name for each figure that is compared, and its key in dhat's file.
const FIGURES: [(&str, &str); 7] = [
    ("bytes", "tb"),
    ("blocks", "tbk"),
    ("live bytes", "eb"),
    ("live blocks", "ebk"),
    ("at peak", "gb"),
    ("blocks at peak", "gbk"),
    (OWN_PEAK, "mb"),
];
const TOTAL: &str = "total";
/// dhat leaves a resized block with the site that made it, and heapline moves it to the site that
/// resized it. So these two agree only together.
const RESIZED: [&str; 2] = ["made_here", "resized_there"];
/// For the same reason a site's own peak is comparable only where no block is resized.
const NEVER_RESIZE: [&str; 2] = ["spike", "temporaries"];
const OWN_PEAK: &str = "own peak";

/// The figures of each function of the program, and of the whole.
#[derive(Default)]
struct Table(BTreeMap<String, [u64; FIGURES.len()]>);

impl Table {
    /// Adds a stack's figures to the innermost function of the program on it.
    fn add<'a>(
        &mut self,
        mut functions: impl Iterator<Item = &'a str>,
        figures: [u64; FIGURES.len()],
    ) {
        let name = functions.find_map(|function| {
            function
                .split_once("::program::")?
                .1
                .split([' ', ':'])
                .next()
        });
        let name = match name.unwrap_or("(outside the program)") {
            name if RESIZED.contains(&name) => RESIZED.join(" + "),
            name => name.into(),
        };
        let row = self.0.entry(name).or_default();
        row.iter_mut()
            .zip(figures)
            .for_each(|(sum, figure)| *sum += figure);
    }
}

fn heapline_table(profile: &Profile) -> Table {
    let mut table = Table::default();
    for site in &profile.sites {
        let [all, live, at_peak] = [site.allocated, site.live, site.at_peak];
        let figures = [
            all.bytes,
            all.blocks,
            live.bytes,
            live.blocks,
            at_peak.bytes,
            at_peak.blocks,
            site.peak.bytes,
        ];
        table.add(
            profile.symbols(site).map(|symbol| &*symbol.function),
            figures,
        );
    }
    table
}

fn dhat_table() -> Result<Table, Box<dyn Error>> {
    let file = std::env::temp_dir().join(format!("dhat-reference-{}.json", std::process::id()));
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args([
            "run",
            "--quiet",
            "--release",
            "--bin",
            "dhat-reference",
            "--",
        ])
        .arg(&file);
    if !cargo
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .status()?
        .success()
    {
        return Err("dhat-reference failed".into());
    }
    let json: Value = serde_json::from_slice(&std::fs::read(&file)?)?;
    std::fs::remove_file(file)?;

    let mut table = Table::default();
    for site in json["pps"].as_array().ok_or("dhat's file has no sites")? {
        let frames = site["fs"].as_array().into_iter().flatten();
        let functions = frames.filter_map(|frame| json["ftbl"][frame.as_u64()? as usize].as_str());
        table.add(
            functions,
            FIGURES.map(|(_, key)| site[key].as_u64().expect(key)),
        );
    }
    Ok(table)
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let profiler = Profiler::builder().stacks(Stacks::Every).start()?;
    let _held = program::run();
    let profile = profiler.stop()?;
    let (Table(ours), Table(theirs)) = (heapline_table(&profile), dhat_table()?);

    let mut agree = ours.keys().eq(theirs.keys());
    let mut compare = |row: &str, figure: &str, ours: u64, theirs: u64| {
        agree &= ours == theirs;
        let verdict = if ours == theirs { "" } else { "  DIFFERENT" };
        println!("{row:26}{figure:16}{ours:>10}{theirs:>10}{verdict}");
    };
    println!("{:42}{:>10}{:>10}", "", "heapline", "dhat");

    // The totals come from heapline's counters, which know nothing of sites or of when dhat began.
    let (totals, older) = (profile.totals, profile.live_bytes_at_start);
    let sum = |figure: usize| theirs.values().map(|row| row[figure]).sum();
    compare(TOTAL, "bytes", totals.allocated_bytes, sum(0));
    compare(
        TOTAL,
        "blocks",
        totals.allocations + totals.reallocations,
        sum(1),
    );
    compare(TOTAL, "live bytes", totals.live_bytes - older, sum(2));
    compare(TOTAL, "peak", totals.peak_bytes - older, sum(4));
    for (name, theirs) in &theirs {
        let ours = ours.get(name).copied().unwrap_or_default();
        for (index, (figure, _)) in FIGURES.iter().enumerate() {
            if *figure != OWN_PEAK || NEVER_RESIZE.contains(&name.as_str()) {
                compare(name, figure, ours[index], theirs[index]);
            }
        }
    }
    println!(
        "{}",
        if agree {
            "All agree."
        } else {
            "They do not agree."
        }
    );
    Ok(if agree {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
