//! From the hook's sites to a profile's: copied quickly, then named and merged at leisure.

use std::hash::BuildHasher;

use hashbrown::HashTable;

use super::builder::Settings;
use crate::hook::regions::FIRST;
use crate::hook::session::{ONE_BLOCK, Session, Weight};
use crate::hook::{records, sites};
use crate::os::clock;
use crate::profile::{Amount, LIFETIME_BUCKETS, Profile, Site, add_buckets, history, nanos};
use crate::stack::{self, Symbolizer};
use crate::timeline::history::History;

/// Sites whose stacks hold the hook's numbers for frames.
pub(super) struct RawSites(Vec<Site>);

/// What a site's live records say.
#[derive(Clone, Copy, Default)]
struct Ages {
    blocks: [u64; LIFETIME_BUCKETS],
    old: Weight,
    oldest_ns: u64,
}

fn whole(blocks: u64) -> u64 {
    blocks.saturating_add(ONE_BLOCK / 2) / ONE_BLOCK
}

fn amount(weight: Weight) -> Amount {
    Amount {
        blocks: whole(weight.blocks),
        bytes: weight.bytes,
    }
}

impl RawSites {
    pub fn read(
        session: &Session,
        peak_bytes: u64,
        settings: &Settings,
        history: Option<&History>,
    ) -> RawSites {
        let Some(history) = history else {
            return RawSites(Vec::new());
        };
        let (now_ns, leaked_ns) = (clock::now_ns(), nanos(settings.thresholds.leaked));
        let mut ages =
            hashbrown::HashMap::<u32, Ages, _>::with_hasher(foldhash::fast::FixedState::default());
        for record in records::all() {
            if let Some(sample) = record.sample.and_then(|mark| session.sample(mark)) {
                let (ages, age_ns, weight) = (
                    ages.entry(record.site).or_default(),
                    record.age_ns(now_ns),
                    sample.weigh(record.size),
                );
                ages.blocks[session.age_bucket(age_ns)] += weight.blocks;
                ages.oldest_ns = ages.oldest_ns.max(age_ns);
                if age_ns >= leaked_ns {
                    ages.old.add(weight);
                }
            }
        }
        let site = |id| {
            let tally = sites::tally(id, session.number, peak_bytes as i64)?;
            let (key, ages) = (sites::key(id), ages.get(&id));
            Some(Site {
                stack: sites::frames(id).collect(),
                region: key.region.checked_sub(FIRST),
                pool: key.pool,
                exact: false,
                samples: tally.samples,
                allocated: amount(tally.allocated),
                reallocated: amount(tally.reallocated),
                shrunk: Some(amount(tally.shrunk)),
                live: amount(tally.live),
                peak: amount(tally.peak),
                peak_is_upper_bound: false,
                at_peak: amount(tally.at_peak),
                old: ages.map(|ages| amount(ages.old)).unwrap_or_default(),
                oldest_ns: ages.map(|ages| ages.oldest_ns),
                sizes: tally.sizes.map(whole),
                lifetimes: tally.lifetimes.map(whole),
                ages: ages.map(|ages| ages.blocks.map(whole)).unwrap_or_default(),
                history: history.by_site.get(&id).cloned().unwrap_or_default(),
            })
        };
        let mut all = Vec::with_capacity(sites::count() as usize);
        all.extend((0..sites::count()).filter_map(site));
        RawSites(all)
    }

    /// Fills in the profile's sites, frames and modules.
    pub fn name(self, symbolizer: &mut Symbolizer, profile: &mut Profile) {
        let mut sites = self.0;
        let mut frames = FrameTable::default();
        for site in &mut sites {
            frames.translate(&mut site.stack, symbolizer);
            site.stack.truncate(profile.sampling.depth as usize);
            site.exact = profile.sampling.gap_bytes == 0 || site.pool.is_some();
        }
        merge_equal(&mut sites);
        (profile.sites, profile.frames, profile.modules) =
            (sites, frames.frames, symbolizer.modules());
    }
}

#[derive(Clone, Copy, Default)]
enum Known {
    #[default]
    Unseen,
    /// Nothing but the hook's functions.
    Hook,
    /// The hook's functions inlined into their caller, which is this frame of the profile.
    Caller(u32),
    Plain(u32),
}

#[derive(Default)]
struct FrameTable {
    by_number: Vec<Known>,
    frames: Vec<crate::profile::Frame>,
}

impl FrameTable {
    /// Turns the hook's numbers into the profile's, and cuts heapline's own frames.
    fn translate(&mut self, stack: &mut Vec<u32>, symbolizer: &mut Symbolizer) {
        let mut cut = 0;
        for (at, frame) in stack.iter_mut().enumerate() {
            match self.look_up(*frame, symbolizer) {
                Known::Plain(index) => *frame = index,
                Known::Caller(index) => (*frame, cut) = (index, at),
                Known::Hook | Known::Unseen => cut = at + 1,
            }
        }
        stack.drain(..cut);
    }

    #[inline]
    fn look_up(&mut self, number: u32, symbolizer: &mut Symbolizer) -> Known {
        match self.by_number.get(number as usize) {
            None | Some(Known::Unseen) => self.add(number, symbolizer),
            Some(&known) => known,
        }
    }

    #[cold]
    fn add(&mut self, number: u32, symbolizer: &mut Symbolizer) -> Known {
        let (mut frame, index) = (
            symbolizer.frame(sites::address(number)),
            self.frames.len() as u32,
        );
        let known = match stack::trim_hook(&mut frame) {
            true if frame.symbols.is_empty() => Known::Hook,
            true => Known::Caller(index),
            false => Known::Plain(index),
        };
        if !matches!(known, Known::Hook) {
            self.frames.push(frame);
        }
        self.by_number
            .resize(self.by_number.len().max(number as usize + 1), Known::Unseen);
        self.by_number[number as usize] = known;
        known
    }
}

/// Joins a site's lanes, and sites that differed only in frames that were cut.
fn merge_equal(sites: &mut Vec<Site>) {
    fn key(site: &Site) -> (&[u32], Option<u32>, Option<u32>) {
        (&site.stack, site.region, site.pool)
    }
    let hash = |site: &Site| foldhash::fast::FixedState::default().hash_one(key(site));
    let (mut seen, mut kept) = (HashTable::<usize>::with_capacity(sites.len()), 0);
    for at in 0..sites.len() {
        let (earlier, site) = sites.split_at_mut(at);
        let site_hash = hash(&site[0]);
        if let Some(&same) = seen.find(site_hash, |&other| key(&earlier[other]) == key(&site[0])) {
            absorb(&mut earlier[same], &site[0]);
        } else {
            sites.swap(kept, at);
            seen.insert_unique(site_hash, kept, |&other| hash(&sites[other]));
            kept += 1;
        }
    }
    sites.truncate(kept);
}

fn absorb(site: &mut Site, other: &Site) {
    site.samples += other.samples;
    site.allocated += other.allocated;
    site.reallocated += other.reallocated;
    *site.shrunk.get_or_insert_default() += other.shrunk.unwrap_or_default();
    site.live += other.live;
    site.peak += other.peak;
    site.peak_is_upper_bound = true;
    site.at_peak += other.at_peak;
    site.old += other.old;
    site.oldest_ns = site.oldest_ns.max(other.oldest_ns);
    add_buckets(&mut site.sizes, &other.sizes);
    add_buckets(&mut site.lifetimes, &other.lifetimes);
    add_buckets(&mut site.ages, &other.ages);
    history::add(&mut site.history, &other.history);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lane_whose_history_begins_late_does_not_look_like_growth() {
        let steady = |bytes, windows| Site {
            history: vec![(bytes, bytes); windows],
            ..Site::default()
        };
        for mut sites in [
            vec![steady(100, 4), steady(5000, 2)],
            vec![steady(5000, 2), steady(100, 4)],
        ] {
            merge_equal(&mut sites);
            assert_eq!(sites.len(), 1);
            assert_eq!(sites[0].history, [(5100, 5100); 4]);
        }
    }
}
