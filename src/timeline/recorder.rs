//! Keeps ticks in bounded memory, and the statistics of all of them.

use std::collections::{BTreeMap, VecDeque};

use crate::profile::{Checkpoint, Period, Point, Series, SeriesKind, Span, Summary, Timeline};

const MAX_POINTS: usize = 1024;
/// The latest points are never merged: they show how a run ended.
const RECENT_POINTS: usize = 256;
/// Past this the oldest checkpoint is dropped, and its phase joins the first.
pub(crate) const MAX_CHECKPOINTS: usize = 1024;
const MAX_SPANS_PER_REGION: usize = 128;

/// Every known quantity at one moment.
#[derive(Default)]
pub(crate) struct Tick {
    pub time_ns: u64,
    /// Ordered by kind.
    pub points: Vec<(SeriesKind, Point)>,
    /// The regions that were in use since the tick before.
    pub active_regions: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Running {
    peak: u64,
    min: u64,
    weighted_sum: f64,
    length_ns: f64,
}

impl Running {
    fn of(point: Point, length_ns: u64) -> Running {
        let length_ns = length_ns.max(1) as f64;
        Running {
            peak: point.max,
            min: point.min,
            weighted_sum: point.last as f64 * length_ns,
            length_ns,
        }
    }

    /// Counts in the extremes, and has no weight in the mean.
    fn moment(value: u64) -> Running {
        Running {
            peak: value,
            min: value,
            weighted_sum: 0.0,
            length_ns: 0.0,
        }
    }

    fn add(&mut self, other: Running) {
        self.peak = self.peak.max(other.peak);
        self.min = self.min.min(other.min);
        self.weighted_sum += other.weighted_sum;
        self.length_ns += other.length_ns;
    }

    fn summary(self) -> Summary {
        let mean = (self.weighted_sum / self.length_ns.max(1.0)).round() as u64;
        Summary {
            peak: self.peak,
            mean: mean.clamp(self.min, self.peak),
            min: self.min,
        }
    }
}

/// Values by kind, in order. Ticks list their kinds in the same order, so each is found at once.
struct ByKind<T>(Vec<(SeriesKind, T)>);

impl<T> ByKind<T> {
    fn merge<New>(
        &mut self,
        new: impl Iterator<Item = (SeriesKind, New)>,
        first: impl Fn(New) -> T,
        next: impl Fn(&mut T, New),
    ) {
        let mut at = 0;
        for (kind, value) in new {
            at += self.0[at..]
                .iter()
                .take_while(|(known, _)| *known < kind)
                .count();
            match self.0.get_mut(at) {
                Some((known, old)) if *known == kind => next(old, value),
                _ => self.0.insert(at, (kind, first(value))),
            }
        }
    }
}

struct Stretch {
    start_ns: u64,
    end_ns: u64,
    series: ByKind<Running>,
}

impl Stretch {
    fn starting(start_ns: u64) -> Stretch {
        Stretch {
            start_ns,
            end_ns: start_ns,
            series: ByKind(Vec::new()),
        }
    }

    fn add(&mut self, end_ns: u64, series: impl Iterator<Item = (SeriesKind, Running)>) {
        self.end_ns = end_ns;
        self.series.merge(series, |first| first, Running::add);
    }

    fn period(&self, name: String) -> Period {
        let summaries = self
            .series
            .0
            .iter()
            .map(|&(kind, running)| (kind, running.summary()))
            .collect();
        Period {
            name,
            start_ns: self.start_ns,
            end_ns: self.end_ns,
            summaries,
        }
    }
}

/// Takes ticks in batches, since a thread that has just woken finds nothing of its own in the cache.
pub(crate) struct Recorder {
    store: Store,
    batch: [Tick; 32],
    waiting: usize,
}

impl Recorder {
    pub fn new(interval_ns: u64) -> Self {
        Recorder {
            store: Store::new(interval_ns),
            batch: Default::default(),
            waiting: 0,
        }
    }

    /// The next tick, to be filled in. It still holds an old one.
    pub fn next_tick(&mut self) -> &mut Tick {
        if self.waiting == self.batch.len() {
            self.store();
        }
        self.waiting += 1;
        &mut self.batch[self.waiting - 1]
    }

    /// All ticks so far.
    pub fn store(&mut self) -> &mut Store {
        self.batch[..std::mem::take(&mut self.waiting)]
            .iter()
            .for_each(|tick| self.store.add(tick));
        &mut self.store
    }
}

pub(crate) struct Store {
    interval_ns: u64,
    ticks: u64,
    times_ns: Vec<u64>,
    /// A series that was unknown at the latest ticks is shorter than `times_ns`.
    series: ByKind<(Vec<Option<Point>>, Running)>,
    phases: VecDeque<(String, Stretch)>,
    regions: BTreeMap<u32, (Stretch, Vec<Span>)>,
    pub dropped_checkpoints: u64,
}

impl Store {
    fn new(interval_ns: u64) -> Self {
        Store {
            interval_ns,
            ticks: 0,
            times_ns: Vec::new(),
            series: ByKind(Vec::new()),
            phases: VecDeque::from([("start".into(), Stretch::starting(0))]),
            regions: BTreeMap::new(),
            dropped_checkpoints: 0,
        }
    }

    fn now_ns(&self) -> u64 {
        self.times_ns.last().copied().unwrap_or(0)
    }

    fn add(&mut self, tick: &Tick) {
        debug_assert!(tick.points.is_sorted_by_key(|&(kind, _)| kind));
        let (before_ns, at) = (self.now_ns(), self.times_ns.len());
        let running = |point| Running::of(point, tick.time_ns - before_ns);
        let weighted = |&(kind, point): &(SeriesKind, Point)| (kind, running(point));
        self.ticks += 1;
        self.times_ns.push(tick.time_ns);

        let append = |points: &mut Vec<_>, point| {
            points.resize(at, None);
            points.push(Some(point));
        };
        let first = |point| {
            let mut points = Vec::new();
            append(&mut points, point);
            (points, running(point))
        };
        self.series.merge(
            tick.points.iter().copied(),
            first,
            |(points, overall), point| {
                append(points, point);
                overall.add(running(point));
            },
        );
        if let Some((_, phase)) = self.phases.back_mut() {
            phase.add(tick.time_ns, tick.points.iter().map(weighted));
        }

        let regions_start = tick
            .points
            .partition_point(|&(kind, _)| kind < SeriesKind::Region(0));
        let regions_end = tick
            .points
            .partition_point(|&(kind, _)| kind <= SeriesKind::Region(u32::MAX));
        for &region in &tick.active_regions {
            let own = tick
                .points
                .binary_search_by_key(&SeriesKind::Region(region), |&(kind, _)| kind)
                .ok();
            let shared = tick.points[..regions_start]
                .iter()
                .chain(own.map(|own| &tick.points[own]))
                .chain(&tick.points[regions_end..]);
            let (stretch, spans) = self
                .regions
                .entry(region)
                .or_insert_with(|| (Stretch::starting(before_ns), Vec::new()));
            stretch.add(tick.time_ns, shared.map(weighted));
            add_span(
                spans,
                Span {
                    region,
                    start_ns: before_ns,
                    end_ns: tick.time_ns,
                },
            );
        }
        if self.times_ns.len() == MAX_POINTS {
            self.merge_old_points();
        }
    }

    /// Begins a phase at the latest tick, from that tick's levels. Its rates are the last phase's.
    pub fn checkpoint(&mut self, label: &str) {
        use SeriesKind::{AllocatedBytesPerSecond, AllocationsPerSecond};
        let levels = self.series.0.iter().filter_map(|(kind, (points, _))| {
            let point = (*points.get(self.times_ns.len() - 1)?)?;
            let is_rate = matches!(kind, AllocatedBytesPerSecond | AllocationsPerSecond);
            (!is_rate).then_some((*kind, Running::moment(point.last)))
        });
        let mut phase = Stretch::starting(self.now_ns());
        phase.add(self.now_ns(), levels);
        self.phases.push_back((label.into(), phase));
        if self.phases.len() > MAX_CHECKPOINTS + 1
            && let Some((_, second)) = self.phases.remove(1)
        {
            self.phases[0]
                .1
                .add(second.end_ns, second.series.0.into_iter());
            self.dropped_checkpoints += 1;
        }
    }

    /// Leaves one point in each of at most 512 equal slots of time. The slots only ever double, so
    /// they line up with those of earlier merges.
    fn merge_old_points(&mut self) {
        let old = MAX_POINTS - RECENT_POINTS;
        let slot_ns = (self.times_ns[old - 1] / 512 + 1).next_power_of_two();
        let runs: Vec<usize> = self.times_ns[..old]
            .chunk_by(|a, b| a / slot_ns == b / slot_ns)
            .map(<[u64]>::len)
            .collect();
        merge_runs(&mut self.times_ns, &runs, |_, later| later);
        for (_, (points, _)) in &mut self.series.0 {
            points.resize(MAX_POINTS, None);
            merge_runs(points, &runs, |earlier, later| match (earlier, later) {
                (Some(a), Some(b)) => Some(Point {
                    last: b.last,
                    min: a.min.min(b.min),
                    max: a.max.max(b.max),
                }),
                _ => earlier.or(later),
            });
        }
    }

    pub fn timeline(&self, region_path: impl Fn(u32) -> String) -> Timeline {
        let series = self.series.0.iter().map(|(kind, (points, overall))| {
            let mut points = points.clone();
            points.resize(self.times_ns.len(), None);
            Series {
                kind: *kind,
                points,
                overall: overall.summary(),
            }
        });
        let checkpoint = |(label, phase): &(String, Stretch)| Checkpoint {
            label: label.clone(),
            time_ns: phase.start_ns,
        };
        let mut spans: Vec<Span> = self
            .regions
            .values()
            .flat_map(|(_, spans)| spans)
            .copied()
            .collect();
        spans.sort_by_key(|span| span.start_ns);
        Timeline {
            interval_ns: self.interval_ns,
            ticks: self.ticks,
            times_ns: self.times_ns.clone(),
            series: series.collect(),
            checkpoints: self.phases.iter().skip(1).map(checkpoint).collect(),
            spans,
            phases: self
                .phases
                .iter()
                .map(|(label, phase)| phase.period(label.clone()))
                .collect(),
            regions: self
                .regions
                .iter()
                .map(|(&region, (stretch, _))| stretch.period(region_path(region)))
                .collect(),
        }
    }
}

/// Merges each of the leading `runs` of values into one.
fn merge_runs<T: Copy>(values: &mut Vec<T>, runs: &[usize], merge: impl Fn(T, T) -> T) {
    let mut start = 0;
    for (at, &len) in runs.iter().enumerate() {
        values[at] = values[start + 1..start + len]
            .iter()
            .copied()
            .fold(values[start], &merge);
        start += len;
    }
    values.drain(runs.len()..start);
}

/// Adds a span, or lengthens the last. When there are too many, the shortest pause is closed.
fn add_span(spans: &mut Vec<Span>, span: Span) {
    spans.push(span);
    let pause_before = |at: usize| spans[at].start_ns - spans[at - 1].end_ns;
    let joined = match spans.len() - 1 {
        last @ 1.. if pause_before(last) == 0 => Some(last),
        last @ MAX_SPANS_PER_REGION.. => (1..=last).min_by_key(|&at| pause_before(at)),
        _ => None,
    };
    if let Some(at) = joined {
        spans[at - 1].end_ns = spans.remove(at).end_ns;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn heap_tick(time_ns: u64, bytes: u64, active_regions: Vec<u32>) -> Tick {
        Tick {
            time_ns,
            points: vec![(SeriesKind::Heap, Point::from([bytes; 3]))],
            active_regions,
        }
    }

    #[test]
    fn a_week_of_ticks_stays_bounded_and_keeps_its_extremes() {
        const SECOND: u64 = 1_000_000_000;
        const WEEK: u64 = 7 * 24 * 3600;
        let mut store = Store::new(SECOND);
        for n in 1..=WEEK {
            let bytes = match n {
                1234 => 9_000,
                300_000 => 7,
                _ => 1000 + n % 2 * 200,
            };
            store.add(&heap_tick(
                n * SECOND,
                bytes,
                if n % 100 == 0 { vec![0] } else { vec![] },
            ));
            if n % 300 == 0 {
                store.checkpoint("epoch");
            }
        }
        let timeline = store.timeline(|_| "region".into());
        let heap = timeline.series(SeriesKind::Heap).unwrap();
        assert_eq!(
            heap.overall,
            Summary {
                peak: 9_000,
                mean: 1100,
                min: 7
            }
        );
        assert_eq!(timeline.ticks, WEEK);
        assert!(timeline.times_ns.len() <= MAX_POINTS && timeline.times_ns.is_sorted());
        assert!(
            timeline.times_ns[0] < WEEK * SECOND / 200,
            "the start keeps its share of points"
        );
        assert_eq!(
            timeline.times_ns[timeline.times_ns.len() - 200],
            (WEEK - 199) * SECOND
        );

        let points = || heap.points.iter().flatten();
        assert_eq!(points().map(|point| point.max).max(), Some(9_000));
        assert_eq!(points().map(|point| point.min).min(), Some(7));
        assert_eq!(timeline.spans.len(), MAX_SPANS_PER_REGION);
        assert_eq!(timeline.checkpoints.len(), MAX_CHECKPOINTS);
        assert_eq!(
            timeline.phases[0].summary(SeriesKind::Heap).unwrap().peak,
            9_000
        );
    }

    #[test]
    fn a_phase_starts_from_the_latest_level_and_not_from_the_spike_before_it() {
        let mut store = Store::new(1);
        for (time_ns, point) in [(1, [80, 80, 900]), (2, [20; 3]), (3, [50; 3])] {
            let mut tick = heap_tick(time_ns, 0, vec![]);
            tick.points[0].1 = point.into();
            store.add(&tick);
            store.checkpoint("next");
        }
        let phases = store.timeline(|_| String::new()).phases;
        let figures = phases[1..].iter().map(|phase| {
            let heap = phase.summary(SeriesKind::Heap).unwrap();
            [heap.peak, heap.mean, heap.min]
        });
        assert_eq!(
            figures.collect::<Vec<_>>(),
            [[80, 20, 20], [50, 50, 20], [50, 50, 50]]
        );
    }

    #[test]
    fn a_series_is_absent_where_it_was_unknown() {
        let mut store = Store::new(1);
        for time_ns in 1..=3 {
            let mut tick = heap_tick(time_ns, 5, vec![]);
            tick.points
                .extend((time_ns == 2).then_some((SeriesKind::GpuUsed(0), Point::from([8; 3]))));
            store.add(&tick);
        }
        let timeline = store.timeline(|_| String::new());
        let gpu = timeline.series(SeriesKind::GpuUsed(0)).unwrap();
        assert_eq!(gpu.points, [None, Some(Point::from([8; 3])), None]);
        assert_eq!(
            gpu.overall,
            Summary {
                peak: 8,
                mean: 8,
                min: 8
            }
        );
    }
}
