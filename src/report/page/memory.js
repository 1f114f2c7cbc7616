// Memory that is not the heap: the parts of RSS, the GPUs and the pools.

/** A bar divided into `[color, name, bytes]` parts, over a legend. */
function splitBar(parts, whole) {
  return [
    el("div.split", null, parts.map(([color, name, bytes]) =>
      bytes > 0 && el("div", { title: name, style: `--color: var(${color}); width: ${(100 * bytes) / whole}%` }))),
    el("div", null, parts.map(([color, name, bytes]) => legendEntry(color, name, size(bytes)))),
  ];
}

function memoryCard(title, figure, ...content) {
  return el("div.card", null, el("h3", null, el("span.clip", { title }, title), el("span", null, figure)), content);
}

const remark = (text) => el("p.muted", null, text);

function rssCard() {
  const { rss } = profile;
  if (!rss) return memoryCard("RSS at the end", UNKNOWN, remark("The system gave no reading."));
  const parts = [
    ["--series-0", "Live heap", rss.live_heap_bytes],
    ["--series-5", "The allocator's rounding, and C code's blocks", rss.rounding_bytes],
    ["--series-2", "Freed, and kept by the allocator", rss.kept_free_bytes],
    ["--series-1", "Code and mapped files", rss.file_bytes],
    ["--series-4", "heapline itself", rss.heapline_bytes],
    ["--series-none", "Stacks, statics and the rest", rss.other_bytes],
  ];
  return memoryCard("RSS at the end", size(rss.rss_bytes),
    splitBar(parts, rss.rss_bytes + rss.untouched_bytes),
    rss.untouched_bytes > 0 && remark(`Of these, ${size(rss.untouched_bytes)} is not resident: it was never written, or is swapped out.`),
    rss.fragmentation != null && remark(`${rss.allocator}: ${percent(rss.fragmentation, 1)} fragmentation${
      rss.arenas.length ? `, ${counted(rss.arenas.length, "arena")}` : ""}.`),
    rss.allocator == null && remark(`The allocator's parts are unknown: ${rss.allocator_unknown ?? "it gave no statistics"}`));
}

function gpuCard({ name, uuid, reading }, id) {
  const { used_bytes: used, total_bytes: total, process_bytes: own } = reading;
  const difference = (whole, part) => (whole == null || part == null ? null : Math.max(whole - part, 0));
  const parts = [
    ["--series-6", "This process", own],
    own == null ? ["--series-rest", "All processes", used] : ["--series-rest", "Other processes", difference(used, own)],
  ];
  const whyUnknown = whyGpuUnknown(reading);
  const [bar, legend] = splitBar(parts, total);
  return memoryCard(`GPU ${id}${name ? ` · ${name}` : ""}`,
    used == null || total == null ? UNKNOWN : `${percent(used, total)} of ${size(total)}`,
    total ? bar : null,
    legend,
    whyUnknown && remark(whyUnknown),
    remark(uuid));
}

function poolDetails({ largest_blocks: blocks }) {
  if (blocks.length === 0) return remark("No block is live.");
  return el("div", null, el("div", null, el("h3", null, "Largest live blocks"), blocks.map(({ name, bytes, region, age_ns }) =>
    legendEntry(null, [name ?? "unnamed", region && `in ${region}`, `${duration(age_ns)} old`].filter(Boolean).join(" · "), size(bytes)))));
}

function showMemory() {
  fill(byId("memory-cards"),
    rssCard(),
    profile.gpus.map(gpuCard),
    profile.gpus.length === 0 && profile.gpus_unknown && memoryCard("GPU memory", UNKNOWN, remark(profile.gpus_unknown)));

  byId("pool-table").hidden = profile.pools.length === 0;
  createTable(byId("pool-table"), {
    noun: "pool",
    details: poolDetails,
    columns: [
      { title: "Pool", text: true, key: (pool) => pool.name.toLowerCase(), cell: (pool) => el("div.clip", { title: pool.name }, pool.name) },
      { title: "Faults", key: (pool) => pool.faults, cell: (pool) => withMeter(count(pool.faults)) },
      ...statsColumns(profile.pools),
    ],
  }).setRows(profile.pools, "");
}
