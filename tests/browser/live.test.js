// The page of `gpusight serve`.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { HOSTILE, fileUrl, gpusight, painted, put, shows, start, visit } from "./harness.js";

const DEVICE = "root/sys/class/drm/card0/device";
put(`${DEVICE}/uevent`, "DRIVER=amdgpu\nPCI_SLOT_NAME=0000:03:00.0\n");
put(`${DEVICE}/gpu_busy_percent`, "80");
put(`${DEVICE}/hwmon/hwmon0/fan1_input`, "1200");
for (const [pid, name] of [
  [7, HOSTILE],
  [8, "game"],
]) {
  put(`root/proc/${pid}/comm`, name);
  put(`root/proc/${pid}/fdinfo/3`, `drm-driver: amdgpu\ndrm-pdev: 0000:03:00.0\ndrm-memory-vram: ${pid}000 KiB\n`);
  put(`root/proc/${pid}/fd/3`, { link: "/dev/dri/card0" });
}

const track = (page, name) => page.locator(".track", { has: page.getByRole("button", { name, exact: true }) });
const reads = (page, name, text) => track(page, name).locator("b", { hasText: text }).waitFor();

async function download(page) {
  const [file] = await Promise.all([page.waitForEvent("download"), page.getByText("Download CSV").click()]);
  const [names, ...rows] = readFileSync(await file.path(), "utf8")
    .trim()
    .split("\n")
    .map((line) => line.split(","));
  return rows.map((row) => Object.fromEntries(names.map((name, at) => [name, row[at]])));
}

test("graphs, processes, the picker, the period, pausing and the CSV", async () => {
  const { url } = await start("serve", "--port", "0", "--rootfs", "root");
  await visit(url, async (page) => {
    await reads(page, "GpuBusy", "80%");
    await reads(page, "Power", "unavailable");
    await shows(page, ".track small", "the driver does not report it");
    await page.getByRole("button", { name: "Memory", exact: true }).click();
    await shows(page, "tbody tr:first-child", "8.19 MB");
    assert.deepEqual(await page.locator("tbody td:first-child").allTextContents(), ["game", HOSTILE]);

    await page.getByLabel("Find a counter").fill("fastest fan");
    await page.locator(".counters label", { hasText: "FanSpeed" }).click();
    await reads(page, "FanSpeed", "1200 rpm");

    await page.getByLabel("Sampling period").selectOption("20");
    put(`${DEVICE}/gpu_busy_percent`, "60");
    await reads(page, "GpuBusy", "60%");
    await page.waitForTimeout(1000);
    await page.getByRole("button", { name: "Show all of the history" }).click();
    await page.getByRole("button", { name: "Pause" }).click();
    const [row, canvas] = await Promise.all([
      track(page, "GpuBusy").boundingBox(),
      page.locator(".tracks canvas").boundingBox(),
    ]);
    await painted(page, [canvas.x + canvas.width - 20, Math.floor(row.y + row.height - 3 - 0.6 * (row.height - 7))]);
    put(`${DEVICE}/gpu_busy_percent`, "10");
    await page.waitForTimeout(1000);
    await reads(page, "GpuBusy", "60%");
    await page.mouse.move(canvas.x + 1, row.y + 10);
    await reads(page, "GpuBusy", "80%");
    await page.getByRole("button", { name: "Go on" }).click();
    await reads(page, "GpuBusy", "10%");

    const rows = await download(page);
    assert.ok(
      rows.length > 20 && rows.every((one, at) => at === 0 || Number(one.Timestamp) > Number(rows[at - 1].Timestamp)),
    );
    assert.deepEqual([rows[0].GpuBusy, rows.at(-1).GpuBusy, rows[0].Power, rows[0].FanSpeed], ["80", "10", "", "1200"]);
  });
});

test("it comes back after a restart, with a gap", async () => {
  const first = await start("serve", "--port", "0", "--fake", "-P", "0.05");
  const expected = /ERR_(INCOMPLETE_CHUNKED_ENCODING|CONNECTION_REFUSED|CONNECTION_RESET)/;
  const body = async (page) => {
    await shows(page, "h1", "Simulated");
    await reads(page, "GpuBusy", "%");
    first.server.kill("SIGKILL");
    await shows(page, ".status", "trying again");
    await reads(page, "GpuBusy", "%");
    await page.waitForTimeout(500);
    await start("serve", "--port", new URL(first.url).port, "--fake", "-P", "0.05");
    await shows(page, ".status", "Live");
    await page.waitForTimeout(500);
    assert.match((await download(page)).map((row) => (row.GpuBusy ? "x" : " ")).join(""), /^x+ x+$/);
  };
  await visit(first.url, body, { expected });
});

test("remoteHost and remotePort lead to that server, with its token", async () => {
  put("token", "s3cret");
  const [near, far] = [
    await start("serve", "--port", "0", "--rootfs", "root"),
    await start("serve", "--port", "0", "--fake", "--token-file", "token"),
  ];
  await visit(
    far.url,
    async (page) => {
      await page.goto(`${near.url}?remoteHost=127.0.0.1&remotePort=${new URL(far.url).port}&token=s3cret`);
      await shows(page, "tbody", "simulated-train");
      assert.equal(page.url(), far.url);
    },
    { expected: /\?remoteHost=/ },
  );
});

test("a log's report opens on its counters", async () => {
  put("smi.csv", "utilization.gpu [%], pstate\n50 %, P2\n[N/A], P2\n50 %, P0\n50 %, P0\n");
  gpusight("report", "smi.csv", "-o", "smi.html");
  await visit(fileUrl("smi.html"), async (page) => {
    const canvas = await page.locator(".tracks canvas").boundingBox();
    const point = async (name, share) =>
      page.mouse.move(canvas.x + share * canvas.width, (await track(page, name).boundingBox()).y + 20);
    await point("GpuBusy", 0.4);
    await shows(page, ".tip", "No reading of GpuBusy");
    await point("PState", 0.2);
    await shows(page, ".tip", "P2 PState");
  });
});

test("a hardware set, with the GPU's contexts and topology", async () => {
  const { url } = await start("serve", "--port", "0", "--fake", "-P", "0.1");
  await visit(url, async (page) => {
    await page.getByLabel("Find a counter").fill("pixels that");
    await page.locator(".counters label", { hasText: "RasterizedPixels" }).click();
    await reads(page, "EuActive", "%");
    await shows(page, ".track small", "per period");
    await shows(page, "tbody tr", /0x10.*9\d\.\d%|0x10.*8\d\.\d%/);
    assert.deepEqual([await page.locator(".slice i").count(), await page.locator(".slice .on").count()], [96, 80]);
    const other = new AbortController();
    await fetch(`${url}api/v1/stream?set=ComputeBasic`, { signal: other.signal });
    await shows(page, ".warning", "Another client has switched GPU 0 to ComputeBasic");
    await reads(page, "EuActive", "unavailable");
    other.abort();
    await reads(page, "EuActive", "%");
  });
});
