"""Measures what watching costs, beside procps's `top`, and exits with 1 if a target is missed.

Run it through scripts/benchmark. The GPU is a made-up AMD card in a folder; the processes in /proc are real.
"""

import argparse
import contextlib
import os
import re
import selectors
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

PROCESSES = 500
FILES_EACH = 20
CLIENTS = 50
HERTZ = 100
CARD = {
    "uevent": "DRIVER=amdgpu\nPCI_SLOT_NAME=0000:03:00.0",
    "gpu_busy_percent": "25",
    "mem_busy_percent": "3",
    "mem_info_vram_used": "668274688",
    "mem_info_vram_total": "17163091968",
    "mem_info_gtt_used": "62369792",
    "power/runtime_status": "active",
    "hwmon/hwmon0/power1_average": "49000000",
    "hwmon/hwmon0/power1_cap": "200000000",
    "hwmon/hwmon0/temp1_input": "48000",
    "hwmon/hwmon0/freq1_input": "900000000",
    "hwmon/hwmon0/fan1_input": "1944",
}


@contextlib.contextmanager
def running(
    command: list[str], files: tuple[int, ...] = (), output: int = subprocess.DEVNULL
) -> Iterator[subprocess.Popen[bytes]]:
    environment = {"PATH": os.environ["PATH"], "GPUSIGHT_NVML": "/nonexistent"}
    with subprocess.Popen(
        command, env=environment, stdout=output, stderr=subprocess.DEVNULL, pass_fds=files
    ) as process:
        try:
            yield process
            if process.poll() is not None:
                sys.exit(f"{' '.join(command)} ended by itself")
        finally:
            process.kill()


def cpu_seconds(pid: int) -> float:
    return sum(int((task / "schedstat").read_text().split()[0]) for task in Path(f"/proc/{pid}/task").iterdir()) / 1e9


def megabytes(pid: int, key: str) -> float:
    return int(re.findall(rf"{key}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6


def at_rest(gpusight: str, root: str, seconds: float) -> bool:
    commands = {
        "top -b -d 1 (procps)": ["top", "-b", "-d", "1"],
        "serve": [gpusight, "serve", "--port", "0", "--rootfs", root],
        "log": [gpusight, "log", "--rootfs", root],
        "log -o run.gpusight": [gpusight, "log", "--rootfs", root, "-o", f"{root}/run.gpusight"],
    }
    with contextlib.ExitStack() as stack:
        files = tuple(stack.enter_context(open(os.devnull)).fileno() for _ in range(FILES_EACH))
        for _ in range(PROCESSES):
            stack.enter_context(running(["sleep", "100000"], files))
        pids = {name: stack.enter_context(running(command)).pid for name, command in commands.items()}
        time.sleep(3)
        before = {name: cpu_seconds(pid) for name, pid in pids.items()}
        time.sleep(seconds)
        costs = [
            (name, 100 * (cpu_seconds(pid) - before[name]) / seconds, megabytes(pid, "VmHWM"))
            for name, pid in pids.items()
        ]
    print(
        f"| At 1 Hz, with {PROCESSES} processes | Of one core | Peak memory | Ratio | Target |\n|---|---:|---:|---|---|"
    )
    print(f"| {costs[0][0]} | {costs[0][1]:.2f}% | {costs[0][2]:.1f} MB |  |  |")
    for name, percent, memory in costs[1:]:
        print(
            f"| {name} | {percent:.2f}% | {memory:.1f} MB | {percent / costs[0][1]:.2f}× top's | under 0.5% and 20 MB |"
        )
    return all(percent < 0.5 and memory < 20 for _, percent, memory in costs[1:])


class Client:
    """Counts the samples of a stream, and those that it did not get."""

    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.sendall(b"GET /api/v1/stream?period=0 HTTP/1.0\r\nHost: localhost\r\n\r\n")
        self.rest = b""
        self.first = self.last = (0, 0)
        self.count = 0

    def read(self) -> None:
        whole, _, self.rest = (self.rest + self.socket.recv(1 << 16)).rpartition(b"\n")
        for sequence, time_ns in re.findall(rb'"sequence":(\d+),"time_ns":(\d+)', whole):
            self.last = (int(sequence), int(time_ns))
            self.first = self.first if self.count else self.last
            self.count += 1

    @property
    def missed(self) -> int:
        """Those that the server took and this client did not get."""
        return self.last[0] - self.first[0] + 1 - self.count

    @property
    def not_taken(self) -> int:
        """Those that were due and that the server did not take."""
        return max(0, (self.last[1] - self.first[1]) * HERTZ // 10**9 - (self.last[0] - self.first[0]))


def under_load(gpusight: str, root: str, seconds: float) -> bool:
    command = [gpusight, "serve", "--port", "0", "--rootfs", root, "-P", str(1 / HERTZ)]
    with running(command, output=subprocess.PIPE) as server, selectors.DefaultSelector() as selector:
        assert server.stdout is not None
        port = int(re.findall(rb":(\d+)/", server.stdout.readline())[0])
        clients = [Client(port) for _ in range(CLIENTS)]
        for client in clients:
            selector.register(client.socket, selectors.EVENT_READ, client)
        began, sizes = time.monotonic(), []
        for until in (seconds / 10, seconds):
            while time.monotonic() - began < until:
                for key, _ in selector.select(1):
                    key.data.read()
            sizes.append(megabytes(server.pid, "VmRSS"))
        percent = 100 * cpu_seconds(server.pid) / seconds
    missed, not_taken = sum(client.missed for client in clients), max(client.not_taken for client in clients)
    print(
        f"\n| `serve` at {HERTZ} Hz, with {CLIENTS} clients, for {seconds:.0f} s | Measured | Target |\n|---|---:|---|"
    )
    print(f"| Samples delivered | {sum(client.count for client in clients):,} |  |")
    print(f"| Samples not taken, and not delivered | {not_taken}, {missed} | none |")
    print(f"| Memory after a tenth of the time, and at the end | {sizes[0]:.1f} MB, {sizes[1]:.1f} MB | within 5% |")
    print(f"| Of one core | {percent:.1f}% |  |")
    return missed == not_taken == 0 and sizes[1] < 1.05 * sizes[0] and all(client.count for client in clients)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpusight", required=True)
    parser.add_argument("--seconds", type=float, default=600, help="under load; a tenth of that is measured at rest")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        for name, text in CARD.items():
            path = Path(root, "sys/class/drm/card0/device", name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text + "\n")
        Path(root, "proc").symlink_to("/proc")
        results = [at_rest(args.gpusight, root, args.seconds / 10), under_load(args.gpusight, root, args.seconds)]
    sys.exit(0 if all(results) else "a target is missed")


if __name__ == "__main__":
    main()
