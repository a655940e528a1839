"""`top` in the real tmux, at 80 by 24."""

import os
import re
import signal
import subprocess
from pathlib import Path

from machine import BINARY, MachineCase


class Top(MachineCase):
    def tmux(self, *words):
        command = ["tmux", "-u", "-S", self.root / "tmux", "-f", "/dev/null", *words]
        return subprocess.check_output(command, cwd=self.root, env=self.environment, text=True)

    def setUp(self):
        super().setUp()
        self.tmux("new-session", "-d", "-x", "80", "-y", "24", "bash", "--norc", "--noprofile")
        self.addCleanup(self.tmux, "kill-server")

    def top(self, words):
        self.tmux("send-keys", f"clear; stty -g > before; {BINARY} top {words}; echo status=$?", "Enter")

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def shows(self, pattern):
        return self.eventually(lambda: re.search(pattern, self.screen(), re.DOTALL), self.screen)

    def assert_restored(self):
        (self.root / "after").unlink(missing_ok=True)
        self.tmux("send-keys", "stty -g > new; mv new after", "Enter")
        self.eventually((self.root / "after").exists, self.screen)
        self.assertEqual((self.root / "after").read_text(), (self.root / "before").read_text())
        self.assertEqual(self.tmux("display-message", "-p", "#{alternate_on} #{cursor_flag}"), "0 1\n")

    def test_graphs_processes_and_keys(self):
        self.top("--rootfs . -P 0.05")
        self.shows(r"▸0 amdgpu GPU +25\.0% 2\.00 GB/8\.00 GB +- +48\.0 °C +900 MHz")
        self.shows(r"GpuBusy 25\.0%.*██████.*Unavailable: the driver does not")
        self.shows(r'BUSY▼.*zebra.*moth.*a"\\\\n\\x1b\[2J}')
        for keys, pattern in [
            (["s", "s"], r'NAME▲.*a".*moth.*zebra'),
            (["r"], r'NAME▼.*zebra.*moth.*a"'),
            (["Tab"], r"▸1.*GpuBusy 70\.0%"),
            (["c", "Down", "Down", "Down"], r"FanSpeed +1200 rpm.*Unavailable: .*The power that the GPU"),
            (["?"], "Reverse their order"),
        ]:
            self.tmux("send-keys", *keys)
            self.shows(pattern)
        self.tmux("resize-window", "-x", "20", "-y", "5")
        self.shows("top needs")

    def test_every_way_out_restores_the_terminal(self):
        shell = self.tmux("display-message", "-p", "#{pane_pid}").strip()
        for way in ["q", "C-c", signal.SIGTERM, signal.SIGINT, signal.SIGHUP]:
            with self.subTest(way):
                self.top("--fake")
                self.shows("SIMULATED.*simulated-train")
                if isinstance(way, str):
                    self.tmux("send-keys", way)
                else:
                    os.kill(int(Path(f"/proc/{shell}/task/{shell}/children").read_text()), way)
                self.shows("status=0")
                self.assert_restored()
        self.top("--fake")
        self.shows("simulated-train")
        self.tmux("send-keys", "C-z")
        self.shows("Stopped")
        self.assert_restored()
        self.tmux("send-keys", "fg", "Enter")
        self.shows("GpuBusy.*simulated-train")

    def test_a_server_that_goes_and_comes_back(self):
        server, address = self.serve("--rootfs", ".")
        self.top(f"-H {address} -P 0.1")
        self.shows(f"{address}.*zebra")
        server.kill()
        self.shows("trying again")
        self.start(BINARY, "serve", "--rootfs", ".", "--port", address.split(":")[1])
        self.shows("zebra.*reconnected")

    def test_log_has_units_on_a_terminal(self):
        self.tmux("send-keys", f"{BINARY} log --rootfs . --device 0 -P 0.1 --samples 1", "Enter")
        self.shows(r"25\.0% +2\.00 GB +- +48\.0 °C +900 MHz")
