"""Runs the binary, and makes up the traces of a job as PyTorch writes them."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

BINARY = os.environ["GPUSIGHT_TEST_BINARY"]
TRACES = Path(os.environ["GPUSIGHT_TEST_CORPUS"]) / "traces"
MS = 1_000_000
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevComm*, unsigned long, ncclWork*)"


def span(category, name, start_us, length_us, **args):
    place = {"pid": 0, "tid": 7} if category == "kernel" else {"pid": 40, "tid": 40}
    return {"ph": "X", "cat": category, "name": name, **place, "ts": start_us, "dur": length_us, "args": args}


def job(ranks, steps=12, work=lambda rank, step: 0, host=lambda rank, step: 0, clock=lambda rank: 0, says_rank=True):
    """Each step is `load` on the host, a kernel of 10 ms, and an all-reduce that ends 2 ms after the last has come.

    `work` and `host` give the microseconds that those take longer, and `clock` those by which a clock is wrong.
    """
    events, now = [[] for _ in range(ranks)], 1_700_000_000_000_000
    for step in range(steps):
        launches = [now + 100 + host(rank, step) for rank in range(ranks)]
        arrivals = [launches[rank] + 20 + 10_000 + step * 37 % 400 + work(rank, step) for rank in range(ranks)]
        end = max(arrivals) + 2000
        for rank, (launch, arrival) in enumerate(zip(launches, arrivals, strict=True)):
            first, second = ({"correlation": 2 * step + number, "device": 0, "stream": 7} for number in (1, 2))
            rows = [
                span("user_annotation", f"ProfilerStep#{step}", now, end - now),
                span("user_annotation", "load", now, launch - now),
                span("cpu_op", "aten::mm", launch, 10),
                span("cuda_runtime", "cudaLaunchKernel", launch + 1, 5, **first),
                span("cuda_runtime", "cudaLaunchKernel", launch + 12, 5, **second),
                span("cuda_runtime", "cudaStreamSynchronize", launch + 19, end - launch - 19),
                span("kernel", "gemm", launch + 20, arrival - launch - 20, **first),
                span("kernel", ALL_REDUCE, arrival, end - arrival, **second),
            ]
            events[rank] += [{**row, "ts": row["ts"] + clock(rank)} for row in rows]
        now = end
    about = [{"distributedInfo": {"rank": rank, "world_size": ranks}} if says_rank else {} for rank in range(ranks)]
    return [{"schemaVersion": 1, **about[rank], "traceEvents": events[rank]} for rank in range(ranks)]


class Case(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder)}

    def gpusight(self, *words, status=0):
        command = [BINARY, *map(str, words)]
        run = subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, text=True, timeout=120
        )
        self.assertEqual(run.returncode, status, run.stderr)
        return run

    def json(self, *words):
        return json.loads(self.gpusight(*words, "--format", "json").stdout)

    def refuses(self, name, reason):
        self.assertIn(reason, self.gpusight("analyze", name, status=1).stderr)

    def put(self, name, content):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    def put_job(self, traces, pattern="job/worker{}.json"):
        return [self.put(pattern.format(rank), json.dumps(trace)) for rank, trace in enumerate(traces)]
