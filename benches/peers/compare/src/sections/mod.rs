//! What each section runs, and the targets that it is judged by.

mod background;
mod calls;
mod memory;
mod overhead;
mod report;
mod sites;
mod startup;

use crate::contender::Contender;
use crate::results::Results;
use crate::table::Page;

pub static SECTIONS: [Section; 7] = [
    overhead::SECTION,
    calls::SECTION,
    report::SECTION,
    sites::SECTION,
    background::SECTION,
    memory::SECTION,
    startup::SECTION,
];

/// Each of `contenders` does `task` on each of `workloads`, once per round.
pub struct Section {
    pub name: &'static str,
    pub title: &'static str,
    pub task: &'static str,
    pub workloads: &'static [&'static str],
    pub contenders: &'static [Contender],
    pub rounds: u32,
    pub report: fn(&Results, &mut Page),
}

impl Section {
    pub fn contender_names(&self) -> Vec<&'static str> {
        self.contenders.iter().map(|it| it.name).collect()
    }
}
