"""JSON and CSV as people save them, cut short, and beyond the limits."""

import csv
import gzip
import io
import json
import sqlite3
from contextlib import closing

from common import TRACES, Case, job, span


def kernels(*times):
    events = [span("kernel", "k", "START", "LENGTH") for _ in times]
    text = json.dumps({"schemaVersion": 1, "traceEvents": events})
    for start, length in times:
        text = text.replace('"START"', start, 1).replace('"LENGTH"', length, 1)
    return text


class OddFiles(Case):
    def work(self, content):
        return self.json("stats", self.put("trace", content))["reports"]

    def gpu(self, content):
        return self.json("info", self.put("trace", content))["devices"][0]

    def test_nanoseconds_are_exact_where_a_double_is_not(self):
        gpu = self.gpu(kernels(("1752839461731564.753", "0.001"), ("1752839461731564.759", "1.5e-2")))
        self.assertEqual((gpu["busy_ns"], gpu["span_ns"]), (16, 21))

    def test_a_record_of_synchronisation_is_no_work(self):
        [trace] = job(1)
        clean = self.work(json.dumps(trace))
        trace["traceEvents"].append({**trace["traceEvents"][-1], "cat": "cuda_sync", "name": "Stream Sync"})
        self.assertEqual(self.work(json.dumps(trace)), clean)

    def test_a_trace_of_the_cpu_alone_says_what_to_record(self):
        trace = {"traceEvents": [span("cpu_op", "aten::mm", 5, 10)]}
        self.assertIn(
            "ProfilerActivity.CUDA", self.json("info", self.put("cpu.json", json.dumps(trace)))["warnings"][0]
        )

    def test_bare_quotes_in_the_name_of_a_function(self):
        name = 'Library("a", "b")\n(1): <module>'
        events = [span("python_function", "NAME", 1, 9), span("kernel", "k", 5, 1)]
        self.put("quotes.json", json.dumps({"traceEvents": events}).replace("NAME", name))
        work, ranges = self.json("stats", "quotes.json", "-r", "work,nvtx_sum")["reports"]
        self.assertEqual([work["rows"][0]["name"], ranges["rows"][0]["name"]], ["k", f"python:{name}"])

    def test_the_ranges_of_a_newer_rpd_have_their_names_in_another_table(self):
        self.put("new.rpd", (TRACES / "other/rocm-matmul.rpd").read_bytes())
        with closing(sqlite3.connect(self.folder / "new.rpd")) as database:
            database.executescript("""
                CREATE TABLE rocpd_ustring (id INTEGER PRIMARY KEY, string);
                INSERT INTO rocpd_ustring VALUES (5, 'forward');
                INSERT INTO rocpd_string VALUES (9000, 'UserMarker');
                UPDATE rocpd_api SET apiName_id = 9000, args_id = 5 WHERE id = 1""")
        [row] = self.json("stats", "new.rpd", "-r", "nvtx_sum")["reports"][0]["rows"]
        self.assertEqual(row["name"], ":forward")

    def test_json_in_other_forms(self):
        [trace] = job(1)
        text = json.dumps(trace, indent=1)
        clean = self.work(text)
        self.assertEqual([row["count"] for row in clean[0]["rows"]], [12, 12])
        forms = {
            "mark and CRLF": "\ufeff\r\n" + text.replace("\n", "\r\n\r\n"),
            "UTF-16": text.encode("utf-16"),
            "sorted keys": json.dumps(trace, sort_keys=True, separators=(",", ":")),
            "only the list": json.dumps(trace["traceEvents"]),
            "gzip": gzip.compress(text.encode()),
            "what PyTorch adds": text.replace('"stream": 7', '"stream": 7, "rate": inf, "x": -nan, "y": "a\tb"'),
        }
        for name, form in forms.items():
            self.assertEqual(self.work(form), clean, name)

    def test_json_that_is_cut_anywhere_gives_its_whole_events(self):
        text = kernels(*[(str(10 * at), "5") for at in range(1, 4)])
        for length in range(text.index("}}") + 2, len(text), 7):
            info = self.json("info", self.put("cut.json", text[:length]))
            self.assertEqual(info["devices"][0]["kernels"], text[:length].count("}}"), length)
            self.assertIn("cut short", info["warnings"][0])
        packed = gzip.compress(json.dumps(job(1, 2000)[0]).encode())
        info = self.json("info", self.put("cut.json.gz", packed[: len(packed) // 2]))
        self.assertTrue(1500 < info["devices"][0]["kernels"] < 2500 and "cut short" in info["warnings"][0])

    def test_limits_and_foreign_json(self):
        head = '{"schemaVersion": 1, "traceEvents": [{"args": {"x": '
        self.refuses(self.put("deep.json", head + "[" * 100_000), "128")
        self.refuses(self.put("long.json", head + '"' + "a" * (65 << 20) + '"}}]}'), "64 MiB")
        bomb = gzip.compress(head[:36].encode()) + gzip.compress(b" " * 10_000_000) * 30
        self.refuses(self.put("bomb.json.gz", bomb), "500")
        self.refuses(self.put("other.json", '{"name": "a package"}'), "no trace")
        self.refuses(self.put("broken.json", kernels(("1", "2"), ("3", "4")).replace("}},", "}}@,")), "byte")

    def test_csv_in_other_forms(self):
        table = list(csv.reader((TRACES / "other/rocprofv3-prefill-kernel_trace.csv").read_text().splitlines()))[:40]

        def written(rows, **how):
            text = io.StringIO()
            csv.writer(text, **{"lineterminator": "\n", **how}).writerows(rows)
            return text.getvalue()

        clean = self.work(written(table))
        self.assertEqual(sum(row["count"] for row in clean[0]["rows"]), 39)
        forms = {
            "mark and CRLF": "\ufeff" + written(table, lineterminator="\r\n"),
            "semicolons": written(table, delimiter=";"),
            "tabs in UTF-16": written(table, delimiter="\t").encode("utf-16"),
            "moved": written(row[::-1] for row in table),
            "capitals": written([[name.upper() for name in table[0]], *table[1:]]),
            "blank lines": "\n" + written(table, lineterminator="\n\n"),
        }
        for name, form in forms.items():
            self.assertEqual(self.work(form), clean, name)
        self.assertEqual(self.gpu(written(table)[:-30])["kernels"], 38)
        self.refuses(self.put("total.csv", written([*table, ["Total", *[""] * 8, *table[1][9:]]])), "names no kernel")
        table[5][9] = "1.23457E+14"
        self.refuses(self.put("rounded.csv", written(table)), "row 5")
