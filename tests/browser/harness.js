// The real binary and a real Chromium, on the demo with a hostile name in it.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { after } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

export const HOSTILE = "</script><img src=x onerror=alert(1)>";

const binary = process.env.GPUSIGHT_TEST_BINARY;
const folder = mkdtempSync(join(tmpdir(), "gpusight-"));
const servers = [];
const browser = await chromium.launch({
  executablePath: process.env.GPUSIGHT_TEST_CHROMIUM,
  args: ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"],
});
after(async () => {
  for (const server of servers) server.kill();
  await browser.close();
  rmSync(folder, { recursive: true });
});

export function gpusight(...words) {
  execFileSync(binary, words, { cwd: folder, stdio: "pipe" });
}

/** The rows of the last statement. */
export function sql(trace, ...statements) {
  const program = `import json, sqlite3, sys
with sqlite3.connect(sys.argv[1]) as db: print(json.dumps([db.execute(one).fetchall() for one in sys.argv[2:]][-1]))`;
  return JSON.parse(execFileSync("python3", ["-c", program, trace, ...statements], { cwd: folder }));
}

export function fileUrl(name) {
  return pathToFileURL(join(folder, name)).href;
}

/** Writes a file, or a link, so that no reader sees half of it. */
export function put(name, content) {
  mkdirSync(dirname(join(folder, name)), { recursive: true });
  if (typeof content === "object") symlinkSync(content.link, join(folder, "new"));
  else writeFileSync(join(folder, "new"), content);
  renameSync(join(folder, "new"), join(folder, name));
}

/** Starts a server, and gives it with its address. */
export async function start(...words) {
  const server = spawn(binary, words, { cwd: folder, env: { GPUSIGHT_NVML: "/nonexistent" } });
  servers.push(server);
  return { server, url: String(await once(server.stdout, "data")).trim() };
}

export async function serve(...traces) {
  return (await start("view", "--no-open", "--port", "0", ...traces)).url;
}

/** Opens a page for `body`, and fails if it logs an error, opens a dialog or asks any other address for anything. */
export async function visit(url, body, { expected = /^$/, ...options } = {}) {
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 }, ...options });
  const problems = [];
  const own = url.startsWith("file:") ? url.split("#")[0] : `${new URL(url).origin}/`;
  page.setDefaultTimeout(15_000);
  page.on("console", (message) => problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("dialog", (dialog) => problems.push(dialog.message()));
  page.on(
    "request",
    (request) => [own, "data:", "blob:"].some((lead) => request.url().startsWith(lead)) || problems.push(request.url()),
  );
  try {
    await page.goto(url);
    await page.waitForSelector("main > section:not([hidden])");
    await body(page);
    assert.equal(await page.locator("#problem").textContent(), "");
  } finally {
    await page.close();
    assert.deepEqual(
      problems.filter((problem) => !expected.test(problem)),
      [],
    );
  }
}

/** Waits until the numbers of this name in the URL pass `test`, and returns them. */
export async function inUrl(page, name, test = (numbers) => numbers.length > 0) {
  const read = (url) => (new URLSearchParams(new URL(url).hash.slice(1)).get(name)?.split("_") ?? []).map(Number);
  await page.waitForURL((url) => test(read(url)));
  return read(page.url());
}

/** The point on the screen of a time in a track's lane. */
export async function pointAt(page, time, track, lane = 0) {
  const [from, to] = await inUrl(page, "view");
  const canvas = await page.locator(".tracks canvas").boundingBox();
  const row = await page.locator(".track", { hasText: track }).first().boundingBox();
  return [canvas.x + (canvas.width * (time - from)) / (to - from), row.y + 11 + 19 * lane];
}

/** Waits until the canvas has a colour, as opposed to a grey or nothing, at a point of the screen. */
export function painted(page, point) {
  return page.waitForFunction(([x, y]) => {
    const canvas = document.querySelector(".tracks canvas");
    const [box, copy] = [canvas.getBoundingClientRect(), new OffscreenCanvas(1, 1).getContext("2d")];
    copy.drawImage(canvas, Math.round(box.x - x), Math.round(box.y - y));
    const [red, green, blue, alpha] = copy.getImageData(0, 0, 1, 1).data;
    return alpha > 60 && Math.max(red, green, blue) - Math.min(red, green, blue) > 30;
  }, point);
}

export function shows(page, selector, text) {
  return page.locator(selector, { hasText: text }).first().waitFor();
}

gpusight("demo", "-o", ".");
sql(
  "demo.sqlite",
  `UPDATE StringIds SET value = '${HOSTILE}' WHERE value LIKE '%attention_backward%' OR value = 'save checkpoint'`,
);
