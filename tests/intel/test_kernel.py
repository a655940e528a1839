"""The live streams of both drivers, against the stand-in kernel."""

import errno
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from xml.etree import ElementTree

from common import BINARY, INTEL, FolderCase

BUILT = tempfile.TemporaryDirectory()
HASWELL, TIGER_LAKE, METEOR_LAKE, BATTLEMAGE = 0x0412, 0x9A49, 0x7D45, 0xE20B
CARD = "sys/class/drm/card0"


def setUpModule():
    for name, headers in zip(["linux", "debian"], os.environ["GPUSIGHT_TEST_DRM_HEADERS"].split(":"), strict=True):
        command = [
            "cc",
            "-shared",
            "-fPIC",
            "-Wall",
            "-Werror",
            "-isystem",
            headers,
            Path(__file__).with_name("kernel.c"),
        ]
        subprocess.run([*command, "-ldl", "-o", f"{BUILT.name}/{name}.so"], check=True)


def tearDownModule():
    BUILT.cleanup()


def definition(driver, chip, name="RenderBasic"):
    """A set's id, and its registers of each type as address, value, address and so on."""
    found = ElementTree.parse(INTEL / f"metrics/igt-{driver}/oa-{chip}.xml").find(f"set[@symbol_name='{name}']")
    lists = [found.findall(f"register_config[@type='{kind}']/register") for kind in ["NOA", "OA", "FLEX"]]
    lists = [[int(one.get(key), 16) for one in registers for key in ["address", "value"]] for registers in lists]
    return found.get("hw_config_guid"), [[word for words in lists for word in words]] if driver == "xe" else lists


class Kernel(FolderCase):
    def machine(self, driver, pci, headers="linux"):
        self.setUp()
        self.put(f"{CARD}/device/uevent", f"DRIVER={driver}\nPCI_ID=8086:{pci:04X}\n")
        self.put(f"{CARD}/device/drm/renderD128/dev")
        self.put(f"{CARD}/gt_RP0_freq_mhz", 1300)
        for name, value in [("dev/dri/renderD128", ""), ("log", ""), ("pci", pci), ("xe", int(driver == "xe"))]:
            self.put(name, value)
        self.environment |= {"LD_PRELOAD": f"{BUILT.name}/{headers}.so", "STAND_IN": str(self.root)}

    def start(self, words):
        command = [BINARY, *words.split(), "--rootfs", ".", "--definitions", INTEL / "metrics"]
        process = subprocess.Popen(
            command, cwd=self.root, env=self.environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def log(self, more="", columns="GpuBusy,EuActive,AvgGpuCoreFrequency", name="RenderBasic"):
        return self.start(f"log -m {name} -c {columns} -P 0.2 -f json {more}")

    def until(self, log, test):
        deadline = time.monotonic() + 30
        while not test(row := json.loads(log.stdout.readline() or self.fail(log.stderr.read()))):
            self.assertLess(time.monotonic(), deadline, row)
        return row

    def requests(self):
        return [json.loads(line) for line in (self.root / "log").read_text().splitlines()]

    def assert_true_values(self, row):
        self.assertAlmostEqual(row["GpuBusy"], 50, 3)
        self.assertAlmostEqual(row["EuActive"], 25, 3)
        self.assertAlmostEqual(row["AvgGpuCoreFrequency"] / 1e9, 1, 5)

    def test_a_stream_from_its_configuration_to_its_end(self):
        cases = [
            ("i915", TIGER_LAKE, "tglgt2", "debian", 10, 0),
            ("i915", TIGER_LAKE, "tglgt2", "linux", 10, 0),
            ("i915", METEOR_LAKE, "mtlgt2", "linux", 12, 0),
            ("xe", TIGER_LAKE, "tglgt2", "linux", 0x500, 5),
            ("xe", BATTLEMAGE, "bmg", "linux", 0x10105, 5),
        ]
        for driver, pci, chip, headers, layout, unit in cases:
            with self.subTest(driver=driver, chip=chip, headers=headers):
                self.machine(driver, pci, headers)
                rows = [json.loads(line) for line in self.log("--samples 3").stdout]
                self.assertEqual(len(rows), 3, self.requests())
                for row in rows:
                    self.assert_true_values(row)
                guid, registers = definition(driver, chip)
                # 2^14 ticks are the longest period below a millisecond.
                opening = {"open": 42, "format": layout, "exponent": 13, "unit": unit}
                self.assertEqual(
                    self.requests(), [{"add": guid, "registers": registers}, opening, {"close": True}, {"remove": 42}]
                )

    def test_the_media_unit(self):
        for driver, pci, chip, expected in [
            ("i915", METEOR_LAKE, "mtlgt2", (14, 2)),
            ("xe", BATTLEMAGE, "bmg", (0x204, 8)),
        ]:
            sets = ElementTree.parse(INTEL / f"metrics/igt-{driver}/oa-{chip}.xml")
            first = sets.find("set[@symbol_name='MediaSet1']/counter[@equation='A 0 READ']").get("symbol_name")
            self.machine(driver, pci)
            row = self.until(self.log(columns="all", name="MediaSet1"), lambda _: True)
            self.assertAlmostEqual(row[first] / row["GpuCoreClocks"], 0.5, 5)
            self.assertEqual((self.requests()[1]["format"], self.requests()[1]["unit"]), expected)

    def test_the_hardwares_period_is_short_enough_for_any_row(self):
        self.machine("i915", TIGER_LAKE)
        self.put(f"{CARD}/gt_RP0_freq_mhz", 90_000)
        self.assertEqual(self.start("log -m RenderBasic -P 1000 --duration 0.3").wait(30), 0)
        seconds = 2 ** (self.requests()[1]["exponent"] + 1) / 19.2e6
        self.assertTrue(2**30 < seconds * 80 * 2 * 90e9 <= 2**31, seconds)

    def test_only_the_registers_that_this_gpu_needs(self):
        self.machine("i915", 0x1616)
        self.until(self.log(), lambda _: True)
        blocks = ElementTree.parse(INTEL / "metrics/igt-i915/oa-bdw.xml").findall(
            "set[@symbol_name='RenderBasic']/register_config[@type='NOA']"
        )
        self.assertEqual(
            [block.get("availability") for block in blocks], ["$SliceMask 0x01 AND", "$SliceMask 0x02 AND"]
        )
        self.assertEqual(self.requests()[0]["registers"][0][1::2], [int(one.get("value"), 16) for one in blocks[0]])

    def test_a_configuration_that_is_there_is_reused_and_left(self):
        for driver in ["i915", "xe"]:
            self.machine(driver, TIGER_LAKE)
            refused = self.log("--disable-oaconfig")
            self.assertIn("--disable-oaconfig", refused.stderr.read())
            self.assertEqual((refused.wait(), self.requests()), (1, []))
            self.put(f"{CARD}/metrics/{definition(driver, 'tglgt2')[0]}/id", 7)
            self.assertEqual(self.log("--disable-oaconfig --samples 1").wait(30), 0)
            self.assertEqual(
                [next(iter(request.items())) for request in self.requests()], [("open", 7), ("close", True)]
            )

    def test_a_refusal_names_its_remedy(self):
        cases = [
            ("i915", "add", errno.EACCES, "sysctl dev.i915.perf_stream_paranoid=0.*CAP_PERFMON"),
            ("xe", "open", errno.EACCES, "sysctl dev.xe.observation_paranoid=0.*CAP_PERFMON"),
            ("i915", "open", errno.EBUSY, "another profiler"),
            ("xe", "open", errno.EINVAL, "kernel may be too old"),
        ]
        for driver, request, error, words in cases:
            self.machine(driver, TIGER_LAKE)
            self.put(request, error)
            log = self.log()
            self.assertRegex(log.stderr.read(), words)
            self.assertEqual((log.wait(), log.stdout.read()), (1, ""))
            self.assertEqual({"remove": 42} in self.requests(), request == "open")

    def test_sampling_goes_on_after_each_kind_of_loss(self):
        for driver in ["i915", "xe"]:
            self.machine(driver, TIGER_LAKE)
            log = self.log()
            self.until(log, lambda _: True)
            for loss, words in [("reports", "reports were lost"), ("buffer", "buffer of reports was lost")]:
                self.put(loss)
                row = self.until(log, lambda row: "Note" in row)
                self.assertIn(words, row["Note"])
                self.assert_true_values(row)
                self.assert_true_values(self.until(log, lambda row: "Note" not in row))
            self.put("broken")
            self.assertTrue(self.until(log, lambda row: row["EuActive"] is None)["Note"])
            self.assert_true_values(self.until(log, lambda row: row["EuActive"] is not None))
            log.terminate()
            self.assertEqual((log.wait(30), self.requests()[-1]), (0, {"remove": 42}))

    def test_a_mean_for_each_thread_is_no_total(self):
        self.machine("i915", HASWELL)
        lines = self.start("log -m RenderBasic -c list").stdout.read().splitlines()
        totals = {line.split()[0] for line in lines if "per period" in line}
        self.assertEqual(({"VsThreads", "VsEuActivePerThread"} & totals), {"VsThreads"})

    def test_the_reports_clock(self):
        # An older kernel gives only the engines' clock, which on this chip is half as fast as the reports'.
        self.machine("i915", METEOR_LAKE)
        self.put("param57", errno.EINVAL)
        self.put("cs_hertz", 9_600_000)
        self.assert_true_values(self.until(self.log(), lambda _: True))
        self.machine("i915", METEOR_LAKE)
        self.put("fast", 1)
        self.assertIn("2.0 times the machine's clock", self.until(self.log(), lambda row: "Note" in row)["Note"])

    def test_a_listing_opens_no_stream_and_a_suspended_gpu_no_device(self):
        self.machine("xe", BATTLEMAGE)
        [gpu] = json.load(self.start("counters list -f json").stdout)["gpus"]
        self.assertEqual((gpu["topology"], len(gpu["sets"]), self.requests()), ([[[True] * 16] * 5], 15, []))
        self.put(f"{CARD}/device/power/runtime_status", "suspended")
        self.put("pci", 0)
        log = self.log()
        self.assertIn("suspended", self.until(log, lambda _: True)["Note"])
        self.assertEqual(self.requests(), [])
        self.put("pci", BATTLEMAGE)
        self.put(f"{CARD}/device/power/runtime_status", "active")
        self.assert_true_values(self.until(log, lambda row: row["EuActive"] is not None))
