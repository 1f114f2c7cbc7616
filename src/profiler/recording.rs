//! One profile as it is being recorded, from a start or a reset.

use std::time::{Duration, Instant, SystemTime};

use super::builder::Settings;
use super::memory::RssPeak;
use super::sites::RawSites;
use super::watch::Watch;
use crate::hook::regions::{self, FIRST, MAX_NESTING, MAX_REGIONS, OTHER, ROOT, Reading};
use crate::hook::session::{self, Session};
use crate::hook::{self, Peak, Visit, events, records};
use crate::os::{self, clock};
use crate::pool::books::{self, MAX_POOLS};
use crate::profile::{Gpu, Overhead, Profile, RegionProfile, Sampling, SiteHistory, nanos};
use crate::region::path;
use crate::timeline::history::History;
use crate::timeline::recorder::{MAX_CHECKPOINTS, Recorder};
use crate::timeline::tick::{MAX_REGION_SERIES, Ticker};
use crate::{Stacks, table};

pub(super) struct Recording {
    label: Option<String>,
    began: Instant,
    began_on_wall: SystemTime,
    /// On the clock that pools use.
    began_ns: u64,
    /// By region, the root included.
    at_start: Vec<Reading>,
    bad_frees_at_start: u64,
    pub rss_peak: RssPeak,
    session: Session,
    ticker: Ticker,
    /// Outlives a reset.
    pub watch: Watch,
    pub recorder: Recorder,
    history: Option<History>,
    pub polling: Duration,
    pub reporting: Duration,
}

impl Recording {
    pub fn begin(settings: &Settings, label: Option<String>, watch: Watch) -> Recording {
        clock::calibrate();
        books::lock().begin_profile();
        let restart = |region| {
            regions::read_and_reset(
                region,
                Peak::Profile,
                if region == ROOT {
                    Visit::Fold
                } else {
                    Visit::Take
                },
            )
        };
        let mut recording = Recording {
            label,
            rss_peak: RssPeak::begin(),
            at_start: (ROOT..regions::count()).map(restart).collect(),
            bad_frees_at_start: events::bad_frees(),
            session: session::start(settings.stacks, settings.depth, &settings.thresholds),
            began_ns: clock::now_ns(),
            began: Instant::now(),
            began_on_wall: SystemTime::now(),
            ticker: Ticker::new(),
            watch,
            recorder: Recorder::new(nanos(settings.interval)),
            history: (settings.stacks != Stacks::Off).then(History::new),
            polling: Duration::ZERO,
            reporting: Duration::ZERO,
        };
        let level = recording
            .ticker
            .tick(0, &[], recording.recorder.next_tick());
        recording.watch.note(level);
        recording
    }

    pub fn reset(&mut self, settings: &Settings, label: &str) {
        self.look();
        let watch = std::mem::take(&mut self.watch);
        *self = Recording::begin(settings, Some(label.into()), watch);
    }

    /// Brings the watch up to date, and adds nothing to the timeline.
    pub fn look(&mut self) {
        self.watch.note(self.ticker.look());
    }

    /// Answers its time.
    pub fn tick(&mut self, gpus: &[Gpu]) -> u64 {
        let time_ns = nanos(self.began.elapsed());
        let level = self.ticker.tick(time_ns, gpus, self.recorder.next_tick());
        self.watch.note(level);
        if let Some(history) = &mut self.history {
            history.advance(time_ns, self.session.number);
        }
        time_ns
    }

    /// Takes a tick, and copies out everything but the GPUs, the process's memory and the names.
    pub fn snapshot(&mut self, settings: &Settings, gpus: &[Gpu]) -> (Profile, RawSites) {
        let duration_ns = self.tick(gpus);
        // Before the copies below, which the process's RSS was read without.
        let heap_bytes = super::draft::own_heap_bytes();
        let clock_scale =
            duration_ns as f64 / clock::now_ns().saturating_sub(self.began_ns).max(1) as f64;
        let pool_log = books::lock().log(self.began_ns, clock_scale);
        let totals = self.since_start(ROOT).stats;
        let sites = RawSites::read(
            &self.session,
            totals.peak_bytes,
            settings,
            self.history.as_ref(),
        );
        let timeline = self
            .recorder
            .store()
            .timeline(|region| path::of(region + FIRST));
        let region = |region| {
            let Reading {
                mut stats, entries, ..
            } = self.since_start(region);
            stats.peak_bytes = stats
                .peak_bytes
                .min(totals.peak_bytes)
                .max(stats.live_bytes);
            let parent = regions::parent(region).and_then(|parent| parent.checked_sub(FIRST));
            RegionProfile {
                name: regions::name(region).into(),
                path: path::of(region),
                parent,
                entries,
                stats,
            }
        };
        let mut profile = Profile {
            label: self.label.clone(),
            started_unix_ms: self
                .began_on_wall
                .duration_since(SystemTime::UNIX_EPOCH)
                .map_or(0, |since| since.as_millis() as u64),
            duration_ns,
            totals,
            live_bytes_at_start: self.at_start[ROOT as usize].stats.live_bytes,
            sampling: Sampling {
                stacks: settings.stacks,
                gap_bytes: session::gap_bytes(),
                depth: settings.depth as u32,
            },
            thresholds: settings.thresholds,
            // After the sites and the tick, so that all that those refer to is here.
            regions: (FIRST..regions::count()).map(region).collect(),
            pools: books::profiles(),
            pool_log,
            history: SiteHistory {
                window_ends_ns: self
                    .history
                    .iter()
                    .flat_map(|history| history.window_ends_ns.clone())
                    .collect(),
            },
            timeline,
            overhead: Overhead {
                table_bytes: table::table_bytes(),
                heap_bytes,
                tag_bytes: totals.live_blocks.saturating_mul(hook::TAG_BYTES as u64),
                naming_peak_rss_bytes: None,
                recording_ns: session::recording_ns(),
                polling_ns: nanos(self.polling),
                reporting_ns: nanos(self.reporting),
            },
            bad_frees: events::bad_frees() - self.bad_frees_at_start,
            ..blank_profile()
        };
        profile.notes = self.notes(&profile);
        (profile, sites)
    }

    fn since_start(&self, region: u32) -> Reading {
        let now = regions::read(region, Peak::Profile, Visit::Look);
        let start = self
            .at_start
            .get(region as usize)
            .copied()
            .unwrap_or_default();
        Reading {
            stats: now.stats.since(&start.stats),
            entries: now.entries - start.entries,
            ..now
        }
    }

    fn notes(&mut self, profile: &Profile) -> Vec<String> {
        let (refused, dropped) = (
            records::refused(),
            self.recorder.store().dropped_checkpoints,
        );
        let notes = [
            (FIRST..regions::count()).any(regions::is_other).then(|| {
                format!("Regions past the limit of {MAX_REGIONS}, or nested over {MAX_NESTING} deep, are counted in {OTHER}.")
            }),
            (profile.regions.len() > MAX_REGION_SERIES as usize).then(|| format!("Only the first {MAX_REGION_SERIES} regions are on the timeline.")),
            (profile.pools.len() > MAX_POOLS).then(|| format!("Pools past the limit of {MAX_POOLS} are counted in {OTHER}.")),
            hook::sites::any_shortened().then(|| {
                format!("There were too many distinct stacks, so later ones are cut short or counted in {OTHER}. Totals are exact.")
            }),
            (refused > 0).then(|| format!("{refused} blocks have no site, for want of room for their records. Totals are exact.")),
            (dropped > 0).then(|| format!("The {dropped} oldest checkpoints are dropped, to keep the latest {MAX_CHECKPOINTS}.")),
        ];
        notes.into_iter().flatten().collect()
    }
}

/// A profile of this process with nothing in it.
pub(super) fn blank_profile() -> Profile {
    Profile {
        version: Profile::VERSION,
        program: os::program_name().into(),
        pid: std::process::id(),
        ..Profile::default()
    }
}
