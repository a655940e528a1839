"""A real Dask scheduler and two workers, on loopback."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from common import BINARY, Case, job
from distributed import Client

DASK = Path(sys.executable).with_name("dask")


def children(pid):
    with contextlib.suppress(OSError):
        return [
            int(child) for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()
        ]
    return []


class Dask(Case):
    def start(self, *words):
        process = subprocess.Popen(
            [
                DASK,
                *words,
                "--host",
                "127.0.0.1",
                "--no-dashboard",
                "--dashboard-address",
                "127.0.0.1:0",
                "--scheduler-file",
                self.file,
            ],
            cwd=self.folder,
            env={**self.environment, "TMPDIR": str(self.folder)},
            stderr=subprocess.DEVNULL,
        )
        self.addCleanup(lambda: (process.kill(), process.wait()))
        return process

    def test_the_result_is_the_local_one_also_if_a_worker_is_killed(self):
        self.file = self.folder / "scheduler.json"
        self.environment["GPUSIGHT_PYTHON"] = sys.executable
        self.start("scheduler", "--port", "0")
        workers = [self.start("worker", "--no-nanny", "--nthreads", "1") for _ in range(2)]
        names = self.put_job(job(24, 300, work=lambda rank, step: 5000 * (rank == 17)))
        self.put(names[5], "{")
        folder = self.folder / "job"
        local = self.json("analyze", folder, "--from", "1s")
        self.assertEqual((local["ranks"]["straggler_rank"], local["ranks"]["count"]), (17, 23))

        client = self.enterContext(Client(scheduler_file=str(self.file), timeout=60))
        client.wait_for_workers(2, timeout=60)
        self.assertEqual(self.json("analyze", folder, "--from", "1s", "--dask", client.scheduler.address), local)

        command = [BINARY, "analyze", folder, "--from", "1s", "-f", "json"]
        environment = {**self.environment, "NSYS_DASK_SCHEDULER_FILE": str(self.file)}
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
            while not (busy := children(workers[0].pid)):
                self.assertIsNone(run.poll(), "it has ended without that worker")
                time.sleep(0.001)
            workers[0].kill()
            with contextlib.suppress(ProcessLookupError):
                os.kill(busy[0], signal.SIGKILL)
            self.assertEqual(json.loads(run.communicate(timeout=120)[0]), local)
        self.assertEqual(len(client.nthreads()), 1)

    def test_what_is_missing_is_said(self):
        self.put_job(job(2))
        self.environment["NSYS_DASK_SCHEDULER_FILE"] = "gone.json"
        self.refuses("job", "NSYS_DASK_SCHEDULER_FILE names gone.json")
        self.put("gone.json", "{}")
        self.environment["GPUSIGHT_PYTHON"] = "/no/python"
        self.refuses("job", "cannot run /no/python")
