// The embedded profile, and the region filter that every section follows.

/** Spells out the characters that would hide, or reorder the text around them. */
function spellOut(value) {
  if (typeof value === "string") {
    return value.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (character) =>
      ({ "\n": "\\n", "\r": "\\r", "\t": "\\t" })[character] ?? `\\u{${character.charCodeAt(0).toString(16)}}`);
  }
  if (Array.isArray(value)) return value.map(spellOut);
  if (typeof value === "object") for (const key in value) value[key] = spellOut(value[key]);
  return value;
}

const profile = spellOut(JSON.parse(byId("data").textContent));

/** The places in a site's `weights`. */
const [ALLOCATED, LIVE, AT_PEAK, COUNT] = [0, 1, 2, 3];

const SERIES_COLORS = Array.from({ length: 8 }, (_, index) => `--series-${index}`);

const { texts, calls, frames } = profile.stacks;
const symbols = profile.stacks.symbols.map(([name, file, line, code]) =>
  ({ name: texts[name], file: texts[file], line, code }));

/** A site's symbols, innermost first. */
function stackOf(site) {
  const stack = [];
  for (let call = site.call; call != null; call = calls[call][0]) {
    for (const symbol of frames[calls[call][1]]) stack.push(symbols[symbol]);
  }
  return stack;
}

/** Why there are no sites to show. */
function whyNoSites() {
  if (profile.sampling.stacks === "off") return "Stacks were off, so there are no sites. Set HEAPLINE_STACKS=auto to record them.";
  return filter.region ? "No stack was recorded in this region." : "No stack was recorded.";
}

function whyGpuUnknown({ device_unknown: device, process_unknown: own }) {
  if (device != null && device === own) return `Unknown: ${device}`;
  const reasons = [device && `Device memory is unknown: ${device}`, own && `This process's share is unknown: ${own}`];
  return reasons.filter(Boolean).join(" · ") || null;
}

const regions = new Map(profile.regions.map((region) => [region.id, { ...region, children: [] }]));
for (const region of regions.values()) {
  region.parent = regions.get(region.parent);
  region.depth = region.parent ? region.parent.depth + 1 : 0;
  region.parent?.children.push(region);
}

/** Each region followed by those inside it. */
const regionsInOrder = [...regions.values()].filter((region) => !region.parent).flatMap(withNested);

function withNested(region) {
  return [region, ...region.children.flatMap(withNested)];
}

function sitesIn(region) {
  if (!region) return profile.sites;
  const ids = new Set(withNested(region).map(({ id }) => id));
  return profile.sites.filter((site) => ids.has(site.region));
}

const filter = {
  region: undefined,
  listeners: [],
  /** Calls `listener` now, and whenever the region changes. */
  follow(listener) {
    this.listeners.push(listener);
    listener();
  },
  set(region) {
    this.region = region;
    for (const listener of this.listeners) listener();
  },
};

// A region or a pool has no points from before it was made, when it held nothing.
for (const { kind, values } of profile.timeline.series) {
  if (kind.region != null || kind.pool != null) values.fill(0, 0, Math.max(values.findIndex((value) => value != null), 0));
}

/** The timeline's series of one kind: `findSeries("rss")`, `findSeries("pool", 0)`. */
function findSeries(name, id) {
  return profile.timeline.series.find(({ kind }) => (id === undefined ? kind === name : kind[name] === id));
}

/** Allocations and reallocations together, as sites count them. */
const callsOf = (stats) => stats.allocations + stats.reallocations;
