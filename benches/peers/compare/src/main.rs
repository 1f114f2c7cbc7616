//! Measures heapline beside its peers.

mod build;
mod contender;
mod results;
mod sections;
mod table;

use std::io::{Write, stdout};
use std::num::NonZero;

use anyhow::{Result, ensure};
use clap::Parser;
use clap::builder::PossibleValuesParser;

use contender::{Contender, Run};
use results::Results;
use sections::{SECTIONS, Section};
use table::Page;

/// Measures heapline beside its peers, and prints Markdown tables with a verdict on each target.
///
/// A filter takes a comma-separated list. Example: benches/compare -w pair,syn -c counters
#[derive(Parser)]
#[command(bin_name = "benches/compare")]
struct Options {
    /// Only these sections
    #[arg(short, long, value_delimiter = ',', value_parser = names(|it| vec![it.name]))]
    section: Vec<String>,
    /// Only these workloads
    #[arg(short, long, value_delimiter = ',', value_parser = names(|it| it.workloads.to_vec()))]
    workload: Vec<String>,
    /// Only these contenders, and those that they are judged against
    #[arg(short, long, value_delimiter = ',', value_parser = names(Section::contender_names))]
    contender: Vec<String>,
    /// Rounds, in place of each section's own number
    #[arg(short, long)]
    rounds: Option<NonZero<u32>>,
}

fn names(of: fn(&Section) -> Vec<&'static str>) -> PossibleValuesParser {
    let mut names: Vec<_> = SECTIONS.iter().flat_map(of).collect();
    names.sort_unstable();
    names.dedup();
    PossibleValuesParser::new(names)
}

impl Options {
    /// One round of a section. A workload's contenders are next to each other in time.
    fn runs(&self, section: &'static Section) -> Vec<Run> {
        let passes =
            |filter: &[String], name| filter.is_empty() || filter.iter().any(|it| it == name);
        let is_needed = |contender: &&Contender| {
            let mut chosen = section
                .contenders
                .iter()
                .filter(|it| passes(&self.contender, it.name));
            chosen.any(|it| it.name == contender.name || it.against.contains(&contender.name))
        };
        let mut runs = Vec::new();
        for &workload in section.workloads {
            if passes(&self.section, section.name) && passes(&self.workload, workload) {
                let contenders = section.contenders.iter().filter(is_needed);
                runs.extend(contenders.map(|contender| Run {
                    contender,
                    task: section.task,
                    workload,
                }));
            }
        }
        runs
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    let mut plan: Vec<_> = SECTIONS.iter().map(|it| (it, options.runs(it))).collect();
    plan.retain(|(_, runs)| !runs.is_empty());
    ensure!(
        !plan.is_empty(),
        "no section has that workload and that contender"
    );
    build::prepare(plan.iter().flat_map(|(_, runs)| runs))?;

    writeln!(stdout(), "{}", build::describe_machine()?)?;
    let mut failures = 0;
    for (section, runs) in plan {
        let rounds = options.rounds.map_or(section.rounds, NonZero::get);
        let results = Results::measure(section.name, &runs, rounds);
        let mut page = Page::new(section.title, rounds);
        (section.report)(&results, &mut page);
        write!(stdout(), "{}", page.finish(&results.failures))?;
        failures += results.failures.len();
    }
    ensure!(failures == 0, "runs that failed: {failures}");
    Ok(())
}
