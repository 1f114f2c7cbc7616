// The table of regions, and the menu that filters the page by one.

const INDENT_PX = 18;
const DEEPEST_INDENT = 8;

/** The columns that the counters of a region or a pool fill. */
function statsColumns(rows) {
  return [
    ["Allocated", (stats) => stats.allocated_bytes, size],
    ["Count", callsOf, count],
    ["Live", (stats) => stats.live_bytes, size],
    ["Peak", (stats) => stats.peak_bytes, size],
  ].map(([title, figure, show]) => {
    const key = (row) => figure(row.stats);
    const most = Math.max(...rows.map(key));
    return { title, key, cell: (row) => withMeter(show(key(row)), key(row), most) };
  });
}

function regionDetails(region) {
  const largest = siteRows(region)
    .filter((row) => row.pool === undefined)
    .sort((a, b) => b.weights[ALLOCATED] - a.weights[ALLOCATED])
    .slice(0, 6);
  function showOnly() {
    filter.set(region);
    byId("timeline").scrollIntoView();
    byId("lanes").focus({ preventScroll: true });
  }
  return [
    el("div", null,
      largest.length > 0
        ? el("div", null, el("h3", null, "Where it allocates most"), largest.map((row) => el("div.entry", null,
          el("code.clip", { title: row.name }, row.name),
          el("span.place.clip", null, row.place),
          el("span.value", null, estimate(size(row.weights[ALLOCATED]), row.exact)))))
        : el("p.muted", null, "No stack was recorded in this region."),
      el("button.link", { onclick: showOnly }, "Show only this region in the timeline, flame graph and sites")),
    el("div", null, region.figures && [figureFacts(region.figures), histograms(region.figures)]),
  ];
}

function showRegions() {
  createTable(byId("region-table"), {
    noun: "region",
    details: regionDetails,
    columns: [
      {
        title: "Region",
        text: true,
        key: (region) => region.path.toLowerCase(),
        indent: (region) => Math.min(region.depth, DEEPEST_INDENT) * INDENT_PX,
        cell: (region, isSorted) => el("div.clip", { title: region.path }, isSorted ? region.path : region.name),
      },
      { title: "Pattern", text: true, key: (region) => region.figures?.pattern, cell: (region) => patternTag(region.figures?.pattern) },
      { title: "Entered", key: (region) => region.entries, cell: (region) => withMeter(count(region.entries)) },
      ...statsColumns(regionsInOrder),
    ],
  }).setRows(regionsInOrder, ['The program has no regions. Mark one with ', el("code", null, 'let _region = heapline::profile_region!("name");')]);
  fill(byId("region-note"), profile.folded_regions > 0 &&
    `The ${counted(profile.folded_regions, "region")} with the lowest peaks are not listed. They count in the regions around them and in the totals.`);

  const menu = fill(byId("region-filter"),
    el("option", { value: "all" }, "All regions"),
    regionsInOrder.map(({ id, path }) => el("option", { value: id }, path)));
  menu.hidden = regions.size === 0;
  menu.onchange = () => filter.set(regions.get(Number(menu.value)));
  filter.follow(() => {
    menu.value = filter.region?.id ?? "all";
    menu.classList.toggle("active", Boolean(filter.region));
  });
}
