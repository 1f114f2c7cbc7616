// The table of sites, with a row for each line of code: a hotspot.

const addLists = (lists) => lists[0].map((_, index) => sum(lists, (list) => list[index]));

/** The figures of the part of a hotspot that is in one region. A pattern cannot be summed. */
function addFigures(parts) {
  if (parts.length === 1) return parts[0];
  const amount = (name) => [name, { bytes: sum(parts, (part) => part[name].bytes), blocks: sum(parts, (part) => part[name].blocks) }];
  const buckets = (name) => [name, addLists(parts.map((part) => part[name]))];
  return {
    ...Object.fromEntries(["allocated", "reallocated", "live", "peak", "at_peak", "old"].map(amount)),
    ...Object.fromEntries(["sizes", "lifetimes", "ages"].map(buckets)),
    exact: parts.every((part) => part.exact),
    samples: sum(parts, (part) => part.samples),
    peak_is_upper_bound: true,
  };
}

/** The hotspots in a region, and a row for what they leave over on the heap and in each pool. */
function siteRows(region) {
  const sites = sitesIn(region);
  const listed = Map.groupBy(sites.filter((site) => !site.folded), (site) => site.hotspot);
  const rows = [...listed].map(([id, sites]) => {
    const hotspot = profile.hotspots[id];
    const isWhole = !region || hotspot.region != null;
    const figures = isWhole ? hotspot.figures : addFigures(sites.map((site) => site.figures));
    const places = new Set(sites.map((site) => site.region));
    const siteCount = isWhole ? hotspot.site_count : sites.length;
    const isInOnePlace = hotspot.region != null || (places.size === 1 && siteCount === sites.length);
    return {
      name: originName(hotspot.origin),
      place: originPlace(hotspot.origin),
      head: hotspot.origin.head,
      region: isInOnePlace || regions.size === 0 ? regions.get(sites[0].region)?.path : "several",
      pool: sites[0].pool,
      exact: figures.exact,
      weights: [figures.allocated.bytes, figures.live.bytes, figures.at_peak.bytes, figures.allocated.blocks],
      sites: sites.sort((a, b) => b.weights[ALLOCATED] - a.weights[ALLOCATED]),
      siteCount,
      figures,
    };
  });
  for (const [pool, all] of Map.groupBy(sites, (site) => site.pool)) {
    const shown = rows.filter((row) => row.pool === pool);
    const folded = sum(all, (site) => site.folded ?? 1) - sum(shown, (row) => row.siteCount);
    if (folded === 0) continue;
    rows.push({
      name: counted(folded, "smaller site"),
      place: "folded together, to keep the page small",
      pool,
      exact: all.every((site) => site.exact || !site.folded),
      weights: addLists(all.map((site) => site.weights)).map((total, index) => total - sum(shown, (row) => row.weights[index])),
    });
  }
  return rows;
}

/** Draws the table, and returns a function that opens a site's row. */
function showSites() {
  const search = byId("site-search");
  let rows = [];
  let most = [];
  let wanted;

  const weightColumn = (title, weight, show, help) => ({
    title,
    help,
    key: (row) => row.figures && row.weights[weight],
    cell: (row) => withMeter(estimate(show(row.weights[weight]), row.exact), row.weights[weight], most[weight]),
  });
  const allocated = weightColumn("Allocated", ALLOCATED, size);
  const columns = [
    {
      title: "Function",
      text: true,
      key: (row) => row.name.toLowerCase(),
      cell: (row) => [
        el("div.clip", { title: row.name },
          row.pool !== undefined && [el("span.tag.accent", null, `pool ${profile.pools[row.pool].name}`), " "],
          el(row.figures ? "code" : "span", null, row.name)),
        el("div.place.clip", { title: row.head?.file }, row.place),
      ],
    },
    regions.size > 0 && { title: "Region", text: true, key: (row) => row.region, cell: (row) => el("span.muted", { title: row.region }, row.region) },
    { title: "Pattern", text: true, key: (row) => row.figures?.pattern, cell: (row) => patternTag(row.figures?.pattern) },
    allocated,
    weightColumn("Count", COUNT, count, "Allocations and reallocations"),
    weightColumn("Live", LIVE, size, "Held at the end"),
    weightColumn("At the peak", AT_PEAK, size, "Held when the whole heap was at its peak"),
    {
      title: "Own peak",
      help: "The most that it held at once. ≤ or ≲ marks a sum of peaks that need not have coincided",
      key: (row) => row.figures?.peak.bytes,
      cell: (row) => row.figures && withMeter(peakText(row.figures)),
    },
  ];
  const table = createTable(byId("site-table"), {
    columns: columns.filter(Boolean),
    sortedBy: allocated,
    noun: "row",
    isPinned: (row) => !row.figures,
    details: (row) => row.figures
      ? [el("div", null, stackPager(row.sites, row.siteCount, row.head, wanted)), el("div", null, figureFacts(row.figures), histograms(row.figures))]
      : el("p.muted", null, "The page leaves out these sites' stacks. The .json and .pb.gz formats have them all."),
  });

  function applySearch() {
    const query = search.value.trim().toLowerCase();
    const has = (text) => text?.toLowerCase().includes(query);
    const matching = new Set(query ? symbols.filter(({ name, file }) => has(name) || has(file)) : []);
    const matches = (row) => has(row.name) || row.sites?.some((site) => stackOf(site).some((symbol) => matching.has(symbol)));
    table.setRows(rows.filter(matches), rows.length ? "No stack has a function or file that matches." : whyNoSites());
  }

  search.oninput = applySearch;
  filter.follow(() => {
    rows = siteRows(filter.region);
    most = [ALLOCATED, LIVE, AT_PEAK, COUNT].map((weight) => rows.reduce((top, row) => Math.max(top, row.weights[weight]), 0));
    applySearch();
  });

  const folded = sum(profile.sites, (site) => site.folded ?? 0);
  const total = sum(profile.sites, (site) => site.folded ?? 1);
  const older = profile.live_bytes_at_start;
  fill(byId("site-note"),
    folded > 0 && `The smallest ${count(folded)} of ${counted(total, "stack")} are folded into “smaller sites” to keep the page small. The totals include them. `,
    older > 0 && total > 0 && `The ${size(older)} that was live before the profile began has no site. `,
    rows.some((row) => row.figures && !row.head && stackOf(row.sites[0]).length > 0) && [
      "To name the addresses, save the profile as .json and run ",
      el("code", null, "heapline convert profile.json profile.html --binary FILE"),
      " with the unstripped build.",
    ]);

  return (site) => {
    search.value = "";
    filter.set(undefined);
    wanted = site;
    table.reveal(rows.find((row) => row.sites?.includes(site)));
  };
}
