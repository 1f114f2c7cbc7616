//! The running profile's settings, and the Poisson sample over bytes that follows from them.
//!
//! A *level* says how a block was drawn. At [`CERTAIN`] it could not have been skipped, and each
//! level above that has twice the gap of the one below. A record keeps its level, so that its free
//! takes off exactly the weight that its allocation put on.

use std::num::NonZeroU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::ledger::Ledger;
use super::{records, sites, threads};
use crate::os::clock;
use crate::profile::{LIFETIME_BUCKETS, Stacks, Thresholds};
use crate::table::Lock;

const OFF: u32 = 0;
const CERTAIN: u32 = 1;
const NARROWEST: u32 = 2;
const LEVEL_BITS: u32 = 4;
/// A record has room for this much of a session's number.
const NUMBER_BITS: u32 = 14;

/// `Auto` widens from 1 KiB to 512 KiB.
const AUTO_GAP: u64 = 1 << 10;
const AUTO_WIDEST: u32 = NARROWEST + 9;
/// `Auto`'s budget, in recorded blocks: what it starts with, what it gets each second, and what it
/// gets each time that it runs out and widens the gap.
const FIRST_BUDGET: i64 = 1 << 18;
const BUDGET_PER_SECOND: u64 = 10_000;
const BUDGET_PER_LEVEL: i64 = 1 << 12;
const NEW_SITE_COST: u32 = 16;
/// With more sites or live records than these, `Auto` gets no budget back, to bound its memory.
const CROWDED_SITES: u32 = 8_000;
const CROWDED_RECORDS: u32 = 1 << 17;

/// Blocks are counted in 1024ths, since a sample stands for a fraction more than a whole number.
pub(crate) const ONE_BLOCK: u64 = 1024;

#[derive(Clone, Copy)]
pub(crate) struct Session {
    /// Goes up with each start and stop.
    pub number: u32,
    is_auto: bool,
    /// The gap at [`NARROWEST`].
    gap: u64,
    depth: usize,
    lifetime_edges_ns: [u64; LIFETIME_BUCKETS - 1],
}

struct State {
    session: Session,
    level: u32,
    budget: i64,
    budget_at_ns: u64,
    records_at_start: u32,
}

const NO_SESSION: Session = Session {
    number: 0,
    is_auto: false,
    gap: 0,
    depth: 64,
    lifetime_edges_ns: [0; LIFETIME_BUCKETS - 1],
};

/// Protects the settings and `Auto`'s budget.
static STATE: Lock<State> = Lock::new(State {
    session: NO_SESSION,
    level: OFF,
    budget: 0,
    budget_at_ns: 0,
    records_at_start: 0,
});
/// The session's number and level, for a thread to see cheaply whether its copy is out of date.
static VERSION: AtomicU32 = AtomicU32::new(0);
static RECORDING_NS: AtomicU64 = AtomicU64::new(0);

fn version(number: u32, level: u32) -> u32 {
    number << LEVEL_BITS | level
}

/// Starts recording afresh. Sites and records of earlier sessions are ignored from here on.
pub(crate) fn start(stacks: Stacks, depth: usize, thresholds: &Thresholds) -> Session {
    let (level, gap) = match stacks {
        Stacks::Off => (OFF, 0),
        Stacks::Auto => (CERTAIN, AUTO_GAP),
        Stacks::Sampled { bytes } => (NARROWEST, bytes),
        Stacks::Every => (CERTAIN, 0),
    };
    if level != OFF {
        clock::calibrate();
        crate::stack::prepare();
    }
    let lifetime_edges_ns = thresholds.lifetime_edges_ns();
    sites::begin_session();
    RECORDING_NS.store(0, Relaxed);
    publish(
        Session {
            number: 0,
            is_auto: stacks == Stacks::Auto,
            gap,
            depth,
            lifetime_edges_ns,
        },
        level,
    )
}

pub(crate) fn stop() {
    publish(NO_SESSION, OFF);
}

fn publish(mut session: Session, level: u32) -> Session {
    let mut state = STATE.lock();
    session.number = state.session.number + 1;
    let records_at_start = records::capacity();
    *state = State {
        session,
        level,
        budget: FIRST_BUDGET,
        budget_at_ns: clock::now_ns(),
        records_at_start,
    };
    VERSION.store(version(session.number, level), Relaxed);
    drop(state);
    threads::poke_all();
    session
}

/// The widest gap so far, or 0 if no block was skipped.
pub(crate) fn gap_bytes() -> u64 {
    let state = STATE.lock();
    state.session.gap_at(state.level)
}

/// The time spent recording, scaled up from one block in 64. `None` until one has been timed.
pub(crate) fn recording_ns() -> Option<u64> {
    Some(RECORDING_NS.load(Relaxed)).filter(|&ns| ns > 0)
}

/// Takes `cost` out of `Auto`'s budget, and widens the gap if that empties it.
#[cold]
fn spend(cost: u32, now_ns: u64) {
    let mut state = STATE.lock();
    if !state.session.is_auto || state.level == AUTO_WIDEST {
        return;
    }
    let elapsed_ns = now_ns.saturating_sub(state.budget_at_ns);
    state.budget_at_ns += elapsed_ns;
    if sites::added_this_session() > CROWDED_SITES {
        state.budget = state.budget.min(BUDGET_PER_LEVEL);
    } else if records::capacity() - state.records_at_start < CROWDED_RECORDS {
        let earned = elapsed_ns / (1_000_000_000 / BUDGET_PER_SECOND);
        state.budget = (state.budget + earned as i64).min(FIRST_BUDGET);
    }
    state.budget -= i64::from(cost);
    if state.budget <= 0 {
        (state.level, state.budget) = (state.level + 1, BUDGET_PER_LEVEL);
        VERSION.store(version(state.session.number, state.level), Relaxed);
    }
}

/// What a record keeps of its sample: the low bits of the session's number, and the level.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Mark(NonZeroU32);

impl Mark {
    #[inline(always)]
    pub(super) fn to_bits(self) -> u32 {
        self.0.get()
    }

    #[inline(always)]
    pub(super) fn from_bits(bits: u32) -> Option<Mark> {
        NonZeroU32::new(bits).map(Mark)
    }
}

/// How a block came to be recorded.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub(super) session: u32,
    level: u32,
    gap: u64,
}

/// What a sample stands for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Weight {
    /// In 1024ths.
    pub blocks: u64,
    pub bytes: u64,
}

impl Weight {
    #[inline(always)]
    pub fn add(&mut self, other: Weight) {
        self.blocks = self.blocks.wrapping_add(other.blocks);
        self.bytes = self.bytes.wrapping_add(other.bytes);
    }
}

impl Sample {
    #[inline(always)]
    pub(super) fn mark(&self) -> Option<Mark> {
        Mark::from_bits(version(self.session % (1 << NUMBER_BITS), self.level))
    }

    /// A block of `size` bytes is drawn with chance `1 - exp(-size / gap)`, and weighs the inverse.
    #[inline(always)]
    pub fn weigh(&self, size: u64) -> Weight {
        if self.level == CERTAIN {
            return Weight {
                blocks: ONE_BLOCK,
                bytes: size,
            };
        }
        let blocks = -1.0 / (-(size as f64) / self.gap as f64).exp_m1();
        Weight {
            blocks: (blocks * ONE_BLOCK as f64 + 0.5) as u64,
            bytes: (blocks * size as f64 + 0.5) as u64,
        }
    }
}

impl Session {
    #[inline(always)]
    fn gap_at(&self, level: u32) -> u64 {
        level
            .checked_sub(NARROWEST)
            .map_or(0, |doublings| self.gap << doublings)
    }

    #[inline(always)]
    fn sample_at(&self, level: u32) -> Sample {
        Sample {
            session: self.number,
            level,
            gap: self.gap_at(level),
        }
    }

    /// The sample behind a record's mark, unless it is from another session.
    #[inline(always)]
    pub fn sample(&self, mark: Mark) -> Option<Sample> {
        let sample = self.sample_at(mark.to_bits() % (1 << LEVEL_BITS));
        (sample.mark() == Some(mark)).then_some(sample)
    }

    #[inline(always)]
    pub fn age_bucket(&self, age_ns: u64) -> usize {
        self.lifetime_edges_ns
            .iter()
            .take_while(|&&edge| age_ns >= edge)
            .count()
    }
}

/// One thread's copy of the settings, and its dice.
pub(super) struct Sampler {
    session: Session,
    level: u32,
    dice: fastrand::Rng,
    recorded: u32,
    unpaid: u32,
}

impl Sampler {
    pub fn new(shard: u32) -> Self {
        let dice = fastrand::Rng::with_seed(shard.into());
        Sampler {
            session: NO_SESSION,
            level: OFF,
            dice,
            recorded: 0,
            unpaid: 0,
        }
    }

    #[inline(always)]
    pub fn session(&self) -> &Session {
        &self.session
    }

    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.session.depth
    }

    #[inline(always)]
    pub fn is_auto(&self) -> bool {
        self.session.is_auto
    }

    /// The size from which a block is never skipped.
    pub fn certain_from(&self) -> u64 {
        if self.level == OFF {
            u64::MAX
        } else {
            self.session.gap_at(self.level)
        }
    }

    #[inline(always)]
    pub fn is_stale(&self) -> bool {
        VERSION.load(Relaxed) != version(self.session.number, self.level)
    }

    /// Copies the settings if they have changed. Answers whether the session is a new one.
    pub fn refresh(&mut self, ledger: &Ledger) -> bool {
        if !self.is_stale() {
            return false;
        }
        let before = self.session.number;
        let state = STATE.lock();
        (self.session, self.level) = (state.session, state.level);
        drop(state);
        // Runs must not share their samples, or repeating one would never average out an error.
        self.dice = fastrand::Rng::with_seed(self.dice.u64(..) ^ clock::now_ns());
        self.roll(ledger);
        self.session.number != before
    }

    fn roll(&mut self, ledger: &Ledger) {
        ledger.set_countdown(match self.session.gap_at(self.level) {
            0 => u64::MAX,
            gap => ((gap as f64 * -(1.0 - self.dice.f64()).ln()) as u64).saturating_add(1),
        });
    }

    /// The sample for a block that is never skipped, if stacks are on.
    #[inline(always)]
    pub fn certain(&self) -> Option<Sample> {
        (self.level != OFF).then(|| self.session.sample_at(CERTAIN))
    }

    /// Decides whether a block that the fast path did not count is recorded.
    #[inline(always)]
    pub fn draw(&mut self, size: u64, ledger: &Ledger) -> Option<Sample> {
        if size >= self.session.gap_at(self.level) {
            return self.certain();
        }
        if size < ledger.countdown() {
            ledger.set_countdown(ledger.countdown() - size);
            return None;
        }
        self.roll(ledger);
        Some(self.session.sample_at(self.level))
    }

    /// Accounts for a block whose recording began at `began_ns`. Answers whether to refresh.
    #[inline(always)]
    pub fn charge(&mut self, made_site: bool, began_ns: u64) -> bool {
        const TIMED: u32 = 64;
        const BATCH: u32 = 128;
        self.recorded = self.recorded.wrapping_add(1);
        if self.recorded.is_multiple_of(TIMED) {
            RECORDING_NS.fetch_add(
                clock::now_ns().saturating_sub(began_ns) * u64::from(TIMED),
                Relaxed,
            );
        }
        if self.session.is_auto {
            self.unpaid += if made_site { NEW_SITE_COST } else { 1 };
            if self.unpaid >= BATCH {
                spend(std::mem::take(&mut self.unpaid), began_ns);
            }
        }
        self.is_stale()
    }
}
