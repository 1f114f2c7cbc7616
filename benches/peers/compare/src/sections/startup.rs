//! A short program's whole life, in which nothing has warmed up.

use super::Section;
use crate::contender::Contender;
use crate::table::Unit;

pub const SECTION: Section = Section {
    name: "startup",
    title: "From start to exit",
    task: "once",
    workloads: &["nothing", "syn"],
    // All start through `env`, so that its own time cancels out.
    contenders: &[
        Contender::bare("bare").under(&["env"]),
        with_variable("counters", &["env"]),
        Contender::heapline("auto")
            .under(&["env"])
            .against(&["bare"]),
        with_variable("variable-summary", &["env", "HEAPLINE=1"]),
        with_variable("variable-page", &["env", "HEAPLINE=startup.html"]),
    ],
    rounds: 15,
    report: |results, page| page.added(results, "Whole process", "process_ns", Unit::Nanos),
};

const fn with_variable(name: &'static str, env: &'static [&'static str]) -> Contender {
    Contender::new(name, "with-heapline", "counters")
        .under(env)
        .against(&["bare"])
}
