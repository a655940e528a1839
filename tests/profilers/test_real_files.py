"""The corpus's traces of other profilers, against a reading in Python or SQL, and against HolisticTraceAnalysis."""

import csv
import gzip
import json
import logging
import os
import sqlite3
import subprocess
import warnings
from collections import Counter, defaultdict
from contextlib import closing
from decimal import Decimal

from common import TRACES, Case

OTHER = TRACES / "other"
KINETO = sorted(OTHER.glob("kineto-*"))


def events(path):
    whole = json.loads(gzip.decompress(path.read_bytes()), parse_float=Decimal, strict=False)
    return [event for event in whole["traceEvents"] if event.get("ph") == "X"]


def rows(path, sql):
    with closing(sqlite3.connect(f"file:{path}?mode=ro&immutable=1", uri=True)) as database:
        return database.execute(sql).fetchall()


def tally(pairs):
    sums = defaultdict(lambda: [0, 0])
    for name, ns in pairs:
        sums[name] = [sums[name][0] + 1, sums[name][1] + ns]
    return dict(sums)


class RealFiles(Case):
    def table(self, path, report):
        found = self.json("stats", path, "-r", report)["reports"][0]["rows"]
        return {row["name"]: [row["count"], row["total_ns"]] for row in found}

    def total(self, path, report):
        return [sum(column) for column in zip([0, 0], *self.table(path, report).values(), strict=True)]

    def holds(self, path, kernels, transfers=(), calls=()):
        self.assertEqual(self.table(path, "cuda_gpu_kern_sum"), tally(kernels))
        self.assertEqual(self.total(path, "cuda_gpu_mem_time_sum"), [len(transfers), sum(transfers)])
        self.assertEqual(self.total(path, "cuda_api_sum"), [len(calls), sum(calls)])

    def test_kineto(self):
        self.assertEqual(len(KINETO), 5)
        for path in KINETO:
            with self.subTest(path.name):
                of = defaultdict(list)
                for event in events(path):
                    of[event.get("cat", "").lower().removeprefix("gpu_")].append(
                        (event["name"], int(event["dur"] * 1000))
                    )
                lengths = [
                    [ns for kind in kinds for _, ns in of[kind]]
                    for kinds in (["memcpy", "memset"], ["runtime", "cuda_runtime", "cuda_driver"])
                ]
                self.holds(path, of["kernel"], *lengths)

    def test_the_breakdown_is_that_of_holistic_trace_analysis(self):
        os.environ["HTA_DISABLE_NS_ROUNDING"] = "1"
        from hta.trace_analysis import TraceAnalysis

        logging.disable(logging.WARNING)
        self.enterContext(warnings.catch_warnings(action="ignore"))
        for path in KINETO:
            with self.subTest(path.name):
                peer = TraceAnalysis(trace_files={0: str(path)}, trace_dir=str(OTHER), include_last_profiler_step=True)
                theirs = peer.get_temporal_breakdown(visualize=False).iloc[0]
                [ours] = self.json("analyze", path)["devices"]
                ours["rest_ns"] = ours["exposed_communication_ns"] + ours["exposed_copy_ns"]
                for key, column in {
                    "idle": "idle",
                    "compute": "compute",
                    "rest": "non_compute",
                    "span": "kernel",
                }.items():
                    # Its times are doubles of microseconds since a boot, each rounded to about a nanosecond.
                    self.assertAlmostEqual(ours[f"{key}_ns"], theirs[f"{column}_time(us)"] * 1000, delta=100, msg=key)

    def test_a_kernel_is_traced_to_its_operator(self):
        path = OTHER / "kineto-h100-qwen.json.gz"
        all = events(path)
        operators = [event for event in all if event["name"] == "aten::addmm"]
        launched = {
            call["args"]["correlation"]
            for call in all
            if call["cat"] in ("cuda_runtime", "cuda_driver")
            and any(0 <= call["ts"] - operator["ts"] <= operator["dur"] for operator in operators)
        }
        expected = Counter(
            event["name"] for event in all if event["cat"] == "kernel" and event["args"]["correlation"] in launched
        )
        found = self.json("stats", path, "-r", "cuda_gpu_kern_sum", "--range", "aten::addmm")["reports"][0]["rows"]
        self.assertEqual((len(operators), {row["name"]: row["count"] for row in found}), (72, expected))

    def test_rocprofv3(self):
        path = OTHER / "rocprofv3-prefill-kernel_trace.csv"
        table = csv.DictReader(path.read_text().splitlines())
        self.holds(
            path, [(row["Kernel_Name"], int(row["End_Timestamp"]) - int(row["Start_Timestamp"])) for row in table]
        )

        path = OTHER / "rocprofv3-results.json.gz"
        [tool] = json.loads(gzip.decompress(path.read_bytes()))["rocprofiler-sdk-tool"]
        names = {symbol["kernel_id"]: symbol["formatted_kernel_name"] for symbol in tool["kernel_symbols"]}
        records = tool["buffer_records"]["kernel_dispatch"]
        self.holds(
            path,
            [
                (names[one["dispatch_info"]["kernel_id"]], one["end_timestamp"] - one["start_timestamp"])
                for one in records
            ],
        )

    def test_rpd(self):
        path = OTHER / "rocm-matmul.rpd"
        ops = rows(path, "SELECT opType = 'KernelExecution', description, end - start FROM op")
        calls = rows(path, "SELECT end - start FROM api WHERE apiName LIKE 'hip%'")
        self.holds(path, [op[1:] for op in ops if op[0]], [op[2] for op in ops if not op[0]], [ns for (ns,) in calls])

    def test_nvprof(self):
        path = OTHER / "nvprof-jetson-tx1-yolo.nvvp"
        kernels = rows(
            path,
            "SELECT value, end - start FROM CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL JOIN StringTable s ON s._id_ = name",
        )
        names = subprocess.check_output(["c++filt", *(name for name, _ in kernels)], text=True).splitlines()
        lengths = [
            [ns for kind in kinds for (ns,) in rows(path, f"SELECT end - start FROM CUPTI_ACTIVITY_KIND_{kind}")]
            for kinds in (["MEMCPY", "MEMSET"], ["RUNTIME", "DRIVER"])
        ]
        self.holds(path, zip(names, (ns for _, ns in kernels), strict=True), *lengths)
        calls = self.table(path, "cuda_api_sum")
        self.assertEqual(calls["cudaLaunchKernel"][0] + calls["cuLaunchKernel"][0], len(kernels))

    def test_every_command_takes_each(self):
        paths = sorted(OTHER.iterdir())
        self.assertEqual(len(paths), 9)
        for path, other in zip(paths, paths[1:] + paths[:1], strict=True):
            with self.subTest(path.name):
                for command in [
                    "info",
                    "plot -o plots",
                    "report -o r.html",
                    "export --as perfetto -o p",
                    "export --as parquet -o t",
                ]:
                    self.gpusight(*command.split(), path)
                self.assertIn(self.json("diff", path, other)["verdict"], ["faster", "slower", "same", "unclear"])
                self.assertIn("only traces of Nsight Systems", self.gpusight("scrub", path, "-o", "s", status=1).stderr)
                self.assertNotIn("nsys closed", self.gpusight("analyze", "--all", path).stdout)

    def test_the_late_rank_is_the_one_with_the_short_kernel(self):
        paths = [TRACES / "nsys" / f"a100-nccl-rank{rank}.sqlite" for rank in (0, 4)]
        tables = "CUPTI_ACTIVITY_KIND_KERNEL, TARGET_INFO_SESSION_START_TIME"
        sql = f"SELECT utcEpochNs + start, utcEpochNs + end FROM {tables}"
        [first], [late] = (rows(path, sql) for path in paths)
        result = self.json("analyze", *paths)
        ranks, finding = result["ranks"], result["findings"][0]
        self.assertEqual((ranks["straggler_rank"], ranks["uncertainty_ns"]), (4, abs(late[1] - first[1])))
        self.assertAlmostEqual(ranks["late_ns"], late[0] - first[0], delta=ranks["uncertainty_ns"])
        self.assertIn("Rank 4 arrives 167 ms late", finding["title"])
        self.assertIn("was not traced", finding["evidence"][1])
