//! Chrome trace events, for Perfetto: a counter per series, a track per region, and checkpoints.

use std::collections::BTreeSet;
use std::io::{self, Write};

use serde::Serialize;

use crate::Profile;
use crate::profile::{Series, SeriesKind};

pub(super) fn write(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    out.write_all(br#"{"displayTimeUnit":"ms","traceEvents":["#)?;
    let mut trace = Trace {
        profile,
        out,
        separator: b"\n",
    };
    trace.process_name()?;
    for series in &profile.timeline.series {
        trace.counter(series)?;
    }
    trace.spans()?;
    for checkpoint in &profile.timeline.checkpoints {
        let instant = Phase::Instant { s: "p" };
        trace.event(&checkpoint.label, 0, checkpoint.time_ns, instant)?;
    }
    out.write_all(b"\n]}\n")
}

#[derive(Serialize)]
struct Event<'a> {
    name: &'a str,
    pid: u32,
    tid: u64,
    ts: u64,
    #[serde(flatten)]
    phase: Phase<'a>,
}

#[derive(Serialize)]
#[serde(tag = "ph")]
enum Phase<'a> {
    #[serde(rename = "M")]
    Metadata { args: Argument<'a> },
    #[serde(rename = "C")]
    Counter { args: Argument<'a> },
    #[serde(rename = "X")]
    Complete { dur: u64 },
    /// `s` is its scope.
    #[serde(rename = "i")]
    Instant { s: &'a str },
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Argument<'a> {
    Name(&'a str),
    Bytes(u64),
}

struct Trace<'a, W> {
    profile: &'a Profile,
    out: &'a mut W,
    separator: &'static [u8],
}

impl<W: Write> Trace<'_, W> {
    fn process_name(&mut self) -> io::Result<()> {
        let Profile { program, label, .. } = self.profile;
        match label {
            Some(label) => self.name("process_name", 0, &format!("{program} ({label})")),
            None => self.name("process_name", 0, program),
        }
    }

    fn counter(&mut self, series: &Series) -> io::Result<()> {
        let Some(name) = counter_name(self.profile, series.kind) else {
            return Ok(());
        };
        let mut steps = steps(&self.profile.timeline.times_ns, series);
        // There may be thousands of these, and most stand still. A counter keeps its last value.
        if matches!(series.kind, SeriesKind::Region(_) | SeriesKind::Pool(_)) {
            steps.dedup_by_key(|&mut (_, value)| value);
        }
        steps.into_iter().try_for_each(|(time_ns, value)| {
            let args = Argument::Bytes(value);
            self.event(&name, 0, time_ns, Phase::Counter { args })
        })
    }

    /// Spans on one track must nest, and two regions' need not, so each region is its own "thread".
    fn spans(&mut self) -> io::Result<()> {
        let profile = self.profile;
        let mut named = BTreeSet::new();
        for span in &profile.timeline.spans {
            let path = &profile.regions[span.region as usize].path;
            // The thread whose id is the process's would be shown as the main one.
            let track = u64::from(profile.pid) + 1 + u64::from(span.region);
            if named.insert(track) {
                self.name("thread_name", track, path)?;
            }
            let dur = micros(span.end_ns).saturating_sub(micros(span.start_ns));
            self.event(path, track, span.start_ns, Phase::Complete { dur })?;
        }
        Ok(())
    }

    fn name(&mut self, of: &str, track: u64, name: &str) -> io::Result<()> {
        let args = Argument::Name(name);
        self.event(of, track, 0, Phase::Metadata { args })
    }

    fn event(&mut self, name: &str, tid: u64, time_ns: u64, phase: Phase) -> io::Result<()> {
        self.out.write_all(self.separator)?;
        self.separator = b",\n";
        let event = Event {
            name,
            pid: self.profile.pid,
            tid,
            ts: micros(time_ns),
            phase,
        };
        Ok(serde_json::to_writer(&mut *self.out, &event)?)
    }
}

/// Every counter is in bytes. The prefixes keep a region called `heap` off the heap's track.
fn counter_name(profile: &Profile, kind: SeriesKind) -> Option<String> {
    use SeriesKind::*;
    Some(match kind {
        AllocatedBytesPerSecond => "allocated per second".into(),
        AllocationsPerSecond => return None,
        Heap => "heap".into(),
        Rss => "rss".into(),
        Region(region) => format!("region {}", profile.regions[region as usize].path),
        Pool(pool) => format!("pool {}", profile.pools[pool as usize].name),
        GpuUsed(gpu) => format!("gpu{gpu}"),
        GpuProcess(gpu) => format!("gpu{gpu} process"),
    })
}

/// The times and values to draw. A dip or a spike between two points is drawn between them, since
/// its exact time is not kept.
fn steps(times_ns: &[u64], series: &Series) -> Vec<(u64, u64)> {
    let mut steps: Vec<(u64, u64)> = Vec::with_capacity(times_ns.len());
    let mut previous_ns = 0;
    for (&time_ns, point) in times_ns.iter().zip(&series.points) {
        if let Some(point) = point {
            let before = steps.last().map_or(point.last, |&(_, value)| value);
            let third = time_ns.saturating_sub(previous_ns) / 3;
            if point.min < before.min(point.last) {
                steps.push((previous_ns + third, point.min));
            }
            if point.max > before.max(point.last) {
                steps.push((time_ns - third, point.max));
            }
            steps.push((time_ns, point.last));
        }
        previous_ns = time_ns;
    }
    steps
}

/// Whole microseconds, since rounded fractions could make spans that touch overlap.
fn micros(time_ns: u64) -> u64 {
    time_ns / 1000
}
