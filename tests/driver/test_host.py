"""`stutter` on this machine's kernel, through system calls. Every capture is limited to the tests' own processes."""

import json
import os
import signal
import subprocess
import time

import acting as a
from acting import GET_INFO, GET_PIDS, control
from results import BINARY, MS, Case

NULL = "open /dev/null"
PIDS, INFO = "NV2080_CTRL_CMD_GPU_GET_PIDS", "NV2080_CTRL_CMD_GPU_GET_INFO_V2"
# A busy machine makes any call slow, which would set markers.
OPTIONS = ["stutter", "--node", "/dev/null", "--without", "key,kernel-log", "--format", "json", "--warn-time", "60s"]


def usual(options):
    return OPTIONS[:-2] if "--warn-time" in options else OPTIONS


class Host(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        # Names that no other process of this machine has.
        cls.own, cls.other = f"own{os.getpid()}", f"other{os.getpid()}"
        for name, bits in [("actor", 64), ("actor32", 32), (cls.own, 64), (cls.other, 64)]:
            a.build_actor(cls.out / name, bits)

    def follow(self, name, line, *options, lead=()):
        command = [*lead, BINARY, *usual(options), "-o", f"{name}.gpusight", *options, "--", "sh", "-c", line]
        run = subprocess.run(command, cwd=self.out, stdin=subprocess.PIPE, capture_output=True, text=True, timeout=120)
        (self.out / f"{name}.json").write_text(run.stdout)
        (self.out / f"{name}.err").write_text(run.stderr)
        return run

    def watch(self, name, *options):
        with (self.out / f"{name}.json").open("w") as output:
            command = [BINARY, *usual(options), "-o", f"{name}.gpusight", *options]
            process = self.enterContext(
                subprocess.Popen(command, cwd=self.out, stdout=output, stderr=subprocess.PIPE, text=True)
            )
        self.addCleanup(process.kill)
        self.assertTrue(any("capturing" in line for line in process.stderr))
        (self.out / f"{name}.err").touch()
        return process

    def act(self, name, steps):
        return subprocess.run([self.out / name, *steps.split()], check=True, capture_output=True, text=True).stdout

    def test_the_ioctls_of_a_program_and_its_children_on_that_node_alone(self):
        steps = f"{NULL} swap open /dev/zero times 1000 {control(GET_INFO)} swap {control(GET_PIDS)} swap"
        run = self.follow("tree", f"./actor {steps}; (./actor32 {steps} &) | cat; exit 9")
        summary = self.summary("tree")
        self.assertEqual((run.returncode, summary["events"], summary["lost"]), (9, 2000, 0))
        self.assertEqual(self.counts("tree"), {PIDS: 2000})
        self.assertEqual(
            set(self.calls("tree", "process, module, status")),
            {(name, "/dev/null", "ENOTTY") for name in ["actor", "actor32"]},
        )
        [(total, longest)] = self.query("tree", "SELECT sum(duration_ns), max(duration_ns) FROM driver_calls")
        self.assertEqual((summary["calls"][0]["total_ns"], summary["calls"][0]["max_ns"]), (total, longest))

    def test_filters(self):
        line = f"./actor {NULL} {control(GET_PIDS)} {a.free(1)}; ./actor32 {NULL} {control(GET_INFO)} value 21505 0"
        cases = [
            (["--comm", "actor32"], [INFO, "ioctl 0x5401"]),
            (["--exclude-comm", "actor32"], [PIDS, "NV_ESC_RM_FREE"]),
            (["--call", "get_p", "--call", "0x29"], [PIDS, "NV_ESC_RM_FREE"]),
            (["--call", "RM_CONTROL", "--comm", "actor"], [PIDS]),
            (["--call", "0x020800102"], [INFO]),
            (["--call", "0X29|21505"], ["NV_ESC_RM_FREE", "ioctl 0x5401"]),
            (["--call", "0xC020462A"], [PIDS, INFO]),
        ]
        for at, (options, names) in enumerate(cases):
            self.follow(f"filter{at}", line, *options)
            self.assertEqual(self.counts(f"filter{at}"), dict.fromkeys(names, 1), options)

    def test_a_pid_is_ours_in_a_namespace_too(self):
        line = f"./actor {NULL} {control(GET_INFO)} & echo $! >inner; wait"
        self.follow("inner", line, lead=["unshare", "--pid", "--fork", "--mount-proc"])
        self.assertEqual(self.calls("inner", "pid"), [(int(self.text("inner")),)])

        waiting = subprocess.Popen(
            ["sh", "-c", f"read go; exec ./actor {NULL} {control(GET_PIDS)}"], cwd=self.out, stdin=subprocess.PIPE
        )
        process = self.watch("pid", "--pid", str(waiting.pid))
        self.act("actor", f"{NULL} {control(GET_INFO)}")
        waiting.communicate(b"\n")
        process.terminate()
        self.assertEqual((process.wait(), self.counts("pid")), (0, {PIDS: 1}))

    def test_quick_calls_count_and_are_kept_only_around_a_marker(self):
        process = self.watch("marked", "--comm", self.own, "--min-time", "30s")
        self.act(self.own, f"{NULL} times 100 {control(GET_INFO)}")
        time.sleep(3)
        self.act(self.other, f"{NULL} {control(GET_INFO)}")
        self.act(
            self.own,
            f"{NULL} {control(GET_PIDS)} {control(GET_PIDS)} sleep 100 signal {process.pid} 10 sleep 1500 {a.free(1)}",
        )
        process.send_signal(signal.SIGHUP)
        self.assertEqual((process.wait(), self.counts("marked")), (0, {INFO: 100, PIDS: 2, "NV_ESC_RM_FREE": 1}))
        self.assertEqual(self.calls("marked", "name"), [(PIDS,)] * 2)
        self.assertEqual([marker["source"] for marker in self.summary("marked")["markers"]], ["signal"])

    def test_the_recording_stays_under_its_cap_and_the_totals_go_on(self):
        self.follow("capped", f"./actor {NULL} times 150000 {control(GET_PIDS)}", "--max-size", "2", "--warn-time", "0")
        summary = self.summary("capped")
        self.assertTrue(500_000 < (self.out / "capped.gpusight").stat().st_size < 2_000_000)
        self.assertEqual((summary["events"], summary["lost"], self.counts("capped")), (150000, 0, {PIDS: 150000}))
        self.assertIn("the recording was full", summary["warnings"][1])
        self.assertLess(len(self.text("capped.err").splitlines()), 20 + 21 * (1 + summary["duration_ns"] // 10**9))

    def test_a_marker_after_the_recording_is_full_is_not_called_harmless(self):
        process = self.watch("late", "--comm", self.own, "--max-size", "2", "--warn-time", "0")
        self.act(self.own, f"{NULL} times 100000 {control(GET_PIDS)}")
        self.act(self.own, f"sleep 1500 signal {process.pid} 10 sleep 500")
        process.terminate()
        process.communicate()
        self.assertEqual(
            self.summary("late")["headline"], "The recording was full before 1 marked hitch; raise --max-size"
        )

    def test_what_a_stopped_reader_misses_is_counted(self):
        process = self.watch("stopped", "--comm", self.other)
        process.send_signal(signal.SIGSTOP)
        self.act(self.other, f"{NULL} times 300000 {control(GET_PIDS)}")
        process.send_signal(signal.SIGCONT)
        process.send_signal(signal.SIGINT)
        process.communicate()
        summary = self.summary("stopped")
        self.assertGreater(summary["lost"], 0)
        self.assertEqual(summary["events"] + summary["lost"], 300000)

    def test_a_duration_ends_it_and_a_call_is_where_the_wall_clock_says(self):
        process = self.watch("timed", "--comm", self.own, "--duration", "3s")
        before, after = (
            int(line, 16) for line in self.act(self.own, f"{NULL} clock {control(GET_PIDS)} clock").split()
        )
        offset = time.time_ns() - time.monotonic_ns()
        self.assertEqual(process.wait(30), 0)
        [(zero,)] = self.query("timed", "SELECT value FROM about WHERE key = 'start_utc_ns'")
        [(start,)] = self.calls("timed", "start_ns")
        self.assertTrue(before - 20 * MS < zero + start - offset < after + 20 * MS)

    def test_refusals_come_before_anything_is_written(self):
        (self.out / "taken.gpusight").write_text("mine")
        before = set(self.out.iterdir())
        for words, said in [
            (["-o", "taken.gpusight", "--", "true"], "never overwritten"),
            (["-o", "no/such.tar.gz", "--", "true"], "cannot write"),
            (["--node", "actor", "--", "true"], "no device node"),
            (["--trace-only", "--", "./absent"], "cannot run ./absent"),
        ]:
            run = self.gpusight(*OPTIONS, *words)
            self.assertEqual((run.returncode, run.stdout, set(self.out.iterdir())), (1, "", before))
            self.assertIn(said, run.stderr)

    def test_a_full_disk_keeps_what_came_before(self):
        calls = f"./actor {NULL} {control(GET_INFO)} sleep 1500 times 100000 {control(GET_PIDS)}"
        mount = "mkdir small; mount -t tmpfs -o size=400k none small"
        line = f'{mount}; "$@" -o small/x.gpusight -- {calls}; echo $?; cp small/* .'
        run = subprocess.run(
            ["unshare", "--mount", "sh", "-c", line, "sh", BINARY, *OPTIONS],
            cwd=self.out,
            capture_output=True,
            text=True,
        )
        self.assertEqual(run.stdout, "1\n")
        self.assertIn("what came before is in small/x.gpusight", run.stderr)
        self.assertIn(
            INFO,
            [call["name"] for call in json.loads(self.gpusight("analyze", "x.gpusight", "-f", "json").stdout)["calls"]],
        )
