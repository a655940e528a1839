// What only some pages have.

import assert from "node:assert/strict";
import { test } from "node:test";
import { HOSTILE, fileUrl, gpusight, inUrl, painted, pointAt, put, serve, shows, sql, visit } from "./harness.js";

const KERNEL = "CUPTI_ACTIVITY_KIND_KERNEL";

function variant(name, ...statements) {
  sql("demo.sqlite", `VACUUM INTO '${name}'`);
  sql(name, ...statements);
}

test("a report shows its plots, and follows the system's theme", async () => {
  gpusight("report", "demo.sqlite", "-o", "report.html");
  const look = async (page) => {
    await page.keyboard.press("3");
    await page.waitForFunction(() => [...document.images].filter((image) => image.naturalWidth > 1000).length === 5);
    assert.equal(await page.evaluate(() => document.documentElement.dataset.theme), "dark");
  };
  await visit(fileUrl("report.html"), look, { colorScheme: "dark", offline: true });
});

test("a comparison is a page with a sortable table", async () => {
  variant("after.sqlite", `UPDATE ${KERNEL} SET end = start + (end - start) / 2 WHERE gridX = 3072`);
  gpusight("diff", "demo.sqlite", "after.sqlite", "--html", "diff.html");
  await visit(fileUrl("diff.html"), async (page) => {
    await shows(page, ".verdict", "The same");
    await page.getByRole("button", { name: "Change" }).click();
    assert.equal(await page.locator("tbody td").first().textContent(), "idle");
    await page.getByRole("button", { name: "Change" }).click();
    await shows(page, "tbody tr:first-child", /gemm_tile.*-1\.04 ms/);
    await shows(page, "td", HOSTILE);
  });
});

test("a large report says what it holds", async () => {
  variant(
    "large.sqlite",
    `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 900000)
     INSERT INTO ${KERNEL} (start, end, deviceId, streamId, demangledName) SELECT i * 20000, i * 20000 + 19000, 0, 9, 0 FROM n`,
  );
  gpusight("report", "large.sqlite", "-o", "large.html");
  await visit(`${fileUrl("large.html")}#tab=timeline`, async (page) => {
    await shows(page, ".banner", "holds an overview");
    await Promise.all([1e9, 17.9e9].map(async (time) => painted(page, await pointAt(page, time, "Stream 9"))));
    await page.keyboard.press("r");
    await shows(page, ".details", "only an overview");
  });
});

test("several traces: overlapping work, times since 1970, and no work at all", async () => {
  const epoch = "1766600000000000000";
  variant(
    "epoch.sqlite",
    ...["MEMCPY", "MEMSET", "GRAPH_TRACE", "RUNTIME"].map((table) => `DELETE FROM CUPTI_ACTIVITY_KIND_${table}`),
    ...["NVTX_EVENTS", "OSRT_API", "CUDA_GPU_MEMORY_USAGE_EVENTS"].map((table) => `DELETE FROM ${table}`),
    `DELETE FROM ${KERNEL} WHERE rowid > 3`,
    `UPDATE ${KERNEL} SET start = ${epoch} + rowid, end = ${epoch} + 1000 + 2 * rowid`,
  );
  sql("epoch.sqlite", "VACUUM INTO 'empty.sqlite'");
  sql("empty.sqlite", `DELETE FROM ${KERNEL}`);
  await visit(await serve("empty.sqlite", "epoch.sqlite"), async (page) => {
    await shows(page, ".card", "There is no GPU work to analyse.");
    await page.keyboard.press("2");
    await inUrl(page, "view");
    await Promise.all([page.waitForEvent("load"), page.selectOption("select", { index: 1 })]);
    await inUrl(page, "view", ([, to]) => to > 1000);
    const third = await pointAt(page, 500, "Stream 7", 2);
    await painted(page, third);
    await page.mouse.click(...third);
    assert.deepEqual((await inUrl(page, "span")).slice(1), [3, 1006]);
  });
});

test("a capture of the driver opens on its answer, which leads to the timeline", async () => {
  const name = "<img src=x>";
  const call = (stamp, us) => `[${stamp}][${name}:7] nvidia_mmap (0x0) ${us}us\n`;
  put("bpftrace.log", `${call("5.0", 1)}${call("6.0", 9000)}${call("6.300000", 1)}!!! POINT OF INTEREST !!!\n`);
  gpusight("report", "bpftrace.log", "-o", "driver.html");
  const look = async (page) => {
    await shows(page, ".verdict", `1 of 1 marked hitch: ${name} was in nvidia_mmap for 9.00 ms`);
    await shows(page, "tbody tr", /nvidia_mmap.*9\.00 ms3/);
    await page.locator(".hitch").click();
    assert.deepEqual(await inUrl(page, "selection"), [991_001_000, 1_000_001_000]);
  };
  await visit(fileUrl("driver.html"), look);
  await visit(await serve("bpftrace.log"), look);
});

test("a job opens on its straggler and its map, and the finding leads to the timeline", async () => {
  const names = [0, 1, 2].map((rank) => {
    const traceEvents = [0, 1, 2, 3].flatMap((step) => {
      const [ts, length] = [1.7e15 + step * 20_000, rank === 1 ? 15_000 + step : 10_000];
      const kernel = { ph: "X", cat: "kernel", pid: 0, tid: 7 };
      return [
        { ...kernel, name: "<img src=x>", ts, dur: length },
        { ...kernel, name: "ncclKernel_AllReduce", ts: ts + length, dur: 20_000 - length },
      ];
    });
    put(`rank${rank}.json`, JSON.stringify({ schemaVersion: 1, traceEvents }));
    return `rank${rank}.json`;
  });
  gpusight("report", ...names, "-o", "job.html");
  const look = async (page) => {
    await shows(page, ".verdict", "Rank 1 arrives late for 4 of 4 collectives, by 20.0 ms in all");
    await page.waitForFunction(() =>
      [...document.images].some((image) => image.checkVisibility() && image.naturalWidth > 1000),
    );
    await page.locator(".finding", { hasText: "mostly on <img src=x>" }).locator(".title").click();
    assert.deepEqual(await inUrl(page, "selection"), [70_000_000, 75_003_000]);
  };
  await visit(fileUrl("job.html"), look);
  await visit(await serve(...names), look);
});
