//! The least of each figure over interleaved rounds.

use std::collections::BTreeMap;

use crate::contender::{Contender, Run};

/// One section's figures.
#[derive(Default)]
pub struct Results {
    /// The contenders that ran, in the section's order.
    pub contenders: Vec<&'static Contender>,
    /// The workloads that ran, in the section's order.
    pub workloads: Vec<&'static str>,
    /// Why a contender failed on a workload.
    pub failures: BTreeMap<(&'static str, &'static str), String>,
    least: BTreeMap<(&'static str, &'static str, String), f64>,
}

impl Results {
    pub fn measure(section: &str, runs: &[Run], rounds: u32) -> Results {
        let mut results = Results::default();
        results.workloads.extend(runs.iter().map(|it| it.workload));
        results.workloads.dedup();
        let first_workload = &runs[..runs.len() / results.workloads.len()];
        results.contenders = first_workload.iter().map(|it| it.contender).collect();
        for round in 1..=rounds {
            eprintln!("{section}: round {round} of {rounds}");
            runs.iter().for_each(|run| results.add(run));
        }
        results
    }

    fn add(&mut self, run: &Run) {
        let (contender, workload) = (run.contender.name, run.workload);
        if self.failures.contains_key(&(contender, workload)) {
            return;
        }
        match run.figures() {
            Ok(figures) => {
                for (name, value) in figures {
                    let least = self.least.entry((contender, workload, name));
                    least.and_modify(|it| *it = it.min(value)).or_insert(value);
                }
            }
            Err(error) => {
                self.failures
                    .insert((contender, workload), format!("{error:#}"));
            }
        }
    }

    /// A figure, unless a filter or a failure left it out.
    pub fn get(&self, contender: &str, workload: &str, figure: &str) -> Option<f64> {
        let value = self.least.get(&(contender, workload, figure.into()));
        value
            .copied()
            .filter(|_| !self.failures.contains_key(&(contender, workload)))
    }

    /// The same figure of the bare allocator that `contender` wraps, built with the same flags.
    pub fn bare(&self, contender: &str, workload: &str, figure: &str) -> Option<f64> {
        let contender = self.contenders.iter().find(|it| it.name == contender)?;
        self.get(contender.against.first()?, workload, figure)
    }

    /// How much `contender` adds to its bare allocator.
    pub fn added(&self, contender: &str, workload: &str, figure: &str) -> Option<f64> {
        Some(self.get(contender, workload, figure)? - self.bare(contender, workload, figure)?)
    }

    /// The same as a share of the bare allocator's figure.
    pub fn added_share(&self, contender: &str, workload: &str, figure: &str) -> Option<f64> {
        Some(self.added(contender, workload, figure)? / self.bare(contender, workload, figure)?)
    }
}
