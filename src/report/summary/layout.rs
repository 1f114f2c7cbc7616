//! Paragraphs and tables within the summary's width. All text passes through here on its way
//! out, so this is where it is made safe for a terminal.

use crate::profile::Printable;

const WIDTH: usize = 100;
/// The space before each column of a table.
const GAP: usize = 2;
/// The cell of a figure that was not measured.
pub(super) const UNKNOWN: &str = "-";

fn width(text: &str) -> usize {
    text.chars().count()
}

/// `text` in at most `room` characters. The middle goes, since a name's ends say the most.
fn clip(text: &str, room: usize) -> String {
    let text = Printable(text).to_string();
    let Some(excess) = width(&text).checked_sub(room).filter(|&excess| excess > 0) else {
        return text;
    };
    let start = text.chars().take(room / 3);
    start
        .chain(['…'])
        .chain(text.chars().skip(room / 3 + excess + 1))
        .collect()
}

/// Exactly one line.
pub(super) fn line(text: &str) -> String {
    clip(text, WIDTH) + "\n"
}

/// `text` after `lead`, wrapped, with later lines indented as far as the lead is long.
pub(super) fn paragraph(lead: &str, text: &str) -> String {
    wrap(lead, text.split(' '))
}

/// A [`paragraph`] of `words`, each of which stays on one line even if it has spaces.
pub(super) fn wrap(lead: &str, words: impl Iterator<Item = impl AsRef<str>>) -> String {
    let room = WIDTH - width(lead);
    let mut lines: Vec<String> = Vec::new();
    for word in words.map(|word| clip(word.as_ref(), room)) {
        match lines.last_mut() {
            Some(line) if width(line) + 1 + width(&word) <= room => *line += &format!(" {word}"),
            _ => lines.push(word),
        }
    }
    format!(
        "{lead}{}\n",
        lines.join(&format!("\n{:1$}", "", width(lead)))
    )
}

/// A heading over `body`, or nothing if the body is empty.
pub(super) fn section(heading: &str, body: String) -> String {
    if body.is_empty() {
        body
    } else {
        line(heading) + &body
    }
}

/// The line that ends a list which was cut to `shown` of `all`.
pub(super) fn more(all: usize, shown: usize) -> String {
    match all.saturating_sub(shown) {
        0 => String::new(),
        hidden => format!("  and {hidden} more\n"),
    }
}

/// Labels on the left, and columns of figures on the right.
pub(super) struct Table {
    /// A label, its cells, and finished lines to put below it. The first is the heading.
    rows: Vec<(String, Vec<String>, String)>,
}

impl Table {
    pub(super) fn new(title: &str, columns: impl IntoIterator<Item = impl Into<String>>) -> Table {
        let columns = columns.into_iter().map(|column| clip(&column.into(), 18));
        Table {
            rows: vec![(title.into(), columns.collect(), String::new())],
        }
    }

    pub(super) fn row(&mut self, label: &str, cells: impl IntoIterator<Item = String>) {
        self.rows.push((
            format!("  {label}"),
            cells.into_iter().collect(),
            String::new(),
        ));
    }

    /// Puts finished lines below the last row.
    pub(super) fn below(&mut self, lines: &str) {
        if let Some((.., below)) = self.rows.last_mut() {
            *below += lines;
        }
    }

    /// The table, or nothing if it has no rows.
    pub(super) fn finish(self) -> String {
        let [(_, heading, _), _, ..] = &self.rows[..] else {
            return String::new();
        };
        let widest = |column: usize| {
            self.rows
                .iter()
                .map(|(_, cells, _)| width(&cells[column]))
                .max()
        };
        let widths: Vec<_> = (0..heading.len())
            .filter_map(widest)
            .map(|widest| GAP + widest)
            .collect();
        let longest_label = self
            .rows
            .iter()
            .map(|(label, ..)| width(&clip(label, WIDTH)))
            .max();
        let room = WIDTH
            .saturating_sub(widths.iter().sum())
            .min(longest_label.unwrap_or(0));

        let mut text = String::new();
        for (label, cells, below) in &self.rows {
            let label = clip(label, WIDTH);
            // A long name gets a line of its own, since a cut one cannot be searched for.
            text += &match width(&label) <= room {
                true => format!("{label:room$}"),
                false => format!("{label}\n{:room$}", ""),
            };
            text.extend(
                cells
                    .iter()
                    .zip(&widths)
                    .map(|(cell, width)| format!("{cell:>width$}")),
            );
            text += "\n";
            text += below;
        }
        text
    }
}
