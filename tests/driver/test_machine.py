"""`stutter` with kprobes on Debian's kernel, against stand-ins for NVIDIA's modules whose delays the tests choose."""

import json
import re
import tarfile

import acting as a
from acting import GET_INFO, GET_PIDS, alloc, control
from machine import boot, build_stand_ins
from results import MS, Case

LOAD = "for module in nvidia nvidia-modeset nvidia-drm; do insmod /modules/$module.ko; done\n"
CTL = "open /dev/nvidiactl"
PIDS, INFO = "NV2080_CTRL_CMD_GPU_GET_PIDS", "NV2080_CTRL_CMD_GPU_GET_INFO_V2"
FRAME = f"{control(GET_INFO, a.READ_LOCK)} {control(GET_INFO, a.RPC, 1)} sleep 5"
EVERY_MODULE = f"""{CTL} {control(GET_PIDS, a.SLOW, 7)} {control(0x2080FFFE)} {a.escape(0xEE, bytes(8))} mmap close
    {CTL} {a.transfer(0x2A, a.control_bytes(GET_INFO))}
    open /dev/nvidia-modeset {a.modeset(15, 5)} {a.modeset(999, 0)} mmap close
    open /dev/dri/card0 {a.GET_CAP} mmap close open /dev/dri/card1 {a.GET_CAP} close
    open /dev/nvidia-uvm value 51 0 mmap close""".replace("\n", "")
IOCTLS = [
    ("nvidia", PIDS, "NV_OK"),
    ("nvidia", "NV20_SUBDEVICE_0 control 0x2080fffe", "NV_ERR_NOT_SUPPORTED"),
    ("nvidia", "escape 0xee", "EINVAL"),
    ("nvidia", INFO, "NV_OK"),
    ("nvidia-modeset", "NVKMS_IOCTL_FLIP", "OK"),
    ("nvidia-modeset", "modeset command 0x3e7", "OK"),
    ("nvidia-drm", "DRM_IOCTL_GET_CAP", "OK"),
    ("nvidia-uvm", "UVM_MIGRATE", "OK"),
]
IS_IOCTL = "entry NOT IN ('open', 'close', 'mmap')"
MARK = "signal $pid 10"

SCRIPT = f"""{LOAD}
printf '#!/bin/sh\\necho "$@" >$2.gz' >/usr/local/bin/nvidia-bug-report.sh; chmod +x /usr/local/bin/*

capture modules -o modules.gpusight
uvm; sleep 1
act wide {EVERY_MODULE}; actor32 {EVERY_MODULE}
act quiet {CTL} {control(GET_INFO, a.BACKGROUND_RPC)} {control(GET_INFO, a.DECOY)} sleep 50
act busy {CTL} times 300 {control(GET_PIDS, a.RPC)}
finish

act early {CTL} {alloc(a.CLIENT, 0x91, 0x80, 0)}
capture gpus -o gpus.gpusight --without nvml
act gpus {CTL} {control(GET_INFO, handle=0x91)} \
    {alloc(a.CLIENT, 0x10, 0x80, 1)} {alloc(0x10, 0x20, 0x2080)} \
    {alloc(a.CLIENT, 0x11, 0x80, 0)} {alloc(0x11, 0x21, 0x2080)} \
    {control(GET_INFO, a.RPC, handle=0x20)} {control(GET_INFO, a.RPC, handle=0x21)} \
    {control(GET_INFO, a.RPC, handle=0x91)} {control(GET_INFO, handle=0x91)} \
    {a.free(0x21)} {control(GET_INFO, handle=0x21)} \
    open /dev/nvidia1 {a.escape(0xC9, bytes(4))} open /dev/dri/card0 {a.GET_CAP}
finish

export SUDO_UID=1234 SUDO_GID=1234
echo 8 >/tmp/pstate
capture culprit --rmmsg
cat /sys/module/nvidia/parameters/rules >rules-during
act game {CTL} times 1500 {FRAME} & game=$!
act bystander {CTL} times 9 sleep 777 {control(GET_INFO, a.SLOW, 25)} sleep 13 &
(sleep 1; for state in 0 8 0 8 0 8 0; do sleep 0.9; echo $state >/tmp/new; mv /tmp/new /tmp/pstate; done) &
act overlay {a.KEYBOARD} swap {CTL} times 6 {control(GET_PIDS, a.WRITE_LOCK, 60)} sleep 250 swap \
    {a.taps(a.ALT, a.RIGHT_ALT)} sleep 400 {a.taps(a.A, a.A)} sleep 400 {a.taps(a.ALT)} swap sleep 400
wait $game; sleep 2; kill -USR1 $pid; sleep 0.1
finish
cat /sys/module/nvidia/parameters/rules >rules-after
stat -c '%n %u %g' *.tar.gz >owner; mv *.tar.gz culprit.tar.gz
gpusight stutter -o user.gpusight -- sh -c 'echo $(id -u) $(id -G) $HOME >user; exit 5' >/dev/null 2>&1
echo $? >user.status
unset SUDO_UID SUDO_GID
su ann -c 'gpusight stutter' 2>unprivileged
gpusight doctor --format json >doctor.json

capture healthy -o healthy.gpusight --key f9
act game {CTL} times 500 {FRAME} &
act compositor open /dev/dri/card0 times 12 {a.VBLANK} {a.commit(0, 40)} {a.commit(0x200, 1)} &
act hand {a.KEYBOARD} {a.taps(a.ALT, a.ALT)} sleep 500 {a.taps(a.F9, a.F9, a.F9)} sleep 1500
finish

capture causes -o causes.gpusight --without nvml
act game {CTL} {control(GET_INFO, a.RPC, 50)} {MARK} sleep 1200 {control(GET_INFO, a.SLOW, 50)} {MARK} sleep 1200 \
    {control(GET_INFO, a.SLOW, 50)} {control(GET_INFO, a.XID, handle=3)} sleep 50 {MARK} sleep 1200 \
    open /dev/dri/card0 {a.commit(0x200, 50)} {MARK} sleep 1200
act monitor {CTL} {control(GET_PIDS, a.GPU_LOCK, 200)} &
act game {CTL} sleep 50 {control(GET_INFO, a.GPU_LOCK)} {MARK} sleep 1200
act monitor {CTL} {control(GET_PIDS, a.GPU_LOCK, 300)} &
act compositor {CTL} sleep 50 {control(GET_INFO, a.BOTH_LOCKS)} &
act game {CTL} sleep 100 {control(GET_INFO, a.READ_LOCK)} sleep 1200
for round in 1 2 3 4 5 6; do act smi {CTL} {control(GET_PIDS)} sleep 50 {control(GET_PIDS)}; sleep 0.5; done
finish

capture filtered -o filtered.gpusight --comm game --without nvml
act overlay {CTL} {control(GET_PIDS, a.WRITE_LOCK, 200)} & act game {CTL} sleep 50 {FRAME}
finish

capture crowd -o crowd.gpusight --without nvml,locks
(for each in $(seq 14); do actor {CTL} {control(GET_PIDS, a.SLOW, 300)} sleep 500 {control(GET_INFO)} & done; wait)
sleep 1.5
finish

capture fallback -o fallback.gpusight --without kprobes
act wide {EVERY_MODULE}; actor32 {EVERY_MODULE}
finish

capture killed -o killed.gpusight --rmmsg=@1
act wide {CTL} {control(GET_PIDS)} sleep 1000
kill -KILL $pid; wait $pid; sleep 1
cat /sys/module/nvidia/parameters/rules >rules-after-kill

ln -s gpusight /bin/nvtrace.sh
nvtrace.sh -DMINTIME=3000 -DWARNTIME=100000 '-DFILTER=comm!="other" && $ctl==0x2a' >nvtrace.out 2>nvtrace.err & pid=$!
ready nvtrace.err
act game {CTL} {control(GET_PIDS, a.SLOW, 5)} {control(GET_INFO)} {a.free(1)}
act other {CTL} {control(GET_PIDS, a.SLOW, 5)}
name=nvtrace; finish
"""


class Recent(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        boot(SCRIPT, build_stand_ins(cls.scratch / "modules"), cls.out)

    def test_the_planted_culprit_is_named(self):
        summary = self.summary("culprit")
        found = r"6 of 7 marked hitches: `overlay` held the driver's lock for (\d\d)\.\d ms while `game` waited"
        self.assertIn(int(re.fullmatch(found, summary["headline"])[1]), range(50, 65))
        cause = summary["stalls"][0]["cause"]
        self.assertEqual((cause["holder"]["call"], cause["victim"]["call"]), (PIDS, INFO))
        marked = [marker for marker in summary["markers"] if marker["source"] != "automatic"]
        self.assertEqual([marker["source"] for marker in marked], ["key"] * 6 + ["signal"])
        self.assertEqual((marked[-1]["cause"], summary["lost"], self.text("culprit.status")), (None, 0, "0\n"))
        self.assertTrue(all(marker["rpcs"] and marker["slow_calls"] for marker in marked[:6]))
        poller = summary["pollers"][0]
        self.assertEqual((poller["caller"]["process"], poller["rounds"]), ("overlay", 6))
        self.assertAlmostEqual(poller["period_ns"] / MS, 60 + 250 + 3 * 400 + 2 * 80, delta=30)
        self.assertEqual({poller["caller"]["process"] for poller in summary["pollers"]}, {"overlay", "bystander"})
        self.assertRegex(self.text("culprit.err"), f"overlay:\\d+ .* {PIDS} = NV_OK")

    def test_nvml_is_asked_gently_and_our_calls_are_labelled(self):
        summary = self.summary("culprit")
        states = {(s["gpu"], s["name"], *sorted(set(s["values"]))) for m in summary["markers"] for s in m["states"]}
        self.assertLessEqual(
            {(0, "PState", "P0", "P8"), (1, "PState", "P0"), (1, "ThrottleReasons", "power-cap")}, states
        )
        own = next(call for call in summary["calls"] if call["name"] == "NV2080_CTRL_CMD_PERF_GET_CURRENT_PSTATE")
        self.assertTrue(own["own"])
        self.assertAlmostEqual(own["count"], 2 * 2 * summary["duration_ns"] / 1e9, delta=8)
        self.assertFalse((self.out / "asked-for-processes").exists())
        rows = json.loads(self.gpusight("stats", "culprit.tar.gz", "-r", "counters", "-f", "json").stdout)["reports"][
            0
        ]["rows"]
        self.assertLessEqual(
            {(0, "GpuBusy", 40), (1, "GpuBusy", 80), (0, "Bar1Free", 200)},
            {(r["device"], r["name"], r["max"]) for r in rows},
        )

    def test_a_healthy_run_names_nobody(self):
        summary = self.summary("healthy")
        self.assertEqual((summary["stalls"], summary["pollers"]), ([], []))
        self.assertEqual([(marker["source"], marker["cause"]) for marker in summary["markers"]], [("key", None)])
        self.assertRegex(summary["headline"], "^0 of 1 marked hitch")
        waits = {call["name"]: call["max_ns"] // (10 * MS) for call in summary["calls"] if call["wait_by_design"]}
        self.assertEqual(waits, {"DRM_IOCTL_WAIT_VBLANK": 10, "DRM_IOCTL_MODE_ATOMIC": 4, "NVKMS_IOCTL_FLIP": 4})

    def test_each_kind_of_cause(self):
        summary = self.summary("causes")
        titles = [
            re.sub(r" for \S+ ms", "", m["cause"]["title"]) for m in summary["markers"] if m["source"] == "signal"
        ]
        expected = [
            f"`game` waited on the GPU's firmware, in `GSP_RM_CONTROL {INFO}`",
            f"`game` was in `{INFO}`",
            "the driver reported Xid 119 on GPU 1",
            "`game` was in `DRM_IOCTL_MODE_ATOMIC`",
            "`monitor` probably held a GPU's lock while `game` waited",
        ]
        self.assertEqual(titles, expected)
        through_compositor = next(
            stall for stall in summary["stalls"] if stall["cause"]["title"].endswith("`game` waited")
        )
        self.assertEqual(through_compositor["count"], 2)
        self.assertEqual(
            [(p["caller"]["process"], p["rerun"], p["rounds"]) for p in summary["pollers"]], [("smi", True, 6)]
        )

    def test_every_entry_point_of_every_module_for_32_bits_too(self):
        for process in ["wide", "actor32"]:
            self.assertEqual(
                self.calls("modules", "module, name, status", f"process = '{process}' AND {IS_IOCTL}"), IOCTLS
            )
            others = self.calls("modules", "module, entry, duration_ns", f"process = '{process}' AND NOT {IS_IOCTL}")
            each = [(module, entry) for module in {row[0] for row in IOCTLS} for entry in ["open", "close", "mmap"]]
            self.assertCountEqual([row[:2] for row in others], [*each, ("nvidia", "open"), ("nvidia", "close")])
            for module, entry, ns in (row for row in others if row[0] != "nvidia-drm"):
                self.assertEqual(ns // MS, {"open": 1, "close": 2, "mmap": 3}[entry], (module, entry))
        [(ns, parameters)] = self.calls("modules", "duration_ns, parameters", f"process = 'wide' AND name = '{PIDS}'")
        self.assertEqual(ns // MS, 7)
        self.assertEqual(
            parameters, "hClient=0xc1d00000, hObject=0x2, cmd=0x2080018d, flags=0x10007, paramsSize=0x0, status=0x0"
        )

    def test_without_kprobes_the_same_ioctls_are_seen_as_system_calls(self):
        for process in ["wide", "actor32"]:
            self.assertEqual(self.calls("fallback", "module, name, status", f"process = '{process}'"), IOCTLS)
        layers = self.layers("fallback")
        self.assertEqual(
            [layers[name][0] for name in ["nvidia", "nvidia-drm", "locks", "rpcs"]], [True, True, False, False]
        )

    def test_rpcs_have_their_threads_and_none_is_missed_or_made_up(self):
        rows = self.calls("modules", "substr(process, 1, 7), name, duration_ns / 1000000", "module = 'gsp'")
        self.assertEqual(
            rows, [("kworker", f"GSP_RM_CONTROL {INFO}", 4)] + [("busy", f"GSP_RM_CONTROL {PIDS}", 0)] * 300
        )
        self.assertEqual(self.calls("modules", "name", "module = 'gsp-event'"), [("GPUACCT_PERFMON_UTIL_SAMPLES",)])

    def test_calls_get_their_gpu_by_handle_by_ring_and_by_node(self):
        gpus = [row[0] for row in self.calls("gpus", "gpu", f"{IS_IOCTL} AND module != 'gsp'")]
        self.assertEqual(gpus, [None, 0, 0, 1, 1, 0, 1, 1, 1, 1, None, 0, 1])
        self.assertEqual(self.calls("gpus", "gpu", "module = 'gsp'"), [(0,), (1,), (1,)])
        self.assertEqual([gpu["name"] for gpu in self.summary("gpus")["gpus"]], ["First", "Second"])

    def test_a_holder_that_the_filter_leaves_out_is_still_named(self):
        holder = self.summary("filtered")["stalls"][0]["cause"]["holder"]
        self.assertEqual((holder["process"], holder["call"]), ("overlay", PIDS))
        self.assertEqual(set(self.calls("filtered", "process")), {("game",)})

    def test_returns_that_the_kernel_had_no_room_for_are_counted_as_lost(self):
        summary = self.summary("crowd")
        self.assertGreater(summary["lost"], 0)
        self.assertEqual(summary["events"] + summary["lost"], 14 * 4)
        self.assertIn("lost", summary["warnings"][0])

    def test_the_archive_is_the_users_and_opens(self):
        self.assertRegex(self.text("owner"), r"^gpusight-stutter-\d{8}-\d{6}\.tar\.gz 1234 1234\n$")
        self.assertEqual(list(self.out.glob("gpusight-stutter-*")), [])
        with tarfile.open(self.out / "culprit.tar.gz") as archive:
            reports = [f"nvidia-bug-report-{when}.log.gz" for when in ["start", "end"]]
            self.assertCountEqual(
                archive.getnames(), ["recording.gpusight", "calls.log", "report.html", "system.txt", *reports]
            )
            self.assertIn(b"driver: 575.64.05\ndriver_flavour: open\ngsp: on", archive.extractfile("system.txt").read())
        again = json.loads(self.gpusight("analyze", "culprit.tar.gz", "-f", "json").stdout)
        self.assertEqual({**again, "trace": 0}, {**self.summary("culprit"), "trace": 0})
        self.assertIn("Nothing was", self.text("culprit.err"))
        diff = self.gpusight("diff", "healthy.gpusight", "culprit.tar.gz", "--fail-above", "5", "-f", "json")
        self.assertEqual((diff.returncode, json.loads(diff.stdout)["verdict"]), (3, "slower"))

    def test_the_program_runs_as_the_user(self):
        self.assertEqual((self.text("user"), self.text("user.status")), ("1234 1234 44 /home/ann\n", "5\n"))
        self.assertRegex(self.text("unprivileged"), "^error: loading the probes needs root: run it with sudo")

    def test_the_verbose_log_is_restored_even_after_a_kill(self):
        rules = [self.text(f"rules-{when}") for when in ["during", "after", "after-kill"]]
        self.assertEqual(rules, ["@2,gsp\n", "as-it-was\n", "as-it-was\n"])
        left = json.loads(self.gpusight("analyze", "killed.gpusight", "-f", "json").stdout)
        self.assertIn(PIDS, [call["name"] for call in left["calls"]])

    def test_doctor(self):
        check = next(check for check in json.loads(self.text("doctor.json"))["checks"] if check["name"] == "stutter")
        self.assertEqual(check["status"], "ok")
        self.assertIn("575.64.05", check["detail"])

    def test_as_nvtrace(self):
        [path] = self.out.glob("nvtrace-" + "[0-9]" * 14 + ".tar.gz")
        with tarfile.open(path) as archive:
            log = archive.extractfile("bpftrace.log").read().decode()
        line = r"\[\d+\.\d{6}\]\[(\w+):\d+\] (\w+) \(0x2a\) 5\d{3}us\n    hClient=0xc1d00000"
        for text in [log, self.text("nvtrace.out")]:
            self.assertEqual(re.findall(line, text), [("game", "NV_ESC_RM_CONTROL")])
        calls = json.loads(self.gpusight("analyze", path, "-f", "json").stdout)["calls"]
        self.assertEqual({call["name"]: call["count"] for call in calls if not call["own"]}, {PIDS: 1, INFO: 1})


class Early535(Case):
    def test_its_other_entry_points_are_found_and_its_rpcs_are_unavailable(self):
        steps = f"{CTL} {control(GET_PIDS, a.RPC)} open /dev/nvidia-modeset {a.modeset(14, 0)}"
        script = f"{LOAD} capture old -o old.gpusight; actor {steps}; actor32 {steps}; finish"
        boot(script, build_stand_ins(self.scratch / "modules", "-DOLD"), self.out)
        self.assertEqual(self.calls("old", "name", IS_IOCTL), [(PIDS,), ("NVKMS_IOCTL_FLIP",)] * 2)
        self.assertEqual(self.layers("old")["rpcs"][0], False)
        self.assertIn("535.54.03 keeps no times", self.layers("old")["rpcs"][1])
