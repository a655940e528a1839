"""gpusight on a stand-in for NVML, which NVIDIA's own Python client must read as the captures have it."""

import contextlib
import csv
import ctypes
import json
import os
import re
import sqlite3
import subprocess
import tempfile
import time
import unittest
from pathlib import Path
from unittest import mock

import pynvml as nvml

BINARY = os.environ["GPUSIGHT_TEST_BINARY"]
NVIDIA = Path(os.environ["GPUSIGHT_TEST_CORPUS"], "devices/nvidia")
CAPTURES = sorted(str(path).removesuffix("-query-gpu.csv") for path in NVIDIA.glob("*/*-query-gpu.csv"))
H100, MIG, L40S = (
    f"{NVIDIA}/linux-{name}/load" for name in ["h100-80gb-hbm3-590.48.01", "h100-mig-590.48.01", "l40s-595.80"]
)
MIB = 1 << 20
BUILT = tempfile.TemporaryDirectory()


def memory_temperature(gpu):
    [field] = nvml.nvmlDeviceGetFieldValues(gpu, [nvml.NVML_FI_DEV_MEMORY_TEMP])
    return None if field.nvmlReturn else field.value.uiVal


# Our name, nvidia-smi's, how many of our units its unit is, and how NVIDIA's client gets it in ours.
COUNTERS = [
    ("GpuBusy", "utilization.gpu [%]", 1, lambda gpu: nvml.nvmlDeviceGetUtilizationRates(gpu).gpu),
    ("MemoryBusy", "utilization.memory [%]", 1, lambda gpu: nvml.nvmlDeviceGetUtilizationRates(gpu).memory),
    ("MemoryUsed", "memory.used [MiB]", MIB, lambda gpu: nvml.nvmlDeviceGetMemoryInfo(gpu, nvml.nvmlMemory_v2).used),
    ("MemoryTotal", "memory.total [MiB]", MIB, lambda gpu: nvml.nvmlDeviceGetMemoryInfo(gpu).total),
    ("Power", "power.draw [W]", 1, lambda gpu: nvml.nvmlDeviceGetPowerUsage(gpu) / 1000),
    ("PowerLimit", "enforced.power.limit [W]", 1, lambda gpu: nvml.nvmlDeviceGetEnforcedPowerLimit(gpu) / 1000),
    ("Temperature", "temperature.gpu", 1, lambda gpu: nvml.nvmlDeviceGetTemperature(gpu, nvml.NVML_TEMPERATURE_GPU)),
    ("MemoryTemperature", "temperature.memory", 1, memory_temperature),
    (
        "CoreClock",
        "clocks.current.graphics [MHz]",
        1,
        lambda gpu: nvml.nvmlDeviceGetClockInfo(gpu, nvml.NVML_CLOCK_GRAPHICS),
    ),
    (
        "MemoryClock",
        "clocks.current.memory [MHz]",
        1,
        lambda gpu: nvml.nvmlDeviceGetClockInfo(gpu, nvml.NVML_CLOCK_MEM),
    ),
    ("FanDuty", "fan.speed [%]", 1, nvml.nvmlDeviceGetFanSpeed),
    ("EncoderBusy", "utilization.encoder [%]", 1, lambda gpu: nvml.nvmlDeviceGetEncoderUtilization(gpu)[0]),
    ("DecoderBusy", "utilization.decoder [%]", 1, lambda gpu: nvml.nvmlDeviceGetDecoderUtilization(gpu)[0]),
    ("PState", "pstate", 1, nvml.nvmlDeviceGetPerformanceState),
    ("ThrottleReasons", "clocks_event_reasons.active", 1, nvml.nvmlDeviceGetCurrentClocksEventReasons),
]


def setUpModule():
    header = Path(os.environ["GPUSIGHT_TEST_NVML_HEADER"]).parent
    for folder, flags in [("new", []), ("old", ["-DOLD_DRIVER"])]:
        library = Path(BUILT.name, folder, "libnvidia-ml.so.1")
        library.parent.mkdir()
        source = Path(__file__).with_name("stand_in.c")
        command = ["cc", "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "-Wno-deprecated-declarations"]
        subprocess.run([*command, *flags, f"-I{header}", source, "-o", library], check=True)
    nvml.nvmlLib = ctypes.CDLL(f"{BUILT.name}/new/libnvidia-ml.so.1")


def tearDownModule():
    BUILT.cleanup()


def table(path):
    with open(path) as file:
        return list(csv.DictReader(file, skipinitialspace=True))


def amount(cell, scale):
    if cell.startswith("0x"):
        return int(cell, 16)
    return None if "N/A" in cell else float(cell.split()[0].lstrip("P")) * scale


def supported(read, gpu):
    try:
        return read(gpu)
    except nvml.NVMLError_NotSupported:
        return None


class StandIn(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def put(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / "new").write_text(text)
        (self.root / "new").rename(self.root / name)

    def start(self, captures, words, driver="new", **more):
        environment = {
            "LD_LIBRARY_PATH": f"{BUILT.name}/{driver}",
            "STAND_IN_CAPTURES": ":".join(captures),
            "STAND_IN_FAULTS": self.root / "faults",
            "STAND_IN_CALLS": self.root / "calls",
        }
        command = [BINARY, *words.split(), "--rootfs", self.root]
        process = subprocess.Popen(
            command, env=environment | more, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def gpus(self, *captures, **more):
        return json.load(self.start(captures, "counters list -f json", **more).stdout)["sample"]["gpus"]

    def until(self, log, test):
        deadline = time.monotonic() + 30
        while not test(row := json.loads(log.stdout.readline())):
            self.assertLess(time.monotonic(), deadline, row)
        return row

    def handle(self, capture):
        with mock.patch.dict(os.environ, STAND_IN_CAPTURES=capture):
            nvml.nvmlInit()
        return nvml.nvmlDeviceGetHandleByIndex(0)

    @unittest.skipUnless("GPUSIGHT_TEST_NSYS" in os.environ, "needs nsys")
    def test_a_run_that_is_recorded_here_has_the_readings_of_our_own_sensors(self):
        environment = {"PATH": "/usr/bin:/bin", "LD_LIBRARY_PATH": f"{BUILT.name}/new", "STAND_IN_CAPTURES": H100}
        command = [BINARY, "record", "-o", "run", "--nsys", os.environ["GPUSIGHT_TEST_NSYS"], "sleep", "1"]
        subprocess.run(command, cwd=self.root, env=environment, check=True, capture_output=True)
        with contextlib.closing(sqlite3.connect(self.root / "run/run.gpusight")) as run:
            sql = "SELECT DISTINCT value FROM readings, counters WHERE id = counter AND name = 'Power'"
            [(watts,)] = run.execute(sql)
        self.assertEqual(watts, amount(table(f"{H100}-query-gpu.csv")[0]["power.draw [W]"], 1))
        self.assertTrue((self.root / "run/report_telemetry.png").exists())

    def test_each_capture_reads_the_same_to_both_clients(self):
        self.assertGreaterEqual(len(CAPTURES), 18)
        for capture in CAPTURES:
            with self.subTest(capture):
                [query], handle, ours = table(f"{capture}-query-gpu.csv"), self.handle(capture), self.gpus(capture)
                expected = {name: amount(query[column], scale) for name, column, scale, _ in COUNTERS}
                self.assertEqual({name: supported(read, handle) for name, _, _, read in COUNTERS}, expected)
                self.assertEqual({name: ours[0]["sets"]["Basic"].get(name) for name in expected}, expected)
                self.assertEqual([nvml.nvmlDeviceGetName(handle), ours[0]["name"]], [query["name"]] * 2)

                apps = {
                    int(app["pid"]): amount(app["used_gpu_memory [MiB]"], MIB)
                    for app in table(f"{capture}-compute-apps.csv")
                }
                theirs = {one.pid: one.usedGpuMemory for one in nvml.nvmlDeviceGetComputeRunningProcesses(handle)}
                self.assertEqual(theirs, apps)
                theirs |= {one.pid: one.usedGpuMemory for one in nvml.nvmlDeviceGetGraphicsRunningProcesses(handle)}
                self.assertEqual(
                    {one["pid"]: one["memory_bytes"] for gpu in ours for one in gpu["processes"] or []}, theirs
                )

    def test_it_has_only_symbols_that_real_drivers_have(self):
        ours = subprocess.check_output(["nm", "-D", "--defined-only", f"{BUILT.name}/new/libnvidia-ml.so.1"], text=True)
        for listed in NVIDIA.glob("*/nvml-symbols.txt"):
            self.assertEqual(
                set(re.findall(r" T (nvml\w+)", ours)) - set(re.findall(r"nvml\w+", listed.read_text())), set()
            )

    def test_a_process_has_the_load_of_its_busiest_engine(self):
        self.put("proc/20037/comm", "ffmpeg\n")
        theirs = nvml.nvmlDeviceGetProcessUtilization(self.handle(L40S), 0)
        self.assertEqual([(one.pid, one.smUtil, one.encUtil) for one in theirs], [(20037, 2, 24), (20038, 6, 40)])
        ours = [(one["name"], one["busy"], one["engine"]) for one in self.gpus(L40S)[0]["processes"]]
        self.assertEqual(ours, [("ffmpeg", 24, "encoder"), (None, 40, "encoder")])

    def test_mig_instances_follow_all_whole_gpus(self):
        gpus = self.gpus(MIG, L40S)
        self.assertEqual(
            [gpu["name"].split()[-1] for gpu in gpus], ["HBM3", "L40S", "3g.40gb", "2g.20gb", "1g.10gb", "1g.10gb"]
        )
        self.assertIn("MIG", gpus[0]["unavailable"]["Basic"]["GpuBusy"])
        self.assertEqual(
            [gpus[3]["sets"]["Basic"][name] for name in ["GpuBusy", "Power", "MemoryUsed"]], [None, None, 1272 * MIB]
        )
        log = self.start([MIG, L40S], "log -m Gpm -c SmBusy -P 0.2 --samples 1")
        self.assertEqual(log.stdout.read(), "Gpu,SmBusy\n2,2.1\n3,2.2\n4,2.3\n5,2.4\n")

    def test_gpm_runs_only_on_request_and_at_any_period(self):
        self.gpus(H100)
        self.assertNotIn("Gpm", (self.root / "calls").read_text())
        names = {
            "SmOccupancy": nvml.NVML_GPM_METRIC_SM_OCCUPANCY,
            "TensorFp16Busy": nvml.NVML_GPM_METRIC_HMMA_TENSOR_UTIL,
        }
        names |= {"PcieSent": nvml.NVML_GPM_METRIC_PCIE_TX_PER_SEC * MIB, "TensorDmmaBusy": "", "GpuBusy": 100}
        log = self.start([H100], f"log -m Gpm -c {','.join(names)} -P 0.02 --samples 12 -N")
        self.assertEqual(log.stdout.read(), (",".join(map(str, names.values())) + "\n") * 12)
        self.assertIn('no set "Gpm"', self.start([L40S], "log -m Gpm").stderr.read())
        self.put("faults", "nvmlGpmMigSampleGet 0 4")
        refused = self.start([H100], "log -m Gpm -P 0.1")
        self.assertEqual((refused.wait(30), refused.stdout.read()), (1, ""))
        self.assertIn("root", refused.stderr.read())

    def test_an_old_driver(self):
        [new], [old] = self.gpus(H100), self.gpus(H100, driver="old")
        # Its one function for memory counts what the driver reserves as used.
        new["sets"]["Basic"]["MemoryUsed"] += 479 * MIB
        self.assertEqual((old["sets"], old["processes"]), (new["sets"], new["processes"]))

    def test_errors_stop_nothing_else(self):
        log = self.start([H100, L40S], "log -P 0.05 -f json -c GpuBusy,Power")
        self.until(log, lambda row: row["Power"] == 631.95)
        self.put("faults", "nvmlDeviceGetPowerUsage 0 999")
        self.until(log, lambda row: (row["GpuBusy"], row["Power"]) == (100, None))
        self.put("faults", "* 0 15")
        self.until(log, lambda row: row["GpuBusy"] is None)
        self.assertIsNotNone(self.until(log, lambda row: row["Gpu"] == 1)["Power"])
        log.terminate()
        self.assertIn("fallen off the bus", log.stderr.read())

        for code, words in [(9, "driver is not loaded"), (18, "different versions")]:
            self.put("faults", f"nvmlInit_v2 -1 {code}")
            self.assertRegex(self.start([H100], "log").stderr.read(), f"no GPU was found.*{words}.*--fake")

    def test_a_gpu_that_is_lost_from_the_start_keeps_its_number(self):
        self.put("faults", "* 0 15")
        log = self.start([H100, L40S], "log -P 0.05 -f json -c Name,Power")
        self.assertIn("fallen off the bus", self.until(log, lambda row: row["Gpu"] == 0)["Note"])
        self.assertEqual(self.until(log, lambda row: row["Gpu"] == 1)["Name"], "NVIDIA L40S")
        self.put("faults", "")
        self.until(log, lambda row: (row["Gpu"], row["Power"]) == (0, 631.95))

    def test_a_suspended_gpu_is_never_asked(self):
        def status(bus, text):
            self.put(f"sys/bus/pci/drivers/nvidia/0000:0{bus}:00.0/power/runtime_status", text)

        status(1, "suspended")
        self.assertIn("suspended", self.gpus(H100)[0]["note"])
        self.assertFalse((self.root / "calls").exists())

        status(2, "active")
        log = self.start([H100, L40S], "log -P 0.05 -f json -c GpuBusy")
        self.until(log, lambda row: row["Gpu"] == 1 and row["GpuBusy"] is not None)
        self.assertNotIn(" 0\n", (self.root / "calls").read_text())
        status(1, "active")
        self.until(log, lambda row: (row["Gpu"], row["GpuBusy"]) == (0, 100))

    def test_chips_that_share_the_machines_memory(self):
        self.put("proc/meminfo", "MemTotal: 8 kB\nMemAvailable: 6 kB\n")
        basic = self.gpus(f"{NVIDIA}/gb10", STAND_IN_NAME="NVIDIA GB10")[0]["sets"]["Basic"]
        self.assertEqual([basic[name] for name in ["MemoryUsed", "Power", "CoreClock"]], [2048, 11.17, None])
        # Thor is one GPU, with its clock from sysfs and its load from NVML.
        self.put("sys/class/devfreq/gpu-gpc-0/cur_freq", "315000000")
        [thor] = self.gpus(f"{NVIDIA}/gb10", STAND_IN_NAME="NVIDIA Thor")
        self.assertEqual([thor["sets"]["Basic"][name] for name in ["GpuBusy", "CoreClock"]], [0, 315])
