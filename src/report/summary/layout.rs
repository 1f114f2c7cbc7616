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
    // A function's path does best without its modules: `syn::…::TokenBuffer::new`.
    if let Some((first, rest)) = text.split_once("::") {
        let mut tails = rest.match_indices("::").map(|(at, _)| &rest[at..]);
        if let Some(tail) = tails.find(|tail| first.len() + 3 + tail.len() <= room) {
            return format!("{first}::…{tail}");
        }
    }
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
    /// The first is the heading.
    rows: Vec<Row>,
}

#[derive(Default)]
struct Row {
    label: String,
    cells: Vec<String>,
    /// Whether a long label is cut, where otherwise it gets a line of its own.
    clipped: bool,
    /// Finished lines to put below it.
    below: String,
}

impl Table {
    pub(super) fn new(title: &str, columns: impl IntoIterator<Item = impl Into<String>>) -> Table {
        let cells = columns
            .into_iter()
            .map(|column| clip(&column.into(), 18))
            .collect();
        Table {
            rows: vec![Row {
                label: title.into(),
                cells,
                ..Row::default()
            }],
        }
    }

    /// Adds a row whose label stays whole, since a name that is cut cannot be searched for.
    pub(super) fn row(&mut self, label: &str, cells: impl IntoIterator<Item = String>) {
        let (label, cells) = (
            clip(&format!("  {label}"), WIDTH),
            cells.into_iter().collect(),
        );
        self.rows.push(Row {
            label,
            cells,
            ..Row::default()
        });
    }

    /// Adds a row that takes one line, however long its label.
    pub(super) fn clipped_row(&mut self, label: &str, cells: Vec<String>) {
        self.row(label, cells);
        self.last().clipped = true;
    }

    /// Puts finished lines below the last row.
    pub(super) fn below(&mut self, lines: &str) {
        self.last().below += lines;
    }

    fn last(&mut self) -> &mut Row {
        self.rows.last_mut().expect("a table has a heading")
    }

    /// The table, or nothing if it has no rows.
    pub(super) fn finish(self) -> String {
        let [heading, _, ..] = &self.rows[..] else {
            return String::new();
        };
        let widest = |column: usize| {
            self.rows
                .iter()
                .map(|row| GAP + width(&row.cells[column]))
                .max()
        };
        let widths: Vec<_> = (0..heading.cells.len()).filter_map(widest).collect();
        let longest_label = self.rows.iter().map(|row| width(&row.label)).max();
        let room = WIDTH
            .saturating_sub(widths.iter().sum())
            .min(longest_label.unwrap_or(0));

        let mut text = String::new();
        for row in &self.rows {
            text += &match row.clipped || width(&row.label) <= room {
                true => format!("{:room$}", clip(&row.label, room)),
                false => format!("{}\n{:room$}", row.label, ""),
            };
            text.extend(
                row.cells
                    .iter()
                    .zip(&widths)
                    .map(|(cell, width)| format!("{cell:>width$}")),
            );
            text += "\n";
            text += &row.below;
        }
        text
    }
}
