"""Jobs with several groups of ranks, pipelines, slow nodes, cycles, and no dates."""

import json
import random

from common import ALL_REDUCE, MS, Case, job, span


class Simulation:
    """Ranks that compute and meet, with a little noise, on clocks that are right."""

    def __init__(self, ranks):
        self.now, self.events = [1_700_000_000_000_000] * ranks, [[] for _ in range(ranks)]
        self.chance = random.Random(1)

    def run(self, rank, name, end, **args):
        self.events[rank].append(span("kernel", name, self.now[rank], end - self.now[rank], **args))
        self.now[rank] = end + 2

    def work(self, rank, us):
        self.run(rank, "gemm", self.now[rank] + us + self.chance.randrange(us // 50))

    def meet(self, ranks, group):
        end = max(self.now[rank] for rank in ranks) + 200
        for rank in ranks:
            args = {"Process Group Name": group, "correlation": len(self.events[rank]) + 1}
            self.run(rank, ALL_REDUCE, end + self.chance.randrange(5), **args)

    def traces(self):
        return [{"distributedInfo": {"rank": rank}, "traceEvents": own} for rank, own in enumerate(self.events)]


class Layouts(Case):
    def analysis(self, traces):
        self.put_job(traces)
        result = self.json("analyze", "job")
        return result, [finding for finding in result["findings"] if finding["kind"] == "straggler"]

    def test_those_who_wait_in_one_group_are_not_blamed_in_the_next(self):
        ranks = Simulation(16)
        for _ in range(10):
            for _ in range(4):
                for rank in range(16):
                    ranks.work(rank, 3500 if rank == 6 else 2500)
                for first in range(0, 16, 4):
                    ranks.meet(range(first, first + 4), f"tensor {first}")
            for first in range(4):
                ranks.meet(range(first, 16, 4), f"data {first}")
        for rank, events in enumerate(ranks.events):
            for event in events:
                event["ts"] += rank // 4 * 2000
        result, [straggler] = self.analysis(ranks.traces())
        for rank, trace in enumerate(result["ranks"]["traces"]):
            self.assertAlmostEqual(trace["correction_ns"], rank // 4 * -2 * MS, delta=20_000)
        self.assertEqual(straggler["ranks"], [6])
        self.assertAlmostEqual(straggler["cost_ns"], 40 * MS, delta=2 * MS)
        for key in ["wait_ns", "transfer_ns"]:
            self.assertEqual(result["ranks"]["collectives"][0][key], sum(gpu[key] for gpu in result["devices"]) // 16)

    def test_the_right_clocks_of_a_pipeline_are_left_alone(self):
        ranks = Simulation(8)
        for _ in range(6):
            for order, us in [(range(8), 2000), (range(7, -1, -1), 4000)]:
                for at in list(range(8)) * 8:
                    ranks.work(order[at], us)
                    if at < 7:
                        ranks.meet(order[at : at + 2], "pipeline")
        result, _ = self.analysis(ranks.traces())
        self.assertLess(max(abs(trace["correction_ns"]) for trace in result["ranks"]["traces"]), 20_000)

    def test_a_slow_node_is_one_finding(self):
        _, [straggler] = self.analysis(job(32, work=lambda rank, step: 5000 * (8 <= rank < 16)))
        self.assertEqual((straggler["ranks"], straggler["cost_ns"]), (list(range(8, 16)), 60 * MS))

    def test_long_waits_without_a_straggler_are_told_of(self):
        self.put_job(job(8, 16, work=lambda rank, step: 20_000 * (rank == step % 8)))
        self.assertIn(
            "take turns at being late, so each waits 280 ms", " ".join(self.gpusight("analyze", "job").stdout.split())
        )
        self.put_job(job(8, work=lambda rank, step: 5000 * (rank > 0)))
        self.assertIn("uneven: rank 0 waits 60.0 ms", " ".join(self.gpusight("analyze", "job").stdout.split()))

    def test_ranks_without_dates_in_a_folder_for_each_host(self):
        ranks = Simulation(4)
        for step in range(200):
            for rank in range(4):
                ranks.work(rank, 10_000)
            if step == 100:
                ranks.run(2, "gemm", ranks.now[2] + 80_000)
            ranks.meet(range(4), "all")
        (self.folder / "out").mkdir()
        for rank, events in enumerate(ranks.events):
            boot_us = 1_699_990_000_000_000 - rank // 2 * 3_000_000_000
            early = span("kernel", "fill", events[0]["ts"] - 700_000 * (rank + 1), 5)
            rows = [
                f'"{one["name"]}",{one["ts"] - boot_us}000,{one["ts"] + one["dur"] - boot_us}000\n'
                for one in [early, *events]
            ]
            self.put(
                f"out/host{rank // 2}/{rank}_kernel_trace.csv",
                "Kernel_Name,Start_Timestamp,End_Timestamp\n" + "".join(rows),
            )
        found = self.json("analyze", "out")["ranks"]
        self.assertEqual((found["straggler_rank"], found["collectives"][0]["count"]), (2, 200))
        for rank, trace in enumerate(found["traces"]):
            self.assertAlmostEqual(trace["offset_ns"], -700 * MS * rank, delta=10_000)

    def test_of_several_cycles_the_last_is_taken(self):
        for cycle in range(2):
            traces = job(
                4, work=lambda rank, step, late=cycle: 5000 * (rank == late), clock=lambda _, at=cycle: at * 10**6
            )
            names = self.put_job(traces, f"job/host_{{}}.{cycle}.pt.trace.json")
        self.put("job/rank0_config.json", json.dumps({"rate": 1}))
        result = self.json("analyze", "job")
        self.assertEqual([trace["trace"] for trace in result["ranks"]["traces"]], names)
        self.assertEqual(result["ranks"]["straggler_rank"], 1)
        self.assertRegex(" ".join(result["warnings"]), "^a file is left out.*without 4 earlier traces")
