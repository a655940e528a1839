"""A made-up machine with two AMD cards, and processes whose names are hostile."""

import os
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

BINARY = os.environ["GPUSIGHT_TEST_BINARY"]
HOSTILE = 'a"\\\n\x1b[2J}'


class MachineCase(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.root),
            "HISTFILE": "",
            "LANG": "C.UTF-8",
            "GPUSIGHT_NVML": "/nonexistent",
        }
        for card, busy in enumerate([25, 70]):
            files = {
                "uevent": f"DRIVER=amdgpu\nPCI_SLOT_NAME=0000:0{card}:00.0",
                "gpu_busy_percent": busy,
                "mem_info_vram_used": 2_000_000_000,
                "mem_info_vram_total": 8_000_000_000,
                "hwmon/hwmon0/temp1_input": 48_000,
                "hwmon/hwmon0/freq1_input": 900_000_000,
                "hwmon/hwmon0/fan1_input": 1200,
            }
            for name, value in files.items():
                self.put(f"sys/class/drm/card{card}/device/{name}", value)
        for pid, name, mebibytes in [(30, "zebra", 3), (20, HOSTILE, 1), (10, "moth", 2)]:
            self.put(f"proc/{pid}/comm", name)
            self.put(
                f"proc/{pid}/fdinfo/3", f"drm-driver: amdgpu\ndrm-pdev: 0000:00:00.0\ndrm-memory-vram: {mebibytes} MiB"
            )
            (self.root / f"proc/{pid}/fd").mkdir()
            (self.root / f"proc/{pid}/fd/3").symlink_to("/dev/dri/card0")

    def put(self, name, value):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(f"{value}\n")

    def start(self, *command):
        process = subprocess.Popen(
            command, cwd=self.root, env=self.environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        )
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def serve(self, *words):
        """The server, and its host and port."""
        server = self.start(BINARY, "serve", "--port", "0", *words)
        return server, server.stdout.readline().split("/")[2]

    def eventually(self, attempt, describe=lambda: ""):
        deadline = time.monotonic() + 40
        while not (result := attempt()):
            self.assertLess(time.monotonic(), deadline, describe())
            time.sleep(0.05)
        return result
