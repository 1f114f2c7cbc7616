// What each lane of the timeline shows.
//
// A lane has `areas`, which are stacked, and `lines`. Each has a name, a colour and a value per
// point. It may have a `peak` to mark, a `limit`, and `unknown`: why something is missing.

/** As a share of the tallest. A thinner one would be a colour that cannot be seen. */
const THINNEST_AREA = 0.01;

function timelineLanes() {
  return [heapLane(), rssLane(), poolLane(), ...profile.gpus.map(gpuLane), rateLane()].filter(Boolean);
}

/** `whole` less all of `parts`. They are read one after another, so it can dip a little below 0. */
function remainder(whole, parts) {
  return whole.map((value, point) =>
    value == null ? null : Math.max(0, value - sum(parts, (part) => part[point] ?? 0)));
}

function added(parts) {
  return profile.timeline.times_ns.map((_, point) => sum(parts, (part) => part[point] ?? 0));
}

/** Colours the tallest areas and adds the others into one. The steadiest go lowest, so that they stay level. */
function tallestAreas(areas, noun) {
  const ranked = areas
    .map((area) => ({ ...area, top: Math.max(...area.values) }))
    .filter(({ top }) => top > 0)
    .sort((a, b) => b.top - a.top);
  const visible = ranked.filter(({ top }) => top >= ranked[0].top * THINNEST_AREA).length;
  const colored = Math.min(visible, SERIES_COLORS.length - 1);
  const rest = ranked.length > colored + 1 ? ranked.splice(colored) : [];
  const movement = ({ values, top }) => sum(values.map((value, point) => Math.abs(value - (values[point - 1] ?? 0)))) / top;
  const shown = ranked
    .sort((a, b) => movement(a) - movement(b))
    .map((area, index) => ({ ...area, color: SERIES_COLORS[index] }));
  if (rest.length) {
    shown.push({ name: counted(rest.length, `smaller ${noun}`), color: "--series-rest", values: added(rest.map(({ values }) => values)) });
  }
  return shown;
}

function peakOf({ highs }) {
  const bytes = Math.max(...highs);
  return { bytes, point: highs.indexOf(bytes) };
}

function heapLane() {
  const chosen = filter.region;
  const valuesOf = (region) => findSeries("region", region.id)?.values;
  const whole = chosen ? findSeries("region", chosen.id) : findSeries("heap");
  const lane = { title: "Heap", subtitle: chosen?.path ?? "by region", height: 260 };
  if (!whole) return { ...lane, unknown: "The timeline did not follow this." };

  // A region's series includes the regions inside it, and a stack must count each byte once.
  const followedInside = (region) => region.children.flatMap((child) => (valuesOf(child) ? [child] : followedInside(child)));
  const areas = (chosen ? withNested(chosen) : regionsInOrder).filter(valuesOf).map((region) => ({
    name: followedInside(region).length ? `${region.path} itself` : region.path,
    values: remainder(valuesOf(region), followedInside(region).map(valuesOf)),
  }));
  lane.areas = tallestAreas(areas, "region");
  if (chosen) return { ...lane, lines: [{ name: "Total", color: "--muted", values: whole.values }] };

  const allFollowed = regionsInOrder.every((region) => region.parent || valuesOf(region) || region.stats.peak_bytes === 0) && !profile.folded_regions;
  lane.areas.push({
    name: allFollowed ? "In no region" : "Other and no region",
    color: areas.length ? "--series-none" : SERIES_COLORS[0],
    values: remainder(whole.values, areas.map(({ values }) => values)),
  });
  return { ...lane, lines: [{ name: "High-water mark", color: "--muted", values: whole.highs, faint: true }], peak: peakOf(whole) };
}

function rssLane() {
  const rss = findSeries("rss");
  if (!rss) return { title: "RSS", unknown: "Unknown: the system gave no reading." };
  const heap = findSeries("heap");
  const isCgroup = profile.limit_bytes === profile.memory.cgroup_limit_bytes;
  return {
    title: "RSS",
    areas: [{ name: "Resident", color: "--series-5", values: rss.values, faint: true }],
    lines: heap && [{ name: "Live heap", color: "--muted", values: heap.values }],
    // The kernel's peak, at the top of the page, may have come between two readings.
    peak: { ...peakOf(rss), name: "highest reading" },
    limit: profile.limit_bytes && { name: isCgroup ? "cgroup limit" : "machine's RAM", bytes: profile.limit_bytes },
  };
}

function poolLane() {
  const areas = profile.pools
    .map((pool, id) => ({ name: pool.name, values: findSeries("pool", id)?.values }))
    .filter(({ values }) => values);
  return areas.length > 0 && { title: "Pools", areas: tallestAreas(areas, "pool").map((area) => ({ ...area, faint: true })) };
}

function gpuLane({ name, uuid, reading }, id) {
  const [used, own] = [findSeries("gpu_used", id), findSeries("gpu_process", id)];
  return {
    title: `GPU ${id}`,
    subtitle: name ?? uuid,
    areas: own && [{ name: "This process", color: "--series-6", values: own.values, faint: true }],
    lines: used && [{ name: "All processes", color: "--muted", values: used.values }],
    peak: (used ?? own) && { ...peakOf(used ?? own), name: "highest reading" },
    limit: reading.total_bytes && { name: "VRAM", bytes: reading.total_bytes },
    unknown: whyGpuUnknown(reading) ?? (used || own ? null : "Unknown: no reading arrived during the run."),
  };
}

function rateLane() {
  const rate = findSeries("allocated_bytes_per_second");
  return rate && {
    title: "Allocation rate",
    areas: [{ name: "Per second", color: "--series-4", values: rate.values, faint: true }],
    height: 76,
  };
}
