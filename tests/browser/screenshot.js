// Takes the README's picture of examples/training.rs: `node screenshot.js docs/report.png`.

import { launch, record, visit } from "./harness.js";

const { html } = record("training");
const browser = await launch();
await visit(browser, html, { viewport: { width: 1320, height: 1800 }, deviceScaleFactor: 1.5 }, async (page) => {
  const plot = page.locator(".u-over").first();
  await plot.hover({ position: { x: 0.7 * (await plot.boundingBox()).width, y: 10 } });
  const { y, height } = await page.locator("#flame").boundingBox();
  await page.screenshot({ path: process.argv[2], clip: { x: 0, y: 0, width: 1320, height: y + height + 24 } });
});
await browser.close();
