// The HTML report, used as a reader would use it. `.ci/browser` builds what it needs and runs it.

import assert from "node:assert/strict";
import { readFileSync, statSync } from "node:fs";
import { after, describe, test } from "node:test";
import { convert, launch, record, visit } from "./harness.js";
import * as profiles from "./profiles.js";

const browser = await launch();
after(() => browser.close());

/** Declares tests that each get a fresh tab on the page that `make` returns. */
function testsOf(make) {
  let path;
  return (name, use, options) => test(name, (t) => visit(browser, (path ??= make()), options, (page) => use(page, path, t)));
}

const tidy = (text) => text.replace(/\s+/g, " ").trim();
const texts = async (page, selector) => (await page.locator(selector).allInnerTexts()).map(tidy);
const text = async (page, selector) => tidy(await page.locator(selector).innerText());
const legend = (page, lane) => texts(page, `[data-lane="${lane}"] .entry`);
const cell = (page, name) => page.locator(`.cell[title^="${name}"]`);
const button = (page, section, name) => page.locator(section).getByRole("button", { name, exact: true });
const settle = (page) => page.evaluate(async () => {
  for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
});
const press = async (page, ...keys) => {
  for (const key of keys) await page.keyboard.press(key);
};
const size = (bytes) => {
  const power = Math.floor(Math.log2(bytes) / 10);
  return `${(bytes / 1024 ** power).toFixed(1)} ${"BKMG"[power]}iB`;
};

/** The share of the flame graph's width that a function takes, in percent. */
async function widthOf(page, name) {
  const [part, whole] = await Promise.all([cell(page, name).first(), page.locator(".cells")].map((one) => one.boundingBox()));
  return Math.round((100 * part.width) / whole.width);
}

/** Moves the mouse to a fraction of the way along a lane. */
async function pointAt(page, lane, fraction) {
  const plot = page.locator(`[data-lane="${lane}"] .u-over`);
  await plot.scrollIntoViewIfNeeded();
  const { x, y, width, height } = await plot.boundingBox();
  await page.mouse.move(x + fraction * width, y + height / 2, { steps: 2 });
  await settle(page);
}

/** The text that is drawn on canvases during `action`. */
async function drawnText(page, action) {
  await page.evaluate(() => {
    const canvas = CanvasRenderingContext2D.prototype;
    const { fillText } = canvas;
    window.drawn = [];
    canvas.fillText = function (...args) {
      window.drawn.push(args[0]);
      fillText.apply(this, args);
    };
  });
  await action();
  await settle(page);
  return page.evaluate(() => window.drawn);
}

const assertFits = async (page) =>
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth - innerWidth), 0, "the page scrolls sideways");

async function assertNoStrayValues(page) {
  assert.doesNotMatch(await page.locator("body").innerText(), /\b(NaN|undefined|null|Infinity|false)\b|\[object/);
}

describe("a server with GPUs", () => {
  const it = testsOf(() => convert("server", profiles.server()));

  it("leads with its figures, then the findings", async (page) => {
    assert.deepEqual(await texts(page, "#figures .value"), ["60.0 MiB", "40.0 MiB", "1000.0 MiB", "80.0 MiB", "2.0 GiB", "4.0 GiB"]);
    assert.deepEqual((await texts(page, "h2")).slice(0, 3), ["Findings", "Timeline", "Flame graph"]);
    await assertNoStrayValues(page);
  });

  it("shows every lane's values under the mouse, and counts a nested region once", async (page) => {
    await pointAt(page, "RSS", 0.5);
    assert.equal(await text(page, "#timeline-moment"), "Values at 0:50.0 · burst");
    assert.deepEqual(await legend(page, "Heap"),
      ["High-water mark 60.0 MiB", "In no region 0 B", "serve/cache 30.0 MiB", "load 10.0 MiB", "serve itself 20.0 MiB"]);
    assert.deepEqual(await legend(page, "RSS"), ["Live heap 60.0 MiB", "Resident 80.0 MiB"]);
    assert.deepEqual(await legend(page, "Pools"), ["cuda 2.0 GiB"]);
    assert.deepEqual(await legend(page, "GPU 0"), ["All processes 10.0 GiB", "This process 4.0 GiB"]);
  });

  it("marks checkpoints, peaks and limits", async (page) => {
    const drawn = await drawnText(page, () => page.click("#theme"));
    for (const mark of ["warm", "burst", "peak 60.0 MiB", "cgroup limit 100 MiB", "VRAM 16 GiB", "↑ VRAM 80 GiB"]) {
      assert.ok(drawn.includes(mark), `${mark} is not among ${drawn}`);
    }
  });

  it("zooms all lanes to a drag, and back", async (page) => {
    await pointAt(page, "Heap", 0.2);
    await page.mouse.down();
    await pointAt(page, "Heap", 0.4);
    await page.mouse.up();
    await pointAt(page, "GPU 0", 0.5);
    assert.equal(await text(page, "#timeline-moment"), "Values at 0:30.0 · warm");
    await page.click("#zoom-reset");
    await pointAt(page, "GPU 0", 0.7);
    assert.equal(await text(page, "#timeline-moment"), "Values at 1:10.0 · burst");
  });

  it("reads and zooms the timeline by keyboard", async (page) => {
    await page.focus("#lanes");
    await press(page, "Home", "Shift+ArrowRight", "Shift+ArrowRight", "ArrowRight", "+");
    await settle(page);
    assert.equal(await text(page, "#timeline-moment"), "Values at 0:21.0 · warm");
    assert.ok(await page.isEnabled("#zoom-reset"));
    await press(page, "Escape");
    assert.ok(await page.isDisabled("#zoom-reset"));
  });

  it("calls what was not measured unknown, and says why", async (page) => {
    await pointAt(page, "Heap", 0.01);
    assert.deepEqual(await legend(page, "GPU 0"), ["All processes unknown", "This process unknown"]);
    assert.match(await text(page, '[data-lane="GPU 1"]'), /share is unknown: the driver lists no processes/);
    assert.match(await text(page, '[data-lane="GPU 2"]'), /Unknown: the GPU was lost/);
    assert.match(await text(page, "#memory-cards"), /kept by the allocator unknown.*unknown: it has no statistics/);
  });

  it("sizes the flame graph by each metric", async (page) => {
    for (const [metric, width] of [["Live", 50], ["At the peak", 33], ["Count", 10], ["Allocated", 60]]) {
      await button(page, "#flame", metric).click();
      assert.equal(await widthOf(page, "job::decode"), width, metric);
    }
  });

  it("keeps pools and the standard library out of the flame graph until asked", async (page) => {
    assert.equal(await cell(page, "job::upload").or(cell(page, "alloc::")).count(), 0);
    await page.check("#flame-every-frame");
    assert.equal(await cell(page, "alloc::").count(), 3);
    await page.selectOption("#flame-memory", { label: "Pool: cuda" });
    assert.equal(await widthOf(page, "job::upload"), 100);
  });

  it("zooms the flame graph by mouse and by keyboard", async (page) => {
    await cell(page, "job::serve").click();
    assert.equal(await widthOf(page, "job::decode"), 67);
    assert.equal(await cell(page, "job::load").count(), 0);
    await press(page, "Escape", "ArrowDown", "ArrowDown", "ArrowRight", "Enter");
    assert.equal(await widthOf(page, "job::load"), 100);
    assert.equal(await text(page, "#flame-status"), "job::load 100.0 MiB · 10%");
  });

  it("searches the flame graph, and counts nested matches once", async (page) => {
    await page.fill("#flame-search", " BUFFER");
    assert.equal(await page.locator(".cell.match").count(), 2);
    assert.match(await text(page, "#flame-matches"), /400.0 MiB · 40%/);
    await page.fill("#flame-search", "job::");
    assert.match(await text(page, "#flame-matches"), /100%/);
    await page.fill("#flame-search", "[(*");
    assert.equal(await text(page, "#flame-matches"), "No match in these frames");
  });

  it("filters the timeline, the flame graph and the sites by region", async (page) => {
    await page.selectOption("#region-filter", { label: "serve" });
    assert.deepEqual(await legend(page, "Heap"), ["Total 30.0 MiB", "serve/cache 10.0 MiB", "serve itself 20.0 MiB"]);
    assert.equal(await widthOf(page, "job::buffer"), 33);
    assert.deepEqual(await texts(page, "#site-table .row td:nth-child(4)"), ["≈ 600.0 MiB", "300.0 MiB"]);
    await page.selectOption("#region-filter", { label: "All regions" });
    assert.deepEqual(await texts(page, "#site-table .row td:nth-child(4)"), ["8.0 GiB", "≈ 600.0 MiB", "400.0 MiB"]);
  });

  it("sorts and searches its tables", async (page) => {
    await button(page, "#sites", "Count").click();
    assert.deepEqual(await texts(page, "#site-table .row code"), ["job::buffer", "job::decode", "job::upload"]);
    await press(page, "Enter");
    assert.deepEqual(await texts(page, "#site-table .row code"), ["job::upload", "job::decode", "job::buffer"]);
    await page.fill("#site-search", "raw_vec.rs");
    assert.deepEqual(await texts(page, "#site-table .row code"), ["job::decode"]);
    await button(page, "#regions", "Region").click();
    assert.deepEqual(await texts(page, "#region-table .opener"), ["load", "serve", "serve/cache"]);
  });

  it("opens a site's stacks, sizes and lifetimes by keyboard", async (page) => {
    await page.locator("#site-table .opener", { hasText: "job::buffer" }).press("Enter");
    assert.deepEqual(await texts(page, ".stack code"), ["job::buffer", "job::serve", "job::main"]);
    assert.deepEqual(await texts(page, "#sites figure"),
      ["Sizes ≤ 4 KiB 900", "Lifetimes of freed blocks < 100 ms 898", "Ages of live blocks < 10 s 2"]);
    await press(page, "Tab", "Tab", "Enter");
    assert.deepEqual(await texts(page, ".stack code"), ["job::buffer", "job::load", "job::main"]);
  });

  it("opens a region and a pool", async (page) => {
    await page.locator("#region-table .row", { hasText: "cache" }).click();
    assert.match(await text(page, "#region-table .panel"), /job::buffer.*300.0 MiB.*Sizes ≤ 4 KiB ≈? ?700/);
    await page.getByText("Show only this region").click();
    assert.equal(await widthOf(page, "job::buffer"), 100);
    await page.click("#pool-table .row");
    assert.match(await text(page, "#pool-table .panel"), /weights · in load · 1 min 39 s old 2.0 GiB/);
  });

  it("starts in the system's theme, and switches", async (page) => {
    const brightness = () => page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]));
    assert.ok(await brightness() < 50);
    await page.click("#theme");
    assert.ok(await brightness() > 200);
  }, { colorScheme: "dark" });

  it("fits a phone", async (page) => {
    await page.locator("#site-table .opener").first().click();
    await page.setViewportSize({ width: 360, height: 740 });
    await settle(page);
    await assertFits(page);
    assert.ok((await page.locator(".lane canvas").first().boundingBox()).width < 360);
  });
});

describe("odd profiles", () => {
  async function openEverything(page) {
    for (const opener of await page.locator(".opener").all()) await opener.click();
  }

  testsOf(() => convert("markup", profiles.withNames(profiles.MARKUP)))("keeps markup in names as text", async (page) => {
    await openEverything(page);
    for (const part of ["h1", "#finding-list", "#lanes", "#flame-view", "#site-table", "#region-table", "#memory-cards", "#pool-table", "#notes"]) {
      assert.ok((await page.textContent(part)).includes(profiles.MARKUP), part);
    }
    assert.deepEqual(await page.evaluate(() => [window.ran, document.images.length, document.scripts.length]), [undefined, 0, 2]);
  });

  testsOf(() => convert("controls", profiles.withNames("\n\x1b[31m\u202e")))("spells out control characters", async (page) => {
    await openEverything(page);
    assert.equal(await page.locator("#region-table .opener").first().textContent(), String.raw`serve\n\u{1b}[31m\u{202e}`);
    assert.doesNotMatch(await page.textContent("main"), /[\x1b\u202e]/);
  });

  testsOf(() => convert("long", profiles.withNames("é".repeat(3000))))("fits very long names", async (page) => {
    await openEverything(page);
    await assertFits(page);
  });

  for (const value of [0, 1, 1.8e19]) {
    testsOf(() => convert(`all-${value}`, profiles.withFigures(value)))(`draws a profile whose figures are all ${value}`, async (page) => {
      await openEverything(page);
      await page.focus("#lanes");
      await press(page, "ArrowRight", "+", "End");
      await settle(page);
      await assertNoStrayValues(page);
    });
  }

  const stripped = profiles.server();
  for (const frame of stripped.frames) frame.symbols = [];
  testsOf(() => convert("stripped", stripped))("shows addresses for a stripped binary, and how to name them", async (page) => {
    assert.match(await text(page, "#site-table"), /job\+0x6 < job\+0x3 < job\+0x1 build id c0ffee/);
    assert.match(await text(page, "#site-note"), /--binary FILE/);
    assert.equal(await widthOf(page, "job+0x2"), 90);
  });

  testsOf(() => convert("empty", profiles.empty()))("says why each part of an empty profile is empty", async (page) => {
    assert.match(await text(page, "#lanes"), /no timeline/);
    assert.match(await text(page, "#flame-view"), /Stacks were off/);
    assert.match(await text(page, "#site-table"), /Stacks were off/);
    assert.match(await text(page, "#memory-cards"), /RSS at the end unknown.*GPU memory unknown the driver is not loaded/);
    await page.focus("#flame-view");
    await press(page, "ArrowDown", "ArrowLeft", "ArrowUp", "Enter");
    await assertNoStrayValues(page);
  });

  testsOf(() => convert("regions", profiles.manyRegions()))("lists the largest of many regions, and keeps the others' sites", async (page) => {
    assert.match(await text(page, "#region-note"), /4,000 regions with the lowest peaks are not listed/);
    assert.ok((await text(page, "#flame-status")).includes(size((1024 * 5000 * 5001) / 2)));
    await page.click("#region-table .more");
    assert.equal(await page.locator("#region-table .row").count(), 112);
  });
});

describe("100,000 sites and a full timeline", () => {
  const profile = profiles.huge();
  const it = testsOf(() => convert("huge", profile));

  it("stays under 10 MB, and says what it folded", async (page, path, t) => {
    const { size: bytes } = statSync(path);
    assert.ok(bytes < 10e6, `${bytes} bytes`);
    assert.match(await text(page, "#site-note"), /of 100,000 stacks are folded/);
    assert.match((await texts(page, "#site-table .opener")).at(-1), /^[\d,]+ smaller sites/);
    const loadMs = await page.evaluate(() => performance.getEntriesByType("navigation")[0].loadEventEnd);
    t.diagnostic(`${bytes} bytes, drawn after ${Math.round(loadMs)} ms`);
  });

  it("keeps the totals, overall and in a region", async (page) => {
    for (const [label, sites] of [["All regions", profile.sites], ["tenant 200", profile.sites.filter(({ region }) => region === 200)]]) {
      const count = sites.reduce((blocks, site) => blocks + site.allocated.blocks, 0);
      await page.selectOption("#region-filter", { label });
      await button(page, "#flame", "Count").click();
      assert.ok((await text(page, "#flame-status")).includes(` ${count.toLocaleString("en-US")} allocations`), label);
    }
    while (await page.isVisible("#site-table .more")) await page.click("#site-table .more");
    const counts = (await texts(page, "#site-table .row td:nth-child(5)")).map((figure) => Number(figure.replaceAll(",", "")));
    const shown = counts.reduce((a, b) => a + b).toLocaleString("en-US");
    assert.ok(counts.length > 1 && (await text(page, "#flame-status")).includes(` ${shown} allocations`));
  });
});

describe("real programs", () => {
  let recorded;
  const training = testsOf(() => (recorded = record("training")).html);

  training("shows the training job's figures and series", async (page) => {
    const { totals } = JSON.parse(readFileSync(recorded.json));
    assert.equal((await texts(page, "#figures .value"))[0], size(totals.peak_bytes));
    assert.match((await legend(page, "Heap")).join(), /train\/history/);
    assert.match((await legend(page, "Pools")).join(), /device/);
    assert.match(await text(page, "#timeline-moment"), /epoch 4/);
    await assertNoStrayValues(page);
  });

  training("leads from the first finding to the leak's stack", async (page) => {
    const finding = page.locator(".finding").first();
    assert.match(tidy(await finding.innerText()), /^Leak suspect.*History::record/);
    await finding.getByText("Show stack").click();
    assert.match(await text(page, ".stack .head"), /History::record.*training\.rs:\d+/);
    assert.match(await text(page, ":focus"), /History::record/);
  });

  testsOf(() => record("parse_sources").html)("shows a parser's deep stacks", async (page) => {
    assert.ok(await widthOf(page, "parse_sources::function_names") > 50, "the thread pool's frames split the graph");
    await page.fill("#flame-search", "syn::");
    assert.ok(await page.locator(".cell.dependency.match").count() > 20);
    await page.fill("#site-search", "function_names");
    await page.locator("#site-table .opener").first().click();
    assert.match(await text(page, ".stack .head"), /function_names/);
    await assertNoStrayValues(page);
    await assertFits(page);
  });
});
