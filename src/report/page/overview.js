// The top of the page and its foot: what ran, the headline figures, the findings and the notes.

const FIRST_FINDINGS = 3;

function samplingText() {
  const { stacks, gap_bytes: gap } = profile.sampling;
  if (stacks === "off") return "no stacks recorded";
  return gap === 0 ? "every stack recorded" : `stacks sampled, up to ${roundSize(gap)} apart (≈ marks an estimate)`;
}

function showHeader() {
  const { program, label, totals, memory, limit_bytes: limit } = profile;
  const name = program || "Profile";
  document.title = [name, label, "heapline"].filter(Boolean).join(" · ");
  fill(byId("title"), name, label && [" ", el("span", null, label)]);
  const started = new Date(profile.started_unix_ms).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  fill(byId("about"), [started, `ran ${duration(profile.duration_ns)}`, `process ${profile.pid}`, samplingText()].join(" · "));

  // The kernel updates its peak lazily, so a reading can be above it.
  const rss = findSeries("rss");
  const peakRss = rss ? Math.max(peakOf(rss).bytes, memory.peak_rss_bytes) : memory.peak_rss_bytes;
  const [pool] = profile.pools.toSorted((a, b) => b.stats.peak_bytes - a.stats.peak_bytes);
  const rssDetail = peakRss == null ? "the system gave no reading"
    : limit == null ? "limit unknown" : `${percent(peakRss, limit)} of the ${roundSize(limit)} limit`;
  const heap = findSeries("heap");
  const figures = [
    ["Peak heap", size(totals.peak_bytes), heap?.highs.length ? `at ${duration(profile.timeline.times_ns[peakOf(heap).point])}` : ""],
    ["Live at the end", size(totals.live_bytes), counted(totals.live_blocks, "block")],
    ["Allocated", size(totals.allocated_bytes), counted(callsOf(totals), "allocation")],
    ["Peak RSS", size(peakRss), rssDetail],
    pool && [profile.pools.length > 1 ? "Peak of the largest pool" : "Peak of the pool", size(pool.stats.peak_bytes), pool.name],
    profile.gpus.length > 0 && gpuFigure(),
  ];
  fill(byId("figures"), figures.filter(Boolean).map(([term, value, detail]) =>
    el("div", null, el("dt", null, term), el("dd.value", null, value), el("dd.detail.clip", { title: detail }, detail))));
}

function gpuFigure() {
  const readings = profile.gpus.map(({ reading }) => reading);
  const known = readings.filter((reading) => reading.process_bytes != null);
  const title = "This process's VRAM";
  if (known.length === 0) return [title, UNKNOWN, readings[0].process_unknown];
  const others = known.length < readings.length ? `, unknown on ${readings.length - known.length}` : "";
  return [title, size(sum(known, (reading) => reading.process_bytes)), `on ${counted(known.length, "GPU")}${others}`];
}

function showFindings(revealSite) {
  const container = byId("finding-list");
  const rows = profile.findings.map(({ title, origin, sentence, tone, site: id }) => {
    const site = id != null && profile.sites.find((site) => site.id === id);
    return el("div.finding", null,
      el(`span.tag.${tone}`, null, title),
      el("div", null,
        origin && el("p", null, el("code", null, originName(origin)), " ", el("span.place", { title: origin.head?.file }, originPlace(origin))),
        // Advice quotes code in backticks. Other sentences may hold names, which stay as they are.
        el("p", null, tone === "accent" ? sentence.split("`").map((part, index) => (index % 2 ? el("code", null, part) : part)) : sentence)),
      site ? el("button.link", { onclick: () => revealSite(site) }, "Show stack") : null);
  });
  if (rows.length === 0) {
    fill(container, el("p.empty", null, "Nothing stands out in this profile."));
    return;
  }
  const more = rows.length > FIRST_FINDINGS + 1 && el("button.link.more", {
    onclick() {
      fill(container, rows);
      rows[FIRST_FINDINGS].tabIndex = -1;
      rows[FIRST_FINDINGS].focus();
    },
  }, `Show all ${counted(rows.length, "finding")}`);
  fill(container, more ? rows.slice(0, FIRST_FINDINGS) : rows, more);
}

function showNotes() {
  const { table_bytes, heap_bytes, tag_bytes, recording_ns, polling_ns, reporting_ns } = profile.overhead;
  const times = [
    recording_ns != null && `${estimate(duration(recording_ns), false)} recording stacks`,
    `${duration(polling_ns)} on the timeline`,
    `${duration(reporting_ns)} on reports`,
  ];
  const notes = [
    ...profile.notes,
    "Sizes are the bytes that the program asked for. Counts of allocations include reallocations.",
    `heapline itself held ${size(table_bytes + heap_bytes + tag_bytes)}, which is in no heap figure, and spent ${times.filter(Boolean).join(", ")}.`,
  ];
  fill(byId("notes"), notes.map((note) => el("p", null, note)));
}
