//! Everything that the page's script reads.

use std::borrow::Cow;

use serde::Serialize;

use super::embed;
use super::regions::Regions;
use super::sites::Sites;
use super::timeline::Timeline;
use crate::profile::{
    Evidence, Gpu, LIFETIME_BUCKETS, Origin, Overhead, PoolBlock, ProcessMemory, RssBreakdown,
    SIZE_BUCKETS, SIZE_EDGES, Sampling,
};
use crate::{Profile, Stats};

/// With the script, the style and the last site to be let in, the page stays under 10 MB.
const MOST_DATA_BYTES: usize = 9_000_000;
const BLOCKS_PER_POOL: usize = 10;

#[derive(Serialize)]
pub(super) struct Data<'a> {
    program: &'a str,
    label: Option<Cow<'a, str>>,
    pid: u32,
    started_unix_ms: u64,
    duration_ns: u64,
    totals: Stats,
    live_bytes_at_start: u64,
    sampling: Sampling,
    size_edges: [u64; SIZE_BUCKETS - 1],
    lifetime_edges_ns: [u64; LIFETIME_BUCKETS - 1],
    findings: Vec<Finding>,
    timeline: Timeline<'a>,
    #[serde(flatten)]
    regions: Regions<'a>,
    #[serde(flatten)]
    sites: Sites<'a>,
    pools: Vec<Pool<'a>>,
    gpus: &'a [Gpu],
    gpus_unknown: Option<&'a str>,
    memory: &'a ProcessMemory,
    limit_bytes: Option<u64>,
    rss: Option<RssBreakdown>,
    overhead: &'a Overhead,
    notes: &'a [String],
}

#[derive(Serialize)]
struct Finding {
    title: String,
    /// The line of code, which the page sets apart from the sentence.
    origin: Option<Origin>,
    sentence: String,
    tone: &'static str,
    site: Option<u32>,
}

#[derive(Serialize)]
struct Pool<'a> {
    name: Cow<'a, str>,
    stats: Stats,
    faults: u64,
    largest_blocks: Vec<&'a PoolBlock>,
}

impl<'a> Data<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let hotspots = profile.hotspots();
        let findings = profile.findings_among(&hotspots);
        let regions = Regions::new(profile);
        let mut data = Data {
            program: &profile.program,
            label: profile.label.as_deref().map(embed::clip),
            pid: profile.pid,
            started_unix_ms: profile.started_unix_ms,
            duration_ns: profile.duration_ns,
            totals: profile.totals,
            live_bytes_at_start: profile.live_bytes_at_start,
            sampling: profile.sampling,
            size_edges: SIZE_EDGES,
            lifetime_edges_ns: profile.thresholds.lifetime_edges_ns(),
            findings: findings.into_iter().map(Finding::new).collect(),
            timeline: Timeline::new(profile, &regions),
            regions,
            sites: Sites::default(),
            pools: profile.pools.iter().map(Pool::new).collect(),
            gpus: &profile.gpus,
            gpus_unknown: profile.gpus_unknown.as_deref(),
            memory: &profile.memory,
            limit_bytes: profile.memory.limit_bytes(),
            rss: profile.rss_breakdown(),
            overhead: &profile.overhead,
            notes: &profile.notes,
        };
        let room = MOST_DATA_BYTES.saturating_sub(embed::size(&data));
        let cited = data.findings.iter().filter_map(|finding| finding.site);
        data.sites = Sites::new(profile, &hotspots, &data.regions, cited, room);
        data
    }
}

impl Finding {
    fn new(finding: crate::profile::Finding) -> Finding {
        let site = finding.site();
        let (tone, origin, sentence) = match finding.evidence {
            Evidence::LeakSuspect(suspect) if suspect.origin.is_some() => {
                let sentence = format!("Its memory{} {}.", suspect.place(), suspect.describe());
                ("alert", suspect.origin, sentence)
            }
            Evidence::LeakSuspect(_) => ("alert", None, finding.sentence),
            Evidence::Advice(advice) => {
                let sentence = format!("It {}.", advice.describe());
                ("accent", Some(advice.origin), sentence)
            }
            _ => ("warn", None, finding.sentence),
        };
        Finding {
            title: finding.title,
            origin,
            sentence,
            tone,
            site,
        }
    }
}

impl<'a> Pool<'a> {
    fn new(pool: &'a crate::profile::PoolProfile) -> Self {
        let mut largest_blocks: Vec<_> = pool.largest_blocks.iter().collect();
        largest_blocks.sort_by_key(|block| std::cmp::Reverse(block.bytes));
        largest_blocks.truncate(BLOCKS_PER_POOL);
        Pool {
            name: embed::clip(&pool.name),
            stats: pool.stats,
            faults: pool.faults.total(),
            largest_blocks,
        }
    }
}
