// Makes pages with the built programs, and opens them in Chromium.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const root = fileURLToPath(new URL("../..", import.meta.url));
const run = (program, args, env) =>
  execFileSync(program, args, { cwd: root, encoding: "utf8", stdio: "pipe", env: { ...process.env, ...env } });
const built = join(JSON.parse(run("cargo", ["metadata", "--no-deps", "--format-version=1"])).target_directory, "debug");

const folder = mkdtempSync(join(tmpdir(), "heapline-browser-"));
process.on("exit", () => rmSync(folder, { recursive: true }));

export const launch = () => chromium.launch({
  executablePath: run("sh", ["-c", 'command -v "${CHROMIUM:-chromium}"']).trim(),
  args: ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"],
});

/** The page that `heapline convert` makes of a profile. */
export function convert(name, profile) {
  const [json, html] = [".json", ".html"].map((ending) => join(folder, name + ending));
  writeFileSync(json, JSON.stringify(profile));
  run(join(built, "heapline"), ["convert", json, html]);
  return html;
}

/** Runs an example, and returns the paths of the profile and the page that it wrote. */
export function record(example) {
  const [json, html] = [".json", ".html"].map((ending) => join(folder, example + ending));
  const program = join(built, "examples", example);
  if (example === "training") run(program, [json, html]);
  else run(program, [], { HEAPLINE: `${json},${html}` });
  return { json, html };
}

/** Runs `use` on the page, which must write nothing to the console and ask for nothing else. */
export async function visit(browser, path, options, use) {
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 }, ...options });
  const url = pathToFileURL(path).href;
  const complaints = [];
  page.setDefaultTimeout(20_000);
  page.on("console", (message) => complaints.push(message.text()));
  page.on("pageerror", (error) => complaints.push(error.stack));
  page.on("request", (request) => request.url() === url || complaints.push(`requested ${request.url()}`));
  try {
    await page.goto(url);
    assert.deepEqual(complaints, []);
    await use(page);
    assert.deepEqual(complaints, []);
  } finally {
    await page.close();
  }
}
