//! A section's Markdown.

use std::collections::BTreeMap;

use bytesize::ByteSize;

use crate::results::Results;

#[derive(Clone, Copy)]
pub enum Unit {
    Nanos,
    Bytes,
    Share,
    Times,
    Count,
}

impl Unit {
    fn show(self, value: f64) -> String {
        let size = value.abs();
        let digits = match self {
            Unit::Nanos if size < 1e3 => format!("{size:.1} ns"),
            Unit::Nanos if size < 1e6 => format!("{:.1} µs", size / 1e3),
            Unit::Nanos if size < 1e9 => format!("{:.2} ms", size / 1e6),
            Unit::Nanos => format!("{:.2} s", size / 1e9),
            Unit::Bytes => ByteSize(size.round() as u64).display().si().to_string(),
            Unit::Share => format!("{:.2}%", size * 100.0),
            Unit::Times => format!("{size:.1}×"),
            Unit::Count => format!("{size:.0}"),
        };
        format!("{}{digits}", if value < 0.0 { "-" } else { "" })
    }
}

pub struct Page {
    text: String,
    verdicts: Vec<Vec<String>>,
}

impl Page {
    pub fn new(title: &str, rounds: u32) -> Page {
        let text = match rounds {
            1 => format!("\n## {title}\n\nOne round.\n"),
            _ => format!("\n## {title}\n\nThe least of {rounds} rounds.\n"),
        };
        let verdicts = Vec::new();
        Page { text, verdicts }
    }

    /// One figure, by contender and workload. A contender over a bare allocator shows what it adds.
    pub fn added(&mut self, results: &Results, label: &str, figure: &str, unit: Unit) {
        for workloads in results.workloads.chunks(6) {
            let rows = results.contenders.iter().map(|contender| {
                let cells = workloads.iter().map(|workload| match contender.against {
                    [] => Some(unit.show(results.get(contender.name, workload, figure)?)),
                    _ => {
                        let added = results.added(contender.name, workload, figure)?;
                        Some(format!(
                            "{}{}",
                            if added < 0.0 { "" } else { "+" },
                            unit.show(added)
                        ))
                    }
                });
                row(contender.name, cells)
            });
            self.table(&[&[label], workloads].concat(), rows.collect());
        }
    }

    /// Several figures, each as its name, label and unit, by workload and contender.
    pub fn figures(&mut self, results: &Results, figures: &[(&str, &str, Unit)]) {
        let mut rows = Vec::new();
        for workload in &results.workloads {
            for contender in &results.contenders {
                let cells = figures.iter().map(|&(figure, _, unit)| {
                    Some(unit.show(results.get(contender.name, workload, figure)?))
                });
                rows.push(row(&format!("{}, {workload}", contender.name), cells));
            }
        }
        rows.retain(|cells| cells[1..].iter().any(|cell| !cell.is_empty()));
        let labels = figures.iter().map(|&(_, label, _)| label);
        self.table(&[""].into_iter().chain(labels).collect::<Vec<_>>(), rows);
    }

    /// Judges a target. One that a filter or a failure left unmeasured gets no row.
    pub fn target(
        &mut self,
        what: &str,
        on: &str,
        value: Option<f64>,
        limit: Option<f64>,
        unit: Unit,
    ) {
        if let Some((value, limit)) = value.zip(limit) {
            // Nothing is much faster than the bare allocator, unless that was measured badly.
            let verdict = if limit <= 0.0 || value < -limit {
                "**too noisy**"
            } else if value <= limit {
                "met"
            } else {
                "**missed**"
            };
            let cells = [
                on.into(),
                unit.show(value),
                unit.show(limit),
                verdict.into(),
            ];
            self.verdicts.push(row(what, cells.into_iter().map(Some)));
        }
    }

    pub fn finish(mut self, failures: &BTreeMap<(&str, &str), String>) -> String {
        let verdicts = std::mem::take(&mut self.verdicts);
        self.table(&["Target", "On", "Measured", "Limit", "Verdict"], verdicts);
        for ((contender, workload), reason) in failures {
            self.text += &format!("\n**{contender} failed on {workload}**: {reason}\n");
        }
        self.text
    }

    /// Pads the cells, so that the table reads well in a terminal too.
    fn table(&mut self, header: &[&str], mut rows: Vec<Vec<String>>) {
        if rows.is_empty() {
            return;
        }
        rows.insert(0, header.iter().map(|&cell| cell.into()).collect());
        let width = |column: usize| {
            rows.iter()
                .fold(3, |most, it| it[column].chars().count().max(most))
        };
        let widths: Vec<_> = (0..header.len()).map(width).collect();
        rows.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
        for cells in rows {
            self.text += "\n|";
            for (cell, &width) in cells.iter().zip(&widths) {
                self.text += &format!(" {cell:width$} |");
            }
        }
        self.text += "\n";
    }
}

fn row(label: &str, cells: impl Iterator<Item = Option<String>>) -> Vec<String> {
    [label.into()]
        .into_iter()
        .chain(cells.map(Option::unwrap_or_default))
        .collect()
}
