"""Reads the exports back with Google's protos and with DuckDB, and holds them to plain SQL on the trace."""

import os
import re
import sqlite3
import subprocess
import tempfile
import unittest
from collections import Counter
from contextlib import closing
from pathlib import Path

import duckdb
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

ROOT = Path(__file__).parents[2]
# Several GPUs and processes; graphs and negative times; many kernels for one launch; GPU metrics.
REAL = [
    "v2026.2-2gpu-nccl-before-sliced",
    "jetson-orin-tensorrt-vlm",
    "gh200-graph-nodes-pdl",
    "a100-gpumetrics-streamed",
]
KERNELS = "SELECT start, end, value FROM CUPTI_ACTIVITY_KIND_KERNEL JOIN StringIds ON id = demangledName"
CALLS = "SELECT start, end, value FROM CUPTI_ACTIVITY_KIND_RUNTIME JOIN StringIds ON id = nameId"
RANGES = """SELECT start, end, globalTid & 0xffffff FROM NVTX_EVENTS WHERE eventType IN (59, 60)"""
LAUNCHES = """SELECT min(r.start), k.start FROM CUPTI_ACTIVITY_KIND_KERNEL k JOIN CUPTI_ACTIVITY_KIND_RUNTIME r
    ON r.correlationId = k.correlationId AND r.globalTid >> 24 = k.globalPid >> 24 GROUP BY k.rowid"""
SAMPLES = "SELECT timestamp, value FROM GPU_METRICS WHERE value >= 0"


def gpusight(*arguments):
    command = [os.environ["GPUSIGHT_TEST_BINARY"], *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True)


def rows(trace, sql):
    with closing(sqlite3.connect(f"file:{trace}?mode=ro", uri=True)) as database:
        try:
            return Counter(database.execute(sql))
        except sqlite3.OperationalError as error:
            if "no such table" not in str(error):
                raise
            return Counter()


class Decoded:
    """A Perfetto trace, with its slices paired up as the trace processor does it."""

    def __init__(self, path, shift):
        self.tracks, names, events = {}, {}, []
        for packet in Trace.FromString(path.read_bytes()).packet:
            assert packet.trusted_packet_sequence_id
            names.update((name.iid, name.name) for name in packet.interned_data.event_names)
            if packet.HasField("track_descriptor"):
                track = packet.track_descriptor
                assert track.uuid not in self.tracks and (not track.parent_uuid or track.parent_uuid in self.tracks)
                self.tracks[track.uuid] = track
            elif packet.HasField("track_event"):
                event = packet.track_event
                name = names[event.name_iid] if event.name_iid else None
                events.append((packet.timestamp - shift, event, name))
        self.slices, self.samples, self.flows, stacks, sources = [], [], Counter(), {}, {}
        for time, event, name in sorted(events, key=lambda event: event[0]):
            track = self.tracks[event.track_uuid]
            sources.update(dict.fromkeys(event.flow_ids, time))
            self.flows.update((sources.pop(flow), time) for flow in event.terminating_flow_ids)
            if event.type == TrackEvent.TYPE_SLICE_BEGIN:
                stacks.setdefault(track.uuid, []).append((time, name, event))
            elif event.type == TrackEvent.TYPE_SLICE_END:
                start, name, begin = stacks[track.uuid].pop()
                self.slices.append((track, start, time, name, begin))
            elif event.type == TrackEvent.TYPE_COUNTER:
                assert track.HasField("counter")
                self.samples.append((track, time, event.double_counter_value))
        assert not sources and not any(stacks.values())

    def on(self, prefix):
        return [one for one in self.slices if one[0].name.startswith(prefix)]


class Export(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        gpusight("demo", "-o", cls.folder)
        cls.demo = cls.folder / "demo.sqlite"
        corpus = os.environ.get("GPUSIGHT_TEST_CORPUS")
        cls.traces = [cls.demo, *(Path(corpus, "traces/nsys", f"{name}.sqlite") for name in REAL if corpus)]

    def perfetto(self, trace):
        said = gpusight("export", trace, "--as", "perfetto", "-o", self.folder / "t.pftrace").stderr
        shift = re.search(r"\((\d+) ns\) later", said)
        return Decoded(self.folder / "t.pftrace", int(shift[1]) if shift else 0)

    def parquet(self, trace):
        gpusight("export", trace, "--as", "parquet", "-o", self.folder / "tables")
        return duckdb.connect(config={"file_search_path": str(self.folder)})

    def test_perfetto_has_every_slice_flow_and_sample(self):
        for trace in self.traces:
            with self.subTest(trace.name):
                found = self.perfetto(trace)
                kernels = [one[1:4] for one in found.on("Stream") if not one[3].startswith("[CUDA")]
                self.assertTrue(kernels and Counter(kernels) == rows(trace, KERNELS))
                self.assertTrue(Counter(one[1:4] for one in found.on("CUDA calls")) == rows(trace, CALLS))
                ranges = [(*one[1:3], found.tracks[one[0].parent_uuid].thread.tid) for one in found.on("NVTX")]
                self.assertTrue(Counter(ranges) == rows(trace, RANGES))
                launches = rows(trace, LAUNCHES)
                self.assertTrue(launches and launches <= found.flows)
                metrics = [one[1:] for one in found.samples if "metrics" in found.tracks[one[0].parent_uuid].name]
                self.assertTrue(Counter(metrics) == rows(trace, SAMPLES))

    def test_perfetto_has_shapes_copies_and_memory(self):
        found = self.perfetto(self.demo)
        softmax = next(one[4] for one in found.slices if "softmax" in one[3])
        notes = {note.name: note.string_value for note in softmax.debug_annotations}
        self.assertEqual(notes, {"grid": "2048x1x1", "block": "256x1x1"})
        copies = [(*one[1:3], one[4].debug_annotations[0].uint_value) for one in found.on("Copies")]
        self.assertEqual(Counter(copies), rows(self.demo, "SELECT start, end, bytes FROM CUPTI_ACTIVITY_KIND_MEMCPY"))
        use = """SELECT max(used) FROM (SELECT sum(bytes * (1 - 2 * memoryOperationType)) OVER (ORDER BY start) used
            FROM CUDA_GPU_MEMORY_USAGE_EVENTS WHERE memKind = 2)"""
        peak = max(one[2] for one in found.samples if one[0].name == "Device memory")
        self.assertIn((peak,), rows(self.demo, use))

    def test_parquet_equals_the_trace(self):
        kinds = "CUPTI_ACTIVITY_KIND"
        pairs = [
            ("start_ns, end_ns, name", "kernels", KERNELS),
            (
                "duration_ns, device, pid, stream, correlation_id, grid_x, grid_z, block_y",
                "kernels",
                f"""SELECT end - start, deviceId, globalPid >> 24 & 0xffffff, streamId, correlationId, gridX, gridZ,
                    blockY FROM {kinds}_KERNEL""",
            ),
            ("start_ns, end_ns", "graphs", f"SELECT start, end FROM {kinds}_GRAPH_TRACE"),
            (
                "start_ns, bytes, direction = 'host to device', coalesce(host_memory = 'pageable', false)",
                "copies",
                f"SELECT start, bytes, copyKind IN (1, 3), 0 IN (srcKind, dstKind) FROM {kinds}_MEMCPY",
            ),
            ("start_ns, bytes", "memsets", f"SELECT start, bytes FROM {kinds}_MEMSET"),
            ("start_ns, end_ns, name", "api_calls", CALLS),
            ("start_ns, end_ns", "os_calls", "SELECT start, end FROM OSRT_API WHERE eventClass = 27"),
            ("start_ns, end_ns, tid", "ranges", RANGES),
            ("start_ns", "marks", "SELECT start FROM NVTX_EVENTS WHERE eventType = 34"),
            (
                "time_ns, bytes, operation = 'free'",
                "allocations",
                "SELECT start, bytes, memoryOperationType FROM CUDA_GPU_MEMORY_USAGE_EVENTS",
            ),
            ("time_ns, value", "counters", SAMPLES),
        ]
        for trace in self.traces:
            duck = self.parquet(trace)
            for columns, table, sql in pairs:
                with self.subTest(trace.name, table=table):
                    found = duck.sql(f"SELECT {columns} FROM 'tables/{table}.parquet'").fetchall()
                    self.assertTrue(Counter(found) == rows(trace, sql))

    def test_a_capture_of_the_driver(self):
        log = self.demo.with_name("bpftrace.log")
        log.write_text(
            "[5.9][a b:7] nvidia_mmap (0x0) 9us\n"
            "[6.0][c:8] NV_ESC_RM_FREE (0x29) 2us\n    status=0x56\n!!! POINT OF INTEREST !!!\n"
        )
        duck = self.parquet(log)
        calls = duck.sql("SELECT start_ns, duration_ns, process, pid, name, status FROM 'tables/driver_calls.parquet'")
        expected = [
            (0, 9000, "a b", 7, "nvidia_mmap", None),
            (999_998_000, 2000, "c", 8, "NV_ESC_RM_FREE", "NV_ERR_NOT_SUPPORTED"),
        ]
        self.assertEqual(calls.fetchall(), expected)
        self.assertEqual(duck.sql("FROM 'tables/driver_markers.parquet'").fetchall(), [(10**9, "key")])

    def test_the_manuals_queries_find_the_demos_faults(self):
        duck = self.parquet(self.demo)
        queries = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/export.md").read_text(), re.DOTALL)
        slowest, by_range, bandwidth = (duck.sql(query).fetchall() for query in queries)
        self.assertEqual([(row[0], round(row[-1])) for row in slowest[:3]], [("softmax_rows", 30)] * 3)
        self.assertEqual([row[0] for row in by_range[:2]], ["forward", "backward"])
        self.assertEqual((bandwidth[0][1], round(bandwidth[0][-1])), ("pageable", 7))
