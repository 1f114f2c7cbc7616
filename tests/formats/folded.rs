use heapline::{Format, Metric};

use crate::sample::{awkward_sample, sample, text};

#[test]
fn heap_stacks_run_root_first_and_equal_ones_are_merged() {
    let format = Format::from_path("run.folded".as_ref()).unwrap();
    assert_eq!(
        text(&sample(), format),
        "[other] 5000\n\
         app::main;app::load;<[u8, 4] as app::Grow>::grow 55\n\
         app::main;app+0x30 500\n"
    );
}

#[test]
fn each_metric_gives_its_own_weight() {
    for (metric, weight) in [
        (Metric::LiveBlocks, 1000),
        (Metric::Allocations, 2000),
        (Metric::LiveBytes, 3000),
        (Metric::PeakBytes, 4000),
        (Metric::AllocatedBytes, 5000),
    ] {
        let folded = text(&sample(), Format::Folded(metric));
        assert!(
            folded.starts_with(&format!("[other] {weight}\n")),
            "{folded}"
        );
    }
}

#[test]
fn pools_are_apart_from_the_heap() {
    assert_eq!(
        text(&sample(), Format::FoldedPools(Metric::LiveBytes)),
        "[pool cuda];app::main;app::load;<[u8, 4] as app::Grow>::grow 30000\n"
    );
}

#[test]
fn a_stack_with_no_weight_is_left_out() {
    let mut profile = sample();
    profile.sites[3].live.bytes = 0;
    assert!(!text(&profile, Format::Folded(Metric::LiveBytes)).contains("[other]"));
}

#[test]
fn a_name_cannot_add_a_frame_or_a_line() {
    let folded = text(&awkward_sample(), Format::FoldedPools(Metric::LiveBytes));
    let name = r#"a,b "c" </script>\n\u{1b}[31m é"#;
    assert!(
        folded.starts_with(&format!("[pool {name}];{name};app::load;")),
        "{folded}"
    );
    assert_eq!(folded.lines().count(), 1);
}
