// Uses the example page in headless Chromium. Reads a job as JSON, and prints what the page showed.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const { chromium } = createRequire(new URL("../../examples/web/", import.meta.url))("playwright-core");
const job = JSON.parse(readFileSync(0, "utf8"));
const browser = await chromium.launch({
  executablePath: job.chromium,
  args: [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
  ],
});

try {
  const page = await browser.newPage({ viewport: { width: 940, height: 760 } });
  page.setDefaultTimeout(120_000);
  const report = { views: [], requests: [], errors: [] };
  page.on("request", (request) => report.requests.push(request.url()));
  page.on("pageerror", (error) => report.errors.push(error.message));
  await page.goto(job.url);

  const look = async () => {
    await page.waitForFunction(() => document.querySelector("#count").textContent !== "Loading…");
    const view = await page.evaluate(() => {
      const all = (selector) => [...document.querySelectorAll(selector)];
      return {
        text: all("#tokens")[0].textContent,
        pieces: all("#tokens *").map((node) => node.textContent),
        colours: all("#tokens *").map((node) => getComputedStyle(node).backgroundColor),
        ids: all("#ids *").map((node) => Number(node.textContent)),
        problem: all("#problem:not([hidden])")[0]?.textContent ?? null,
      };
    });
    report.views.push(view);
  };

  await look();
  await page.screenshot({ path: job.screenshot });
  for (const step of job.steps) {
    await page.evaluate(() => (document.querySelector("#count").textContent = "Loading…"));
    if ("fill" in step) await page.fill("#text", step.fill);
    if ("press" in step) await page.press("#text", step.press);
    if ("file" in step) await page.setInputFiles("#file", step.file);
    await look();
  }
  report.script = await page.evaluate(async (code) => {
    const url = URL.createObjectURL(new Blob([code], { type: "text/javascript" }));
    const core = await import("@litertjs/core");
    core.unloadLiteRt();
    return (await import(url)).default;
  }, job.script);
  console.log(JSON.stringify(report));
} finally {
  await browser.close();
}
