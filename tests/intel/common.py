"""What the tests of Intel's counters share."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

BINARY = os.environ["GPUSIGHT_TEST_BINARY"]
INTEL = Path(os.environ["GPUSIGHT_TEST_CORPUS"], "devices/intel")


class FolderCase(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.environment = {"HOME": str(self.root / "home"), "GPUSIGHT_NVML": "/nonexistent"}

    def put(self, name, value=""):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / "new").write_text(str(value))
        (self.root / "new").rename(self.root / name)

    def gpusight(self, *words):
        return subprocess.run(
            [BINARY, *words],
            cwd=self.root,
            env=self.environment,
            capture_output=True,
            text=True,
            check=False,
            timeout=120,
        )
