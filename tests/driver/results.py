"""Reads what a capture has left."""

import json
import os
import sqlite3
import subprocess
import tempfile
import unittest
from contextlib import closing
from pathlib import Path

BINARY = os.environ["GPUSIGHT_TEST_BINARY"]
MS = 1_000_000


class Case(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        cls.scratch = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.out = Path(os.environ.get("GPUSIGHT_TEST_KEEP", cls.scratch), cls.__name__)
        cls.out.mkdir(parents=True)

    def text(self, name):
        return (self.out / name).read_text()

    def summary(self, name):
        self.assertTrue(self.text(f"{name}.json"), self.text(f"{name}.err"))
        return json.loads(self.text(f"{name}.json"))

    def counts(self, name):
        calls = [call for call in self.summary(name)["calls"] if not call["own"]]
        return {call["name"]: sum(c["count"] for c in calls if c["name"] == call["name"]) for call in calls}

    def layers(self, name):
        return {layer["name"]: (layer["active"], layer["detail"]) for layer in self.summary(name)["layers"]}

    def query(self, name, sql):
        with closing(sqlite3.connect(self.out / f"{name}.gpusight")) as connection:
            return connection.execute(sql).fetchall()

    def calls(self, name, columns, where="true"):
        tables = (
            "driver_calls JOIN driver_requests r ON r.id = request JOIN driver_threads t ON t.id = driver_calls.thread"
        )
        return self.query(name, f"SELECT {columns} FROM {tables} WHERE NOT is_own AND {where} ORDER BY start_ns")

    def gpusight(self, *words, **more):
        return subprocess.run([BINARY, *words], cwd=self.out, capture_output=True, text=True, timeout=120, **more)
