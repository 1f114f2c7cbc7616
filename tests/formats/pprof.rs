//! What the messages hold. That Go's pprof reads them is shown by `.ci/readers`.

#[path = "../../src/report/pprof/proto.rs"]
mod proto;

use std::io::Read;

use heapline::{Format, Profile};
use prost::Message;

use crate::sample::{AWKWARD, awkward_sample, sample};

impl proto::Profile {
    fn of(profile: &Profile) -> Self {
        let (mut zipped, mut bytes) = (Vec::new(), Vec::new());
        profile.write(Format::Pprof, &mut zipped).unwrap();
        flate2::read::GzDecoder::new(&zipped[..])
            .read_to_end(&mut bytes)
            .unwrap();
        Self::decode(&bytes[..]).unwrap()
    }

    fn text(&self, index: i64) -> &str {
        &self.string_table[index as usize]
    }

    fn totals(&self) -> Vec<(&str, i64)> {
        let total = |column| {
            self.sample
                .iter()
                .map(|sample| -> i64 { sample.value[column] })
                .sum()
        };
        let columns = self.sample_type.iter().enumerate();
        columns
            .map(|(column, kind)| (self.text(kind.name), total(column)))
            .collect()
    }

    fn stack(&self, sample: usize) -> Vec<(&str, i64)> {
        let location = |&id: &u64| self.location.iter().find(|found| found.id == id).unwrap();
        let function = |id| self.function.iter().find(|found| found.id == id).unwrap();
        let locations = self.sample[sample].location_id.iter().map(location);
        let lines = locations.flat_map(|location| &location.line);
        lines
            .map(|line| (self.text(function(line.function_id).name), line.line))
            .collect()
    }

    fn labels(&self, sample: usize) -> Vec<(&str, &str)> {
        let labels = self.sample[sample].label.iter();
        labels
            .map(|label| (self.text(label.key), self.text(label.text)))
            .collect()
    }
}

#[test]
fn pools_have_columns_of_their_own_and_only_when_there_are_some() {
    let heap = [
        ("alloc_objects", 2222),
        ("alloc_space", 5555),
        ("inuse_objects", 1111),
        ("inuse_space", 3333),
        ("peak_space", 4444),
    ];
    let pools = [
        ("pool_alloc_objects", 20_000),
        ("pool_alloc_space", 50_000),
        ("pool_inuse_objects", 10_000),
        ("pool_inuse_space", 30_000),
    ];
    let mut profile = sample();
    assert_eq!(
        proto::Profile::of(&profile).totals(),
        [&heap[..], &pools].concat()
    );
    profile.sites.pop();
    assert_eq!(proto::Profile::of(&profile).totals(), heap);
}

#[test]
fn stacks_run_leaf_first_with_inlined_callers() {
    let pprof = proto::Profile::of(&sample());
    let grow = "<[u8; 4] as app::Grow>::grow";
    assert_eq!(
        pprof.stack(0),
        [(grow, 2), ("app::load", 3), ("app::main", 1)]
    );
    assert_eq!(pprof.stack(2), [("app+0x30", 0), ("app::main", 1)]);
    assert_eq!(pprof.stack(3), [("[other]", 0)]);
}

#[test]
fn a_stack_ends_where_it_last_enters_the_standard_library() {
    let mut profile = sample();
    profile.frames[1].symbols[0].function = "alloc::vec::Vec<T>::push".into();
    profile.frames[2] = profile.frames[0].clone();
    profile.frames[2].symbols[0].function = "alloc::alloc::alloc".into();
    profile.sites[0].stack = vec![2, 1, 1];
    profile.sites[1].stack = vec![2];
    let pprof = proto::Profile::of(&profile);
    let (load, push) = (("app::load", 3), ("alloc::vec::Vec<T>::push", 2));
    assert_eq!(pprof.stack(0), [load, push, load]);
    assert_eq!(pprof.stack(1), [("alloc::alloc::alloc", 1)]);
}

#[test]
fn the_header_has_the_binary_and_the_time_of_the_snapshot() {
    let pprof = proto::Profile::of(&sample());
    assert_eq!(pprof.text(0), "");
    assert_eq!(pprof.text(pprof.mapping[0].filename), "/bin/app");
    assert_eq!(pprof.text(pprof.mapping[0].build_id), "abcd");
    assert_eq!(pprof.time_nanos, 1_009_000_000);
}

#[test]
fn labels_come_back_whole() {
    let pprof = proto::Profile::of(&awkward_sample());
    assert_eq!(pprof.labels(0), [("region", "train/load")]);
    assert_eq!(pprof.labels(1), []);
    assert_eq!(pprof.labels(4), [("region", AWKWARD), ("pool", AWKWARD)]);
}

#[test]
fn a_huge_figure_does_not_turn_negative() {
    let mut profile = sample();
    profile.sites[0].allocated.bytes = u64::MAX;
    assert_eq!(proto::Profile::of(&profile).sample[0].value[1], i64::MAX);
}
