//! Tells live bytes that keep growing from those that fill up, swing or churn.
//!
//! Only the floor counts: the least that was live in each window of time. Temporaries and the
//! teeth of a sawtooth leave it where it was, and a leak lifts it.

use crate::profile::units::per_hour;

/// Growth that has gone on for less time is a program building its data.
const MIN_SPAN_NS: u64 = 1_000_000_000;
/// Less growth is not worth a finding.
pub(super) const MIN_BYTES: u64 = 16 << 10;
/// The floor must rise in each part of a stretch at this much of its mean rate.
const MIN_EVENNESS: f64 = 0.3;
/// A sampled floor that never falls must rise by this many standard errors in all.
pub(super) const SURE_ERRORS: f64 = 4.0;
/// One that does fall wanders as samples are replaced, and must rise by this many in each quarter.
const SURE_ERRORS_PER_QUARTER: f64 = 2.0;
/// The parts that a floor which hardly ever falls is cut into.
const SMOOTH_PARTS: usize = 4;
/// The parts for one that swings. Chance puts eight in rising order once in 40,320 times.
const ROUGH_PARTS: usize = 8;

/// The least live bytes in a window of time.
#[derive(Clone, Copy, Debug)]
pub(super) struct Floor {
    pub start_ns: u64,
    pub end_ns: u64,
    pub bytes: u64,
}

/// A rise of the floor that lasts until now.
#[derive(Clone, Copy, Debug)]
pub(super) struct Growth {
    /// When it began, at the latest.
    pub since_ns: u64,
    /// The rise that was measured.
    pub bytes: u64,
    pub bytes_per_hour: f64,
}

impl Growth {
    fn between(from: Floor, to: Floor) -> Option<Growth> {
        let bytes = to.bytes.checked_sub(from.bytes)?;
        let bytes_per_hour = per_hour(bytes, to.start_ns.checked_sub(from.start_ns)?)?;
        (bytes >= MIN_BYTES).then_some(Growth {
            since_ns: from.start_ns,
            bytes,
            bytes_per_hour,
        })
    }
}

/// The floors of windows that end at `ends_ns`, with the last of each aligned.
pub(super) fn floors(
    ends_ns: &[u64],
    least_bytes: impl DoubleEndedIterator<Item = u64>,
) -> Vec<Floor> {
    let windows = (0..ends_ns.len()).rev().zip(least_bytes.rev());
    let floors = windows.map(|(window, bytes)| Floor {
        start_ns: window.checked_sub(1).map_or(0, |before| ends_ns[before]),
        end_ns: ends_ns[window],
        bytes,
    });
    let mut floors: Vec<_> = floors.collect();
    floors.reverse();
    floors
}

/// The least of the finer `floors` in each window that ends at `ends_ns`.
pub(super) fn coarsen(floors: &[Floor], ends_ns: &[u64]) -> Vec<Floor> {
    let window = |floor: &Floor| ends_ns.partition_point(|&end_ns| end_ns < floor.end_ns);
    let merge = |run: &[Floor]| {
        Some(Floor {
            start_ns: run[0].start_ns,
            end_ns: *ends_ns.get(window(&run[0]))?,
            bytes: run.iter().map(|floor| floor.bytes).min()?,
        })
    };
    let runs = floors.chunk_by(|a, b| window(a) == window(b));
    runs.filter_map(merge).collect()
}

fn span_ns(floors: &[Floor]) -> u64 {
    match (floors.first(), floors.last()) {
        (Some(first), Some(last)) => last.end_ns.saturating_sub(first.start_ns),
        _ => 0,
    }
}

/// The floors that end after `time_ns`.
pub(super) fn since(floors: &[Floor], time_ns: u64) -> &[Floor] {
    &floors[floors.partition_point(|floor| floor.end_ns <= time_ns)..]
}

/// The floors of the last `span_ns`.
fn latest(floors: &[Floor], span_ns: u64) -> &[Floor] {
    since(
        floors,
        floors
            .last()
            .map_or(0, |last| last.end_ns.saturating_sub(span_ns)),
    )
}

/// An even rise over all of `floors` or, as a leak may start late, their last half or quarter.
///
/// `error` is the floors' standard error, which is 0 if they are exact.
pub(super) fn steady(floors: &[Floor], error: f64) -> Option<Growth> {
    let whole_ns = span_ns(floors);
    // A fall in the first third is the program starting up.
    let after_start = latest(floors, whole_ns / 3 * 2);
    let earlier_fall = largest_fall(after_start);
    [1, 2, 4].into_iter().find_map(|share| {
        let stretch = latest(floors, whole_ns / share);
        if span_ns(stretch) < MIN_SPAN_NS {
            return None;
        }
        let fall = largest_fall(stretch);
        let noise = if fall > 0 {
            SURE_ERRORS_PER_QUARTER * error
        } else {
            0.0
        };
        let growth = match even_rise(stretch, SMOOTH_PARTS, noise)? {
            smooth if fall <= smooth.bytes / 4 => {
                Some(smooth).filter(|&growth| still_rising(stretch, growth))?
            }
            _ => even_rise(stretch, ROUGH_PARTS, noise / 2.0)?,
        };
        // The last tooth of a sawtooth rises evenly too, but no further than the one before fell.
        let swing = largest_fall(latest(stretch, span_ns(stretch) / 2));
        let is_tooth = earlier_fall > growth.bytes / 2
            && earlier_fall / 4 > swing
            && !fell_once(floors, after_start, growth);
        // A full cache wanders by a few percent as its entries are replaced.
        let wander = stretch.last()?.bytes / if fall > growth.bytes / 10 { 20 } else { 100 };
        (!is_tooth && growth.bytes >= wander && growth.bytes as f64 >= SURE_ERRORS * error)
            .then_some(growth)
    })
}

/// Cuts `floors` into `parts` of equal time, and requires each one's lowest to be above the last's
/// by more than `noise`.
fn even_rise(floors: &[Floor], parts: usize, noise: f64) -> Option<Growth> {
    let (start_ns, part_ns) = (floors.first()?.start_ns, span_ns(floors) / parts as u64);
    let part = |floor: &Floor| floor.start_ns.saturating_sub(start_ns) / part_ns.saturating_add(1);
    let troughs: Vec<Floor> = floors
        .chunk_by(|a, b| part(a) == part(b))
        .filter_map(|part| {
            Some(Floor {
                bytes: part.iter().map(|floor| floor.bytes).min()?,
                ..part[0]
            })
        })
        .collect();
    // On a starved machine one window may swallow a part, so rises are weighed by their time.
    if troughs.len() < parts - parts / 4 {
        return None;
    }
    let growth = Growth::between(troughs[0], troughs[troughs.len() - 1])?;
    let mut rates = Vec::new();
    for pair in troughs.windows(2) {
        let rise = pair[1]
            .bytes
            .checked_sub(pair[0].bytes)
            .filter(|&rise| rise as f64 > noise)?;
        rates.push(per_hour(
            rise,
            pair[1].start_ns.saturating_sub(pair[0].start_ns),
        )?);
    }
    // A cache of random keys fills ever more slowly.
    let levels_off = rates.is_sorted_by(|earlier, later| later < earlier)
        && rates[rates.len() - 1] < 0.6 * rates[0];
    let even = rates
        .iter()
        .all(|&rate| rate >= MIN_EVENNESS * growth.bytes_per_hour);
    (even && !levels_off).then_some(growth)
}

/// Each floor, and how far it is below the highest before it.
fn falls(floors: &[Floor]) -> impl Iterator<Item = (Floor, u64)> {
    floors.iter().scan(0, |highest, &floor| {
        *highest = floor.bytes.max(*highest);
        Some((floor, *highest - floor.bytes))
    })
}

fn largest_fall(floors: &[Floor]) -> u64 {
    falls(floors).map(|(_, fall)| fall).max().unwrap_or(0)
}

/// Whether the largest fall in `stretch` was of something other than an earlier round of `growth`:
/// far more than has come back, and gained far faster.
fn fell_once(floors: &[Floor], stretch: &[Floor], growth: Growth) -> bool {
    let deepest = falls(stretch).max_by_key(|&(_, fall)| fall);
    let Some(((bottom, fall), now)) = deepest.zip(stretch.last()) else {
        return false;
    };
    let before = floors
        .windows(2)
        .filter(|pair| pair[1].end_ns <= bottom.end_ns);
    let at_like_pace = before.map(|pair| {
        let hours = span_ns(&pair[..1]) as f64 / 3600e9;
        let rise = pair[1].bytes.saturating_sub(pair[0].bytes);
        (rise as f64).min(4.0 * growth.bytes_per_hour * hours)
    });
    now.bytes.saturating_sub(bottom.bytes) < fall / 2
        && at_like_pace.sum::<f64>() < fall as f64 / 4.0
}

/// The first floor, and each later one that is more than `min_step` above the last one listed.
fn steps(floors: &[Floor], min_step: u64) -> Vec<Floor> {
    let mut steps = floors.to_vec();
    steps.dedup_by(|floor, step| floor.bytes <= step.bytes.saturating_add(min_step));
    steps
}

/// The steps of `floors`, but for brief ones on the way to twice the last. Buffers that double
/// together do not all do so in one window.
fn plateaus(floors: &[Floor]) -> Vec<Floor> {
    let steps = steps(floors, 0);
    let mut plateaus: Vec<Floor> = Vec::new();
    for (at, &step) in steps.iter().enumerate() {
        let is_passing = plateaus
            .last()
            .zip(steps.get(at + 1))
            .is_some_and(|(from, next)| {
                next.bytes / 9 <= from.bytes / 4
                    && next.end_ns.saturating_sub(step.end_ns)
                        <= step.end_ns.saturating_sub(from.end_ns) / 2
            });
        if !is_passing {
            plateaus.push(step);
        }
    }
    plateaus
}

/// How long the floor has stayed at its last step.
fn idle_ns(floors: &[Floor], steps: &[Floor]) -> u64 {
    let ends = floors.last().zip(steps.last());
    ends.map_or(0, |(now, step)| now.end_ns.saturating_sub(step.end_ns))
}

/// Whether the pause since the last step is brief, or no longer than is usual for this growth.
fn still_rising(floors: &[Floor], growth: Growth) -> bool {
    let steps = steps(floors, growth.bytes / 64);
    let usual_ns = span_ns(&steps) / steps.len().saturating_sub(1).max(1) as u64;
    idle_ns(floors, &steps)
        <= usual_ns
            .saturating_add(usual_ns / 4)
            .max(span_ns(floors) / 8)
}

/// The growth of buffers that double as they fill, up to their last step, if the next is not overdue.
///
/// At a steady rate each pause is twice the one before, so such a buffer is always mid-pause. After
/// a quarter of it, only `is_filling` can tell it from a buffer that has reached its size.
pub(super) fn doubling(
    floors: &[Floor],
    is_filling: impl Fn(Growth, u64) -> bool,
) -> Option<Growth> {
    let steps = plateaus(floors);
    let &[.., first, second, third, last] = &steps[..] else {
        return None;
    };
    let doubles = |from: Floor, to: Floor| to.bytes - from.bytes >= from.bytes / 3;
    let doubled = doubles(first, second) && doubles(second, third) && doubles(third, last);
    if !doubled || largest_fall(floors) > first.bytes || span_ns(floors) < MIN_SPAN_NS {
        return None;
    }
    // At each step it held half of its new size, so it fills half as fast as it grows.
    let grown = Growth::between(second, last)?;
    let growth = Growth {
        since_ns: steps[0].start_ns,
        bytes_per_hour: grown.bytes_per_hour / 2.0,
        ..grown
    };
    let (idle_ns, pause_ns) = (
        idle_ns(floors, &steps),
        last.end_ns.saturating_sub(third.end_ns),
    );
    let lasted = last.end_ns.saturating_sub(growth.since_ns) >= MIN_SPAN_NS;
    let on_time = lasted && idle_ns <= pause_ns / 2;
    (on_time || idle_ns / 3 <= pause_ns && is_filling(growth, idle_ns)).then_some(growth)
}

/// A rise since `since_ns` that too few samples show for it to be even, if it could be steady:
/// its last sample is at most `max_pause` of their mean gaps ago.
pub(super) fn sparse(
    floors: &[Floor],
    since_ns: u64,
    bytes_per_sample: f64,
    max_pause: f64,
) -> Option<Growth> {
    let stretch = since(floors, since_ns);
    let growth = Growth::between(*stretch.first()?, *stretch.last()?)?;
    // Samples of blocks that live for a while come and go. Those of a leak stay.
    let stay = largest_fall(stretch) <= growth.bytes / 8;
    let idle = idle_ns(stretch, &steps(stretch, 0)) as f64 / span_ns(stretch) as f64;
    (stay && idle * growth.bytes as f64 / bytes_per_sample <= max_pause).then_some(growth)
}

/// Whether the growth is still there. What was freed after the last window was no leak.
pub(super) fn is_held(floors: &[Floor], live_bytes: u64) -> bool {
    floors
        .last()
        .is_some_and(|last| live_bytes >= last.bytes / 4 * 3)
}
