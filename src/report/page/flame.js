// The flame graph, with callers above their callees.

const FLAME_METRICS = [
  { label: "Allocated", weight: ALLOCATED, show: size, none: "Nothing was allocated here." },
  { label: "Live", weight: LIVE, show: size, none: "Nothing here is still live." },
  { label: "At the peak", weight: AT_PEAK, show: size, none: "Nothing here was live at the heap's peak." },
  { label: "Count", weight: COUNT, show: (blocks) => counted(blocks, "allocation"), none: "Nothing was allocated here." },
];
const CODE_NAMES = { program: "Program", dependency: "Dependencies", runtime: "Standard library", unnamed: "No name" };
/** Cells are drawn widest first, up to this many. Zooming in shows the rest. */
const MOST_CELLS = 2000;
const NARROWEST_CELL_PX = 2;
const LETTER_PX = 7;

/**
 * The program's own frames, and those of the dependency that allocated for it. The frames of a
 * thread pool or an executor around the program would split one function into dozens of towers.
 */
function tellingFrames(stack) {
  const head = stack.findIndex(({ code }) => code === "program");
  const telling = stack.filter(({ code }, index) => (head < 0 || index < head ? code !== "runtime" : code === "program"));
  return telling.length ? telling : stack;
}

function flameTree(sites, metric, everyFrame) {
  const newNode = (name, code, parent) =>
    ({ name, code, parent, depth: parent ? parent.depth + 1 : 0, value: 0, exact: true, children: null });
  const root = newNode(filter.region?.path ?? "all", "runtime", null);
  for (const site of sites) {
    const value = site.weights[metric.weight];
    if (value === 0) continue;
    let stack = everyFrame ? stackOf(site) : tellingFrames(stackOf(site));
    if (stack.length === 0) stack = [{ name: site.folded ? "smaller sites, folded" : "other stacks", code: "folded" }];

    let node = root;
    for (let index = stack.length; ; ) {
      node.value += value;
      node.exact &&= site.exact;
      if (--index < 0) break;
      const { name, code } = stack[index];
      node.children ??= new Map();
      if (!node.children.has(name)) node.children.set(name, newNode(name, code, node));
      node = node.children.get(name);
    }
  }
  return root;
}

/** The widest first, and what was folded last. */
function childrenOf(node) {
  const order = (a, b) => (a.code === "folded") - (b.code === "folded") || b.value - a.value;
  return (node.sorted ??= [...(node.children?.values() ?? [])].sort(order));
}

/** The cells to draw when `top` fills the width, with `left` and `width` as fractions of it. */
function flameCells(top, narrowest) {
  const cells = [{ node: top, left: 0, width: 1 }];
  for (const cell of cells) {
    let { left } = cell;
    for (const node of childrenOf(cell.node)) {
      const width = node.value / top.value;
      if (width >= narrowest) cells.push({ node, left, width });
      left += width;
    }
  }
  // The sort is stable, so a caller stays ahead of a callee as wide as itself.
  const widest = cells.sort((a, b) => b.width - a.width).slice(0, MOST_CELLS);
  for (let node = top.parent; node; node = node.parent) widest.push({ node, left: 0, width: 1, above: true });
  return widest;
}

/** The fullest form of the name that fits. */
function cellLabel({ name, parent }, widthPx) {
  const room = (widthPx - 8) / LETTER_PX;
  if (room < 3) return null;
  const forms = parent ? [name, shortName(name), shortName(name).replace(/^[a-z_]\w*::(?=\w)/, "")] : [name];
  return forms.find((form) => form.length <= room) ?? forms.at(-1);
}

/** What lies under the functions that match, counting each byte once. */
function matchedValue(root, matches) {
  let value = 0;
  const pending = [...childrenOf(root)];
  for (let node; (node = pending.pop()); ) {
    if (matches(node)) value += node.value;
    else for (const child of node.children?.values() ?? []) pending.push(child);
  }
  return value;
}

function showFlameGraph() {
  const view = byId("flame-view");
  const [search, memory, everyFrame] = ["search", "memory", "every-frame"].map((name) => byId(`flame-${name}`));
  let metric = FLAME_METRICS[0];
  let root, top, selected;
  let elements = new Map();

  const figure = (node) => `${estimate(metric.show(node.value), node.exact)} · ${percent(node.value, root.value)}`;

  function describe(node) {
    fill(byId("flame-status"), node.value > 0 && [el("code.clip", null, node.name), el("span.muted", null, figure(node))]);
  }

  function select(node, scroll = true) {
    if (!elements.has(node)) return;
    elements.get(selected)?.removeAttribute("aria-selected");
    selected = node;
    const element = elements.get(node);
    element.setAttribute("aria-selected", "true");
    view.setAttribute("aria-activedescendant", element.id);
    if (scroll) element.scrollIntoView({ block: "nearest" });
    describe(node);
  }

  function zoom(node) {
    top = selected = node;
    draw();
    // Deep in a stack, the callers would otherwise fill the view.
    view.scrollTop = elements.get(node.parent?.parent?.parent)?.offsetTop ?? 0;
  }

  function cellElement({ node, left, width, above }, index, widthPx, matches) {
    // A name keeps its shade wherever it appears.
    const shade = [...node.name.slice(-24)].reduce((hash, letter) => (hash * 31 + letter.codePointAt(0)) % 997, 0) % 22;
    const cell = el(`div.cell.${node.code}`, {
      id: `cell-${index}`,
      role: "treeitem",
      "aria-level": node.depth + 1,
      title: `${node.name}\n${figure(node)}`,
      style: `left: ${100 * left}%; width: ${100 * width}%; top: calc(${node.depth} * var(--row)); --strength: ${30 + shade}%`,
      onclick: () => zoom(node),
      onmouseenter: () => describe(node),
    }, cellLabel(node, width * widthPx));
    cell.classList.toggle("above", Boolean(above));
    cell.classList.toggle("match", matches(node));
    elements.set(node, cell);
    return cell;
  }

  function draw() {
    const query = search.value.trim().toLowerCase();
    const matches = (node) => query !== "" && node !== root && node.name.toLowerCase().includes(query);
    const matched = query ? matchedValue(root, matches) : 0;
    byId("flame-matches").textContent =
      query && (matched ? `Matches: ${figure({ value: matched, exact: root.exact })}` : "No match in these frames");
    view.classList.toggle("searching", query !== "");
    elements = new Map();
    describe(top);
    if (root.value === 0) {
      view.removeAttribute("aria-activedescendant");
      fill(view, el("p.empty", null, sitesIn(filter.region).length ? metric.none : whyNoSites()));
      return;
    }
    const widthPx = view.clientWidth;
    const cells = flameCells(top, NARROWEST_CELL_PX / widthPx);
    const rows = Math.max(...cells.map(({ node }) => node.depth)) + 1;
    fill(view, el("div.cells", { style: `height: calc(${rows} * var(--row))` },
      cells.map((cell, index) => cellElement(cell, index, widthPx, matches))));
    fill(byId("flame-key"), Object.entries(CODE_NAMES)
      .filter(([code]) => cells.some(({ node }) => node.parent && node.code === code))
      .map(([code, name]) => el(`div.entry.${code}`, null, el("span.swatch"), name)));
    select(elements.has(selected) ? selected : top, false);
  }

  /** Keeps the zoom as far as the same calls are in the new tree. */
  function rebuild() {
    const path = [];
    for (let node = top; node?.parent; node = node.parent) path.unshift(node.name);
    const pool = memory.value === "heap" ? undefined : Number(memory.value);
    root = flameTree(sitesIn(filter.region).filter((site) => site.pool === pool), metric, everyFrame.checked);
    // Sampling may have skipped a whole site, which then cannot say so itself.
    root.exact &&= pool !== undefined || profile.sampling.gap_bytes === 0;
    let node = root;
    while (node.children?.has(path[0])) node = node.children.get(path.shift());
    zoom(node);
  }

  const metricButtons = FLAME_METRICS.map((choice) => el("button", {
    "aria-pressed": String(choice === metric),
    onclick(event) {
      metric = choice;
      for (const button of metricButtons) button.setAttribute("aria-pressed", button === event.currentTarget);
      rebuild();
    },
  }, choice.label));
  fill(byId("flame-metric"), metricButtons);

  const poolsWithSites = [...new Set(profile.sites.map((site) => site.pool))].filter((pool) => pool !== undefined);
  fill(memory, el("option", { value: "heap" }, "Heap"),
    poolsWithSites.map((id) => el("option", { value: id }, `Pool: ${profile.pools[id].name}`)));
  memory.hidden = poolsWithSites.length === 0;

  const sibling = (offset) => () => {
    const siblings = selected.parent ? childrenOf(selected.parent) : [];
    select(siblings[siblings.indexOf(selected) + offset]);
  };
  onKeys(view, {
    ArrowUp: () => select(selected.parent),
    ArrowDown: () => select(childrenOf(selected).find((child) => elements.has(child))),
    ArrowLeft: sibling(-1),
    ArrowRight: sibling(1),
    Enter: () => zoom(selected),
    Escape: () => zoom(root),
  });
  view.onmouseleave = () => describe(selected);
  search.oninput = draw;
  memory.onchange = everyFrame.onchange = rebuild;
  onWidthChange(view, draw);
  filter.follow(rebuild);
}
