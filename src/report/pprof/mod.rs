//! pprof's heap profile, in the shape that Go's runtime gives it.

mod proto;

use std::borrow::Cow;
use std::io::{self, Write};
use std::mem;

use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;

use super::interner::Interner;
use super::{Metric, NO_STACK};
use crate::profile::{Code, Frame, Printable, Site};
use crate::{Bytes, Profile, Stacks};

/// A sample type's name, its unit and its figure.
type Column = (&'static str, &'static str, Metric);

const HEAP_COLUMNS: &[Column] = &[
    ("alloc_objects", "count", Metric::Allocations),
    ("alloc_space", "bytes", Metric::AllocatedBytes),
    ("inuse_objects", "count", Metric::LiveBlocks),
    ("inuse_space", "bytes", Metric::LiveBytes),
    ("peak_space", "bytes", Metric::PeakBytes),
];

/// Pools have columns of their own, so that no reader can add their bytes to the heap's.
const POOL_COLUMNS: &[Column] = &[
    ("pool_alloc_objects", "count", Metric::Allocations),
    ("pool_alloc_space", "bytes", Metric::AllocatedBytes),
    ("pool_inuse_objects", "count", Metric::LiveBlocks),
    ("pool_inuse_space", "bytes", Metric::LiveBytes),
];

pub(super) fn write(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    let mut gzip = GzEncoder::new(out, Compression::fast());
    gzip.write_all(&Encoder::new(profile).finish().encode_to_vec())?;
    gzip.finish().map(drop)
}

/// A frame and how many of its innermost functions are left out, or `None` for [`NO_STACK`].
type Place = Option<(u32, usize)>;

struct Encoder<'a> {
    profile: &'a Profile,
    /// Empty if no site is in a pool.
    pool_columns: &'static [Column],
    /// [`leaf_of`] each frame.
    leaves: Vec<Option<usize>>,
    places: Interner<Place>,
    strings: Interner<Cow<'a, str>>,
    /// By name and file.
    functions: Interner<(i64, i64)>,
}

impl<'a> Encoder<'a> {
    fn new(profile: &'a Profile) -> Self {
        let has_pools = profile.sites.iter().any(|site| site.pool.is_some());
        let mut encoder = Encoder {
            profile,
            pool_columns: if has_pools { POOL_COLUMNS } else { &[] },
            leaves: profile.frames.iter().map(leaf_of).collect(),
            places: Interner::new(),
            strings: Interner::new(),
            functions: Interner::new(),
        };
        // The format wants this one first.
        encoder.string("");
        encoder
    }

    fn finish(mut self) -> proto::Profile {
        let profile = self.profile;
        let started_ns = profile.started_unix_ms.saturating_mul(1_000_000);
        proto::Profile {
            sample_type: (HEAP_COLUMNS.iter().chain(self.pool_columns))
                .map(|&(name, unit, _)| self.value_type(name, unit))
                .collect(),
            default_sample_type: self.string("inuse_space"),
            period_type: Some(self.value_type("space", "bytes")),
            period: signed(profile.sampling.gap_bytes.max(1)),
            // A collector files a profile under this time, and takes one with a duration for a delta.
            time_nanos: signed(started_ns.saturating_add(profile.duration_ns)),
            comment: comments(profile).map(|text| self.string(text)).collect(),
            sample: profile.sites.iter().map(|site| self.sample(site)).collect(),
            mapping: self.mappings(),
            location: self.locations(),
            function: (self.functions.into_values().into_iter().zip(1..))
                .map(|((name, filename), id)| proto::Function { id, name, filename })
                .collect(),
            string_table: (self.strings.into_values().into_iter())
                .map(Cow::into_owned)
                .collect(),
        }
    }

    fn sample(&mut self, site: &Site) -> proto::Sample {
        let profile = self.profile;
        let values = |columns: &'static [Column], applies: bool| {
            let value = move |metric: Metric| if applies { metric.of(site) } else { 0 };
            columns.iter().map(move |column| signed(value(column.2)))
        };
        let region = site.region.map(|at| &profile.regions[at as usize].path);
        let pool = site.pool.map(|at| &profile.pools[at as usize].name);
        proto::Sample {
            location_id: self.stack(&site.stack),
            value: values(HEAP_COLUMNS, pool.is_none())
                .chain(values(self.pool_columns, pool.is_some()))
                .collect(),
            label: [("region", region), ("pool", pool)]
                .into_iter()
                .filter_map(|(key, text)| {
                    let (text, key) = (self.string(text?), self.string(key));
                    Some(proto::Label { key, text })
                })
                .collect(),
        }
    }

    fn mappings(&mut self) -> Vec<proto::Mapping> {
        let profile = self.profile;
        let mut mappings: Vec<_> = (profile.modules.iter().zip(1..))
            .map(|(module, id)| proto::Mapping {
                id,
                // A mapping of all memory tells pprof that addresses are the binary's own already.
                memory_limit: u64::MAX,
                filename: self.string(&module.path),
                build_id: self.string(module.build_id.as_deref().unwrap_or_default()),
                ..Default::default()
            })
            .collect();
        // pprof looks for the binary of a mapping that has no names, and takes them from there.
        for frame in &profile.frames {
            if let (Some(module), Some(symbol)) = (frame.module, frame.symbols.first()) {
                let mapping = &mut mappings[module as usize];
                mapping.has_functions = true;
                mapping.has_filenames |= symbol.file.is_some();
                mapping.has_line_numbers |= symbol.line.is_some();
                mapping.has_inline_frames |= frame.symbols.len() > 1;
            }
        }
        mappings
    }

    /// Like Go, this ends a stack where it enters the standard library for the last time. Otherwise
    /// every byte in `pprof -top` would belong to `alloc::alloc::alloc`.
    fn stack(&mut self, stack: &[u32]) -> Vec<u64> {
        if stack.is_empty() {
            return vec![id(self.places.number(None))];
        }
        let leaf = |(at, &frame)| Some((at, self.leaves[frame as usize]?));
        let (start, mut skipped) = stack.iter().enumerate().find_map(leaf).unwrap_or_default();
        let place = |&frame| id(self.places.number(Some((frame, mem::take(&mut skipped)))));
        stack[start..].iter().map(place).collect()
    }

    fn locations(&mut self) -> Vec<proto::Location> {
        let places = mem::replace(&mut self.places, Interner::new()).into_values();
        let location = |(place, id)| proto::Location {
            id,
            ..self.location(place)
        };
        places.into_iter().zip(1..).map(location).collect()
    }

    fn location(&mut self, place: Place) -> proto::Location {
        let Some((frame, skipped)) = place else {
            let line = vec![self.line(NO_STACK, None, None)];
            return proto::Location {
                line,
                ..Default::default()
            };
        };
        let profile = self.profile;
        let frame = &profile.frames[frame as usize];
        proto::Location {
            id: 0,
            mapping_id: frame.module.map_or(0, id),
            address: frame.offset,
            line: match &frame.symbols[skipped..] {
                [] => vec![self.line(profile.frame_address(frame), None, None)],
                symbols => (symbols.iter())
                    .map(|s| self.line(&*s.function, s.file.as_deref(), s.line))
                    .collect(),
            },
        }
    }

    fn line(
        &mut self,
        function: impl Into<Cow<'a, str>>,
        file: Option<&'a str>,
        line: Option<u32>,
    ) -> proto::Line {
        let function = (self.string(function), self.string(file.unwrap_or_default()));
        proto::Line {
            function_id: id(self.functions.number(function)),
            line: line.unwrap_or_default().into(),
        }
    }

    fn value_type(&mut self, name: &'a str, unit: &'a str) -> proto::ValueType {
        let (name, unit) = (self.string(name), self.string(unit));
        proto::ValueType { name, unit }
    }

    fn string(&mut self, text: impl Into<Cow<'a, str>>) -> i64 {
        self.strings.number(text.into()).into()
    }
}

/// The first of a frame's functions that may end a stack, unless all are the standard library's.
fn leaf_of(frame: &Frame) -> Option<usize> {
    let first = frame
        .symbols
        .iter()
        .position(|it| it.code() > Code::Runtime);
    first.or(frame.symbols.is_empty().then_some(0))
}

/// The lines that pprof prints above a report.
fn comments(profile: &Profile) -> impl Iterator<Item = String> {
    let sampling = match (profile.sampling.stacks, profile.sampling.gap_bytes) {
        (Stacks::Off, _) => "Stacks were off, so there are no samples.".into(),
        (_, 0) => "Figures are exact.".into(),
        (_, gap) => format!("Figures are estimates, sampled up to {} apart.", Bytes(gap)),
    };
    let texts = profile.label.iter().chain(&profile.notes);
    texts
        .map(|text| Printable(text).to_string())
        .chain([sampling])
}

fn id(index: u32) -> u64 {
    u64::from(index) + 1
}

fn signed(figure: u64) -> i64 {
    figure.try_into().unwrap_or(i64::MAX)
}
