//! The open `measure` calls of a thread. Each owns the blocks stamped since it began, so one that
//! has ended leaves nothing behind.

use super::ledger::Counts;
use super::shard::{self, Local};
use crate::profile::Stats;

pub(super) struct Measure {
    stamp: u64,
    counts: Counts,
    peak_bytes: i64,
    traps: bool,
    first_site: Option<u32>,
}

impl Measure {
    #[inline(always)]
    pub fn wants_stack(&self) -> bool {
        self.traps && self.first_site.is_none()
    }
}

#[derive(Default)]
pub(crate) struct Measured {
    pub stats: Stats,
    /// The first block's site. It has a stack if `traps` was set.
    pub first_site: Option<u32>,
}

/// Counts what `work` allocates on this thread.
pub(crate) fn run<T>(traps: bool, work: impl FnOnce() -> T) -> (T, Measured) {
    struct EndOnUnwind(Option<u64>);
    impl Drop for EndOnUnwind {
        fn drop(&mut self) {
            self.0.and_then(end);
        }
    }
    let mut open = EndOnUnwind(begin(traps));
    let value = work();
    (value, open.0.take().and_then(end).unwrap_or_default())
}

fn begin(traps: bool) -> Option<u64> {
    let push = |local: &mut Local| {
        let stamp = local.shard.next_stamp();
        local.measures.push(Measure {
            stamp,
            counts: Counts::default(),
            peak_bytes: 0,
            traps,
            first_site: None,
        });
        local.refresh();
        stamp
    };
    shard::with(push)
}

fn end(stamp: u64) -> Option<Measured> {
    shard::with(|local| {
        local.collect_returned();
        let at = local
            .measures
            .iter()
            .rposition(|measure| measure.stamp == stamp)?;
        let Measure {
            counts,
            peak_bytes,
            first_site,
            ..
        } = local.measures.remove(at);
        local.refresh();
        Some(Measured {
            stats: super::regions::stats(&counts, peak_bytes),
            first_site,
        })
    })?
}

impl Local {
    #[inline]
    pub fn measure_gain(&mut self, size: u64, resized: bool, site: u32) {
        for measure in &mut self.measures {
            measure.counts.add(&Counts::gained(size as usize, resized));
            measure.peak_bytes = measure.peak_bytes.max(measure.counts.live_bytes());
            measure.first_site.get_or_insert(site);
        }
    }

    #[inline]
    pub fn measure_loss(&mut self, size: u64, resized: bool, stamp: u64) {
        for measure in self
            .measures
            .iter_mut()
            .take_while(|measure| measure.stamp <= stamp)
        {
            measure.counts.add(&Counts::lost(size as usize, resized));
        }
    }
}
