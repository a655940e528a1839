"""Jobs of made-up ranks, whose faults are planted."""

import json
import random
import sqlite3
from contextlib import closing

from common import MS, Case, job


def only(rank, us):
    return lambda own, step: us if own == rank else 0


class Ranks(Case):
    def analysis(self, traces):
        self.put_job(traces)
        return self.json("analyze", "job")

    def straggler(self, result):
        return next(finding for finding in result["findings"] if finding["kind"] == "straggler")

    def test_a_rank_with_more_work_is_found_whatever_the_clocks_say(self):
        errors = [0, 4000, -9000, 300, 30_000, -50]
        result = self.analysis(job(6, work=only(3, 5000), clock=errors.__getitem__))
        ranks = result["ranks"]
        self.assertEqual((ranks["straggler_rank"], ranks["late_ns"], ranks["uncertainty_ns"]), (3, 60 * MS, 0))
        self.assertEqual([trace["correction_ns"] for trace in ranks["traces"]], [-1000 * error for error in errors])
        split = [(gpu["wait_ns"], gpu["transfer_ns"]) for gpu in result["devices"]]
        self.assertEqual(split, [(0 if rank == 3 else 60 * MS, 24 * MS) for rank in range(6)])
        self.assertIn(
            "worked for 60.0 ms longer than the others', mostly on `gemm`", self.straggler(result)["evidence"][1]
        )
        self.assertEqual(result["steps"]["source"], "profiler-step")

    def test_a_rank_whose_host_is_behind_in_one_step(self):
        result = self.analysis(job(4, host=lambda rank, step: 80_000 * ((rank, step) == (2, 7))))
        self.assertEqual((result["ranks"]["straggler_rank"], result["ranks"]["late_ns"]), (2, 80 * MS))
        self.assertRegex(self.straggler(result)["evidence"][1], "idle for 80.0 ms longer.*`load`")

    def test_ranks_that_take_turns_at_being_late_have_no_straggler(self):
        for seed, ranks in enumerate([2, 3, 4, 8, 16]):
            chance = random.Random(seed)
            ranks = self.analysis(job(ranks, 40, work=lambda *_, chance=chance: chance.randrange(3000)))["ranks"]
            self.assertEqual((ranks["straggler"], ranks["collectives"][0]["count"]), (None, 40), seed)

    def test_captures_that_begin_at_different_steps_are_matched_by_time(self):
        traces = job(3, work=only(1, 5000))
        traces[0]["traceEvents"][: 2 * 8] = traces[2]["traceEvents"][: 3 * 8] = []
        result = self.analysis(traces)
        self.assertEqual([gpu["matched_collectives"] for gpu in result["devices"]], [10, 10, 9])
        self.assertEqual((result["ranks"]["straggler_rank"], result["ranks"]["late_ns"]), (1, 50 * MS))

    def test_missing_and_damaged_ranks_are_named_and_the_rest_count(self):
        names = self.put_job(job(6, work=only(4, 5000)))
        (self.folder / names[1]).unlink()
        self.put(names[2], b"")
        self.put(names[3], (self.folder / names[3]).read_text().replace("}},", "}}@,"))
        self.put("job/config.json", '{"batch": 8}')
        result = self.json("analyze", "job")
        ranks = result["ranks"]
        self.assertEqual((ranks["count"], ranks["straggler_rank"], ranks["missing"]), (3, 4, [{"first": 1, "last": 1}]))
        self.assertEqual([(file["rank"], file["trace"]) for file in ranks["left_out"]], [(2, names[2]), (3, names[3])])
        self.assertEqual(len(result["warnings"]), 3)

    def test_a_rank_comes_from_the_name_if_the_trace_has_none(self):
        names = self.put_job(job(12, work=only(10, 5000), says_rank=False), "job/run77_{}.json")
        self.assertEqual(self.json("analyze", "job")["ranks"]["straggler"], names[10])

    def test_summaries_answer_as_their_traces_do(self):
        names = self.put_job(job(4, 200, work=only(1, 5000), clock=lambda rank: 700 * rank))
        (self.folder / "small").mkdir()
        for rank, name in enumerate(names):
            self.gpusight("summarize", name, "-o", f"small/worker{rank}.gpusight")
            self.assertLess((self.folder / f"small/worker{rank}.gpusight").stat().st_size, 50_000)
        expected = self.gpusight("analyze", "job", "-f", "json").stdout
        found = self.gpusight("analyze", "small", "-f", "json").stdout
        self.assertEqual(found.replace("small/", "job/").replace(".gpusight", ".json"), expected)
        mixed = self.json("analyze", *names[:2], "small/worker2.gpusight", "small/worker3.gpusight")
        self.assertEqual(mixed["ranks"]["late_ns"], json.loads(expected)["ranks"]["late_ns"])
        self.assertIn("summary", self.gpusight("stats", "small/worker0.gpusight", status=1).stderr)

        with closing(sqlite3.connect(self.folder / "small/worker3.gpusight")) as database, database:
            database.execute("UPDATE summary SET json = json_set(json, '$.timing.names', json('[]'))")
        [left_out] = self.json("analyze", "small")["ranks"]["left_out"]
        self.assertEqual((left_out["rank"], "contradicts itself" in left_out["reason"]), (3, True))

    def test_the_map_names_every_rank_and_the_report_holds_it(self):
        self.put_job(job(5, work=only(3, 5000)))
        self.gpusight("plot", "job", "-o", "out", "--as", "svg")
        drawn = (self.folder / "out/ranks.svg").read_text()
        for rank in range(5):
            self.assertIn(f"rank {rank}", drawn)
        self.gpusight("report", "job", "-o", "job.html")
        self.assertNotIn(str(self.folder), (self.folder / "job.html").read_text())
