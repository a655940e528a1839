// The viewer and the report are one front end on two sources, so both take the same tests.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { HOSTILE, fileUrl, gpusight, inUrl, painted, pointAt, serve, shows, sql, visit } from "./harness.js";

const KERNELS = "CUPTI_ACTIVITY_KIND_KERNEL JOIN StringIds ON id = demangledName";
const softmax = sql("demo.sqlite", `SELECT start, end FROM ${KERNELS} WHERE value LIKE '%softmax%' ORDER BY start`);
const slowest = softmax.reduce((one, other) => (other[1] - other[0] > one[1] - one[0] ? other : one));
const aroundSlowest = `#tab=timeline&view=${slowest[0] - 4e6}_${slowest[1] + 4e6}`;
const length = ([from, to]) => to - from;

gpusight("report", "demo.sqlite", "-o", "report.html");
for (const [name, url] of [
  ["view", await serve("demo.sqlite")],
  ["report", fileUrl("report.html")],
]) {
  describe(name, () => {
    test("a finding leads to its evidence, and back", () =>
      visit(url, async (page) => {
        await shows(page, ".card", "Where the time went");
        // What was chosen before must not outlast it.
        await page.locator("td button", { hasText: "elementwise_kernel<GeluFunctor>" }).click();
        await shows(page, "output", "1 of 480 matches");
        await inUrl(page, "span");
        await page.keyboard.press("1");
        await page.locator(".finding", { hasText: "slow-launches" }).click();
        assert.deepEqual(await inUrl(page, "selection"), slowest);
        const view = await inUrl(page, "view");
        assert.ok(view[0] < slowest[0] && view[1] > slowest[1] && length(view) < 2 * length(slowest));
        await painted(page, await pointAt(page, slowest[1] - 1e6, "Stream 7"));
        await shows(page, ".details", "30 times the median");
        assert.equal(await page.locator("input").inputValue(), "");
        await page.goBack();
        await page.locator(".finding").first().waitFor();
      }));

    test("the wheel zooms around the pointer, and dragging and WASD move", () =>
      visit(url + aroundSlowest, async (page) => {
        let view = await inUrl(page, "view");
        const moved = async (action) => {
          const before = view;
          await action();
          view = await inUrl(page, "view", (now) => now[0] !== before[0]);
          return { ratio: length(view) / length(before), shift: (view[0] - before[0]) / length(before) };
        };
        const point = await pointAt(page, slowest[0], "Stream 7");
        await page.mouse.move(...point);
        assert.ok((await moved(() => page.mouse.wheel(0, -400))).ratio < 0.6);
        assert.ok(Math.abs((await pointAt(page, slowest[0], "Stream 7"))[0] - point[0]) < 2);
        await page.mouse.down();
        const dragged = await moved(() => page.mouse.move(point[0] + 200, point[1]));
        await page.mouse.up();
        assert.ok(Math.abs((await pointAt(page, slowest[0], "Stream 7"))[0] - point[0] - 200) < 2 && dragged.shift < 0);
        assert.ok((await moved(() => page.keyboard.press("w"))).ratio < 0.9);
        assert.ok((await moved(() => page.keyboard.press("s"))).ratio > 1.1);
        assert.ok((await moved(() => page.keyboard.press("a"))).shift < -0.05);
        assert.ok((await moved(() => page.keyboard.press("d"))).shift > 0.05);
      }));

    test("hovering gives the full name, and clicking the shape and the launch", () =>
      visit(url + aroundSlowest, async (page) => {
        const point = await pointAt(page, slowest[1] - 1e6, "Stream 7");
        await painted(page, point);
        await page.mouse.move(...point);
        await shows(page, ".tip", "demo::softmax_rows(float *, int, int)");
        await page.mouse.click(...point);
        const [[call]] = sql(
          "demo.sqlite",
          `SELECT r.start FROM CUPTI_ACTIVITY_KIND_KERNEL k JOIN CUPTI_ACTIVITY_KIND_RUNTIME r USING (correlationId)
           WHERE k.start = ${slowest[0]}`,
        );
        await shows(page, ".details", `cudaLaunchKernel, ${((slowest[0] - call) / 1e6).toFixed(2)} ms earlier`);
        await shows(page, ".details", /Grid2048 × 1 × 1Block256 × 1 × 1/);
        assert.deepEqual((await inUrl(page, "span")).slice(1), slowest);
        await page.reload();
        await shows(page, ".details", "2048 × 1 × 1");
      }));

    test("a selection has the statistics of plain SQL", () =>
      visit(`${url}#tab=timeline`, async (page) => {
        await page.keyboard.down("Shift");
        await page.mouse.move(...(await pointAt(page, 0.2e9, "Stream 7")));
        await page.mouse.down();
        await page.mouse.move(...(await pointAt(page, 0.4e9, "Stream 7")));
        await page.mouse.up();
        const [from, to] = await inUrl(page, "selection");
        assert.ok(Math.abs(from - 0.2e9) < 3e6 && Math.abs(to - 0.4e9) < 3e6);
        const inside = softmax.filter(([start, end]) => end >= from && start <= to);
        const total = inside.reduce((sum, [start, end]) => sum + Math.min(end, to) - Math.max(start, from), 0);
        const cells = page.locator(".details tr", { hasText: "softmax_rows" }).locator("td");
        await cells.first().waitFor();
        assert.deepEqual((await cells.allTextContents()).slice(3, 5), [
          `${(total / 1e6).toFixed(1)} ms`,
          `${inside.length}`,
        ]);
      }));

    test("a search counts its matches and steps through them, from the keyboard alone", () =>
      visit(url, async (page) => {
        await page.keyboard.press("/");
        await page.keyboard.type('"softmax"');
        await shows(page, "output", /^0 matches/);
        await page.keyboard.press("Control+a");
        await page.keyboard.type("SoftMax");
        await shows(page, "output", `${softmax.length} matches`);
        const goes = async (key, at) => {
          await page.keyboard.press(key);
          await inUrl(page, "span", ([, start]) => start === softmax.at(at)[0]);
        };
        await goes("Enter", 0);
        await goes("Enter", 1);
        await goes("Shift+Enter", 0);
        await goes("Shift+Enter", -1);
        await shows(page, "output", `${softmax.length} of ${softmax.length}`);
        await page.keyboard.press("Escape");
        await page.keyboard.press("ArrowRight");
        await shows(page, ".details h2", "gemm_tile");
        await page.keyboard.press("ArrowUp");
        await shows(page, ".details h2", "step 120");
        await page.keyboard.press("?");
        await shows(page, "dialog[open]", "Zoom in and out");
      }));

    test("nested ranges have lanes, tracks collapse, and the URL keeps that and the theme", () =>
      visit(url + aroundSlowest, async (page) => {
        const point = await pointAt(page, slowest[0] - 3e6, "NVTX ranges");
        await painted(page, point);
        await page.getByRole("button", { name: "NVTX ranges" }).click();
        await page.getByRole("button", { name: /^GPU 0/ }).click();
        await page.keyboard.press("t");
        await page.waitForURL(/theme=dark/);
        await page.reload();
        await shows(page, ".track", "NVTX ranges (+1 hidden)");
        assert.equal(await page.locator(".track", { hasText: "Stream 7" }).count(), 0);
        assert.equal(await page.evaluate(() => getComputedStyle(document.body).colorScheme), "dark");
      }));

    test("the table sorts, and a hostile name stays text in it and everywhere else", () =>
      visit(url, async (page) => {
        await page.getByRole("button", { name: "Count" }).click();
        const [[most]] = sql("demo.sqlite", `SELECT count(*) FROM ${KERNELS} GROUP BY value ORDER BY 1 DESC LIMIT 1`);
        assert.equal(await page.locator("tbody td").nth(3).textContent(), `${most}`);
        await shows(page, ".finding .title", HOSTILE);
        await page.locator("td button", { hasText: HOSTILE }).click();
        await shows(page, ".details h2", HOSTILE);
        await page.keyboard.press("r");
        await shows(page, ".details td", HOSTILE);
        assert.equal(await page.locator("img:not([src^='data:image/png'])").count(), 0);
      }));
  });
}
