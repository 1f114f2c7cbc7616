// What an open row shows: stacks, and the histograms of sizes and lifetimes.

const PATTERN_NAMES = { short_lived: "short-lived", long_lived: "long-lived" };

function patternTag(pattern) {
  return pattern && el(pattern === "leaked" ? "span.tag.alert" : "span.tag", null, PATTERN_NAMES[pattern] ?? pattern);
}

/** Shows the buckets from the first that has a block to the last. */
function histogram(title, color, labels, counts, exact) {
  const [first, last] = [counts.findIndex(Boolean), counts.findLastIndex(Boolean)];
  if (first < 0) return null;
  const most = Math.max(...counts);
  return el("figure", null,
    el("figcaption", null, title),
    el("div.histogram", { style: `--color: var(${color})` }, counts.slice(first, last + 1).map((blocks, index) => labels[first + index] && [
      el("span.muted", null, labels[first + index]),
      el("div.fill", { style: `width: ${blocks && Math.max(1, (100 * blocks) / most)}%` }),
      el("span.count", null, estimate(count(blocks), exact)),
    ])));
}

function histograms({ sizes, lifetimes, ages, exact }) {
  const { size_edges: sizeEdges, lifetime_edges_ns: timeEdges } = profile;
  const sizeLabels = [...sizeEdges.map((edge) => `≤ ${roundSize(edge)}`), `> ${roundSize(sizeEdges.at(-1))}`];
  // A threshold that equals a fixed edge leaves a bucket with no width.
  const timeLabels = [
    ...timeEdges.map((edge, index) => edge !== timeEdges[index - 1] && `< ${duration(edge)}`),
    `≥ ${duration(timeEdges.at(-1))}`,
  ];
  return [
    histogram("Sizes", "--series-0", sizeLabels, sizes, exact),
    histogram("Lifetimes of freed blocks", "--series-1", timeLabels, lifetimes, exact),
    histogram("Ages of live blocks", "--series-2", timeLabels, ages, exact),
  ];
}

function peakText({ peak, peak_is_upper_bound: isBound, exact }) {
  return isBound ? `${exact ? "≤" : "≲"}\u202f${size(peak.bytes)}` : estimate(size(peak.bytes), exact);
}

function figureFacts(figures) {
  const { exact, allocated, reallocated, live, old } = figures;
  const amount = ({ bytes, blocks }) => estimate(`${size(bytes)} in ${counted(blocks, "block")}`, exact);
  return factList([
    allocated.blocks > 0 && ["Mean size", estimate(size(allocated.bytes / allocated.blocks), exact)],
    profile.duration_ns > 0 && ["Rate", estimate(`${rate(allocated.blocks, profile.duration_ns)} a second`, exact)],
    reallocated.blocks > 0 && ["Reallocations", estimate(`${count(reallocated.blocks)}, which copied ${size(reallocated.bytes)}`, exact)],
    live.blocks > 0 && ["Live", amount(live)],
    old.blocks > 0 && ["Past the leak threshold", amount(old)],
    figures.oldest_ns != null && ["Oldest live block", duration(figures.oldest_ns)],
    !exact && ["Estimated from", counted(figures.samples, "sample")],
  ]);
}

/** A stack, innermost first, with each long run of the standard library's frames behind a button. */
function stackList(stack, head) {
  const headAt = stack.findIndex(({ name, line }) => name === head?.function && line === head.line);
  const item = (symbol, index) => el(`li.${symbol.code}${index === headAt ? ".head" : ""}`, null,
    el("code", null, symbol.name), " ", el("span.place", { title: symbol.file }, shortPlace(symbol)));

  const runs = [];
  stack.forEach((symbol, index) => {
    const isQuiet = symbol.code === "runtime" && index !== headAt;
    if (runs.at(-1)?.isQuiet !== isQuiet) runs.push({ isQuiet, items: [] });
    runs.at(-1).items.push(item(symbol, index));
  });
  return el("ol.stack", { tabindex: 0, "aria-label": "Stack, innermost first" }, runs.map(({ isQuiet, items }) => {
    if (!isQuiet || items.length < 2) return items;
    const closed = el("li", null, el("button.link", {
      onclick() {
        closed.parentElement.focus({ preventScroll: true });
        closed.replaceWith(...items);
      },
    }, `${items.length} standard library frames`));
    return closed;
  }));
}

/** The stacks that reach one line of code, one at a time. `total` includes those that were folded. */
function stackPager(sites, total, head, first) {
  let index = Math.max(sites.indexOf(first), 0);
  const [title, about, list] = [el("h3"), el("span.muted.clip"), el("div")];
  function turn(by) {
    index = (index + by + sites.length) % sites.length;
    const { weights, exact, region } = sites[index];
    fill(title, total > 1 ? `Stack ${count(index + 1)} of ${count(total)}` : "Stack");
    fill(about, [
      total > 1 && `${estimate(size(weights[ALLOCATED]), exact)} allocated, ${estimate(size(weights[LIVE]), exact)} live`,
      regions.has(region) && `in ${regions.get(region).path}`,
    ].filter(Boolean).join(" · "));
    const stack = stackOf(sites[index]);
    fill(list, stack.length ? stackList(stack, head) : el("p.muted", null, "These allocations came after a limit was reached, and have no stack."));
  }
  turn(0);
  return el("div", null,
    el("div.pager", null, title, about, sites.length > 1 && el("div.segments", null,
      el("button", { "aria-label": "Previous stack", onclick: () => turn(-1) }, "←"),
      el("button", { "aria-label": "Next stack", onclick: () => turn(1) }, "→"))),
    list,
    sites.length < total && el("p.footnote", null, `The page holds the largest ${count(sites.length)}. The row's figures include them all.`));
}
