// Made-up profiles, for what a test machine cannot be made to record.

export const MiB = 2 ** 20;
export const GiB = 2 ** 30;
const SECOND = 1e9;

const range = (length, item) => Array.from({ length }, (_, index) => item(index));
const amount = (bytes = 0, blocks = Math.sign(bytes)) => ({ bytes, blocks });
const buckets = (length, filled, blocks) => range(length, (index) => (index === filled ? blocks : 0));

const stats = (allocated = 0, live = 0, peak = allocated) => ({
  allocations: Math.sign(allocated),
  deallocations: 0,
  reallocations: 0,
  allocated_bytes: allocated,
  freed_bytes: allocated - live,
  live_blocks: Math.sign(live),
  live_bytes: live,
  peak_bytes: peak,
});

const region = (path, parent, figures) => ({ name: path.split("/").at(-1), path, parent, entries: 1, stats: figures });
const pool = (name, figures, blocks = []) =>
  ({ name, stats: figures, faults: { double_frees: 0, unknown_frees: 0, reused_ids: 0 }, largest_blocks: blocks });
const frame = (name, file = "src/main.rs", line = 1) => ({ module: 0, offset: line, symbols: [{ function: name, file, line }] });

const site = (stack, { region, pool, exact = true, allocated, count = 1, live = 0, atPeak = 0 }) => ({
  stack,
  region,
  pool,
  exact,
  samples: count,
  allocated: amount(allocated, count),
  reallocated: amount(),
  live: amount(live),
  peak: amount(Math.max(live, atPeak)),
  peak_is_upper_bound: false,
  at_peak: amount(atPeak),
  old: amount(),
  sizes: buckets(10, 4, count),
  lifetimes: buckets(8, 2, count - Math.sign(live)),
  ages: buckets(8, 4, Math.sign(live)),
  history: [],
});

function series(kind, values) {
  const peak = Math.max(...values);
  return { kind, points: values.map((value) => (value == null ? null : [value, value, value])), overall: { peak, mean: peak, min: 0 } };
}

function timeline(points, allSeries, checkpoints = []) {
  return {
    interval_ns: SECOND,
    ticks: points,
    times_ns: range(points, (point) => point * SECOND),
    series: allSeries.map(([kind, value]) => series(kind, range(points, value))),
    checkpoints: checkpoints.map(([label, seconds]) => ({ label, time_ns: seconds * SECOND })),
    spans: [],
    phases: [],
    regions: [],
  };
}

/** Nothing recorded, and nothing known. */
export const empty = () => ({
  version: 1,
  program: "job",
  pid: 42,
  started_unix_ms: 1_700_000_000_000,
  duration_ns: 0,
  totals: stats(),
  live_bytes_at_start: 0,
  sampling: { stacks: "off", gap_bytes: 0, depth: 64 },
  thresholds: { short: { secs: 1, nanos: 0 }, long: { secs: 60, nanos: 0 }, leaked: { secs: 300, nanos: 0 } },
  regions: [],
  pools: [],
  pool_log: [],
  sites: [],
  frames: [],
  modules: [{ path: "/bin/job", build_id: "c0ffee" }],
  history: { window_ends_ns: [] },
  timeline: timeline(0, []),
  gpus: [],
  gpus_unknown: "the driver is not loaded",
  memory: {},
  overhead: { table_bytes: 0, heap_bytes: 0, tag_bytes: 0, polling_ns: 0, reporting_ns: 0 },
  bad_frees: 0,
  notes: [],
});

/** Round figures that tests can name. `job::decode` is sampled, and `job::buffer` is in two regions. */
export function server() {
  const cache = (point) => (point >= 40 && point < 60 ? 30 : 10) * MiB;
  const serve = (point) => cache(point) + 20 * MiB;
  const heap = (point) => serve(point) + 10 * MiB;
  return {
    ...empty(),
    duration_ns: 100 * SECOND,
    totals: stats(1000 * MiB, 40 * MiB, 60 * MiB),
    sampling: { stacks: "auto", gap_bytes: 512 * 1024, depth: 64 },
    regions: [
      region("serve", null, stats(900 * MiB, 30 * MiB, 50 * MiB)),
      region("serve/cache", 0, stats(300 * MiB, 10 * MiB, 30 * MiB)),
      region("load", null, stats(100 * MiB, 10 * MiB, 10 * MiB)),
    ],
    pools: [pool("cuda", stats(8 * GiB, 2 * GiB, 2 * GiB), [{ name: "weights", bytes: 2 * GiB, region: "load", age_ns: 99 * SECOND }])],
    frames: [
      ...["main", "serve", "load", "decode", "buffer", "upload"].map((name, index) => frame(`job::${name}`, "src/main.rs", index + 1)),
      frame("alloc::vec::Vec<T>::reserve", "/rustc/0/library/alloc/src/vec/mod.rs"),
      frame("alloc::raw_vec::finish_grow", "/rustc/0/library/alloc/src/raw_vec.rs"),
      frame("alloc::alloc::alloc", "/rustc/0/library/alloc/src/alloc.rs"),
    ],
    sites: [
      site([8, 7, 6, 3, 1, 0], { region: 0, exact: false, allocated: 600 * MiB, count: 100, live: 20 * MiB, atPeak: 20 * MiB }),
      site([4, 1, 0], { region: 1, allocated: 300 * MiB, count: 700, live: 10 * MiB, atPeak: 30 * MiB }),
      site([4, 2, 0], { region: 2, allocated: 100 * MiB, count: 200, live: 10 * MiB, atPeak: 10 * MiB }),
      site([5, 2, 0], { region: 2, pool: 0, allocated: 8 * GiB, count: 4, live: 2 * GiB, atPeak: 2 * GiB }),
    ],
    timeline: timeline(101, [
      ["heap", heap],
      ["rss", (point) => heap(point) + 20 * MiB],
      [{ region: 0 }, serve],
      [{ region: 1 }, cache],
      [{ region: 2 }, () => 10 * MiB],
      [{ pool: 0 }, () => 2 * GiB],
      [{ gpu_used: 0 }, (point) => (point < 3 ? null : 10 * GiB)],
      [{ gpu_process: 0 }, (point) => (point < 3 ? null : 4 * GiB)],
      [{ gpu_used: 1 }, () => GiB],
    ], [["warm", 20], ["burst", 40]]),
    gpus: [
      { uuid: "GPU-0a", name: "Model A", reading: { used_bytes: 10 * GiB, total_bytes: 16 * GiB, process_bytes: 4 * GiB } },
      { uuid: "GPU-1b", name: "Model B", reading: { used_bytes: GiB, total_bytes: 80 * GiB, process_unknown: "the driver lists no processes" } },
      { uuid: "GPU-2c", reading: { device_unknown: "the GPU was lost", process_unknown: "the GPU was lost" } },
    ],
    gpus_unknown: null,
    memory: {
      rss_bytes: 60 * MiB,
      file_bytes: 5 * MiB,
      peak_rss_bytes: 80 * MiB,
      cgroup_limit_bytes: 100 * MiB,
      machine_bytes: 16 * GiB,
      allocator_unknown: "it has no statistics",
    },
  };
}

export const MARKUP = `</script><!--<script><img src=x onerror="window.ran=1">'"&amp;{{script}};`;

/** `server`, with `text` after every name. */
export function withNames(text) {
  const named = ["program", "name", "path", "function", "file", "label", "uuid", "region", "allocator_unknown", "process_unknown", "device_unknown"];
  const profile = { ...server(), label: "run", notes: [text] };
  profile.pools[0].faults.double_frees = 1;
  return JSON.parse(JSON.stringify(profile), (key, value) => (named.includes(key) && typeof value === "string" ? value + text : value));
}

/** `server`, with every size and time set to `value`. */
export function withFigures(value) {
  const isFigure = /bytes|blocks|_ns|_ms|allocations/;
  return JSON.parse(JSON.stringify(server()), (key, old) => {
    if (key === "points") return old.map(() => [value, value, value]);
    if (key === "times_ns") return old.map(() => value);
    return isFigure.test(key) && typeof old === "number" ? value : old;
  });
}

/** 100,000 sites with deep stacks, and 1,024 points of 256 regions. */
export function huge() {
  let seed = 1;
  const random = (below) => (seed = (seed * 48271) % 2147483647) % below;
  const frames = range(20_000, (index) => frame(`big::module_${index % 97}::Type<Vec<String>>::function_${index}`, `src/module_${index % 97}.rs`, index));
  const sites = range(100_000, (index) => {
    const count = 1 + random(1000);
    const allocated = count * Math.ceil(1e6 / (index + 1)) + 4096;
    const stack = range(30, (depth) => (depth < 24 ? random(frames.length) : (30 - depth) * 4 + random(4)));
    return site(stack, { region: index % 256, allocated, count, live: allocated >> 4, atPeak: allocated >> 3 });
  });
  const total = (figure, some = sites) => some.reduce((bytes, one) => bytes + one[figure].bytes, 0);
  const totalStats = (some) => stats(total("allocated", some), total("live", some), total("at_peak", some));
  const level = (id) => (point) => Math.round(GiB * (2 + Math.sin(point / 50 + id)));
  const heap = (point) => range(256, level).reduce((bytes, one) => bytes + one(point), 0);
  return {
    ...empty(),
    duration_ns: 1024 * SECOND,
    totals: totalStats(sites),
    sampling: { stacks: "every", gap_bytes: 0, depth: 64 },
    regions: range(256, (id) => region(`tenant ${id}`, null, totalStats(sites.filter((one) => one.region === id)))),
    frames,
    sites,
    timeline: timeline(1024, [["heap", heap], ["rss", heap], ...range(256, (id) => [{ region: id }, level(id)])], range(1024, (step) => [`step ${step}`, step])),
  };
}

/** More regions than the page lists, each with one site. */
export function manyRegions() {
  const regions = range(5000, (id) => region(`request ${id}`, null, stats((id + 1) * 1024)));
  const sites = regions.map((one, id) => site([0], { region: id, allocated: one.stats.allocated_bytes }));
  return { ...server(), timeline: timeline(1, [["heap", () => 1]]), regions, sites };
}
