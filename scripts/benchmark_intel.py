"""Times the decoding of Intel's reports beside IGT's reader, and exits with 1 if the target is missed.

Run it through scripts/benchmark. The recordings are the corpus's, with their first report repeated 10 µs apart.
"""

import argparse
import os
import statistics
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

RATE = 100_000
SECONDS = 5
ROUNDS = 5
CASES = {
    "i915-tglgt2": "256 bytes, Tiger Lake",
    "i915-mtlgt2": "256 bytes, Meteor Lake",
    "xe-bmg": "576 bytes, Battlemage",
}


def grow(seed: Path, path: Path) -> None:
    data, records = seed.read_bytes(), []
    while data:
        size = struct.unpack_from("<H", data, 6)[0]
        records.append(bytearray(data[:size]))
        data = data[size:]
    head, report, last = records[:4], records[4], records[-1]
    hertz = struct.unpack_from("<Q", head[1], 8)[0] * (2 if "mtl" in seed.name else 1)
    form, offset = ("<I", 12) if len(report) == 264 else ("<Q", 16)
    with path.open("wb") as file:
        file.write(b"".join(head))
        for at in range(RATE * SECONDS):
            struct.pack_into(form, report, offset, (1 << 24) + at * hertz // RATE)
            # The GPU changes between eight contexts, every millisecond.
            struct.pack_into("<I", report, 2 * offset - 8, at // 100 % 8)
            file.write(report)
        struct.pack_into("<QQ", last, 8, (SECONDS + 3) * 10**9, (SECONDS + 2) * hertz)
        file.write(last)


def cpu_seconds(command: list[str]) -> float:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit(f"{' '.join(command)} failed")
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ["--gpusight", "--reader", "--devices"]:
        parser.add_argument(name, required=True)
    args = parser.parse_args()
    print(f"| {RATE:,} reports a second of | Of one core | Ratio | Target |\n|---|---:|---|---|")
    worst = 0.0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "recording")
        for name, title in CASES.items():
            grow(Path(args.devices, f"synthetic/{name}.record"), path)
            ours = [
                args.gpusight,
                "log",
                "--replay",
                str(path),
                "--definitions",
                f"{args.devices}/metrics",
                "-c",
                "all",
            ]
            commands = [ours, *([[args.reader, "-c", "all", str(path)]] if "tgl" in name else [])]
            rounds = [[cpu_seconds(command) for command in commands] for _ in range(ROUNDS)]
            own, *peer = (statistics.median(times) for times in zip(*rounds, strict=True))
            ratio = f"{own / peer[0]:.2f}× the time of i915-perf-reader" if peer else ""
            print(f"| {title} | {100 * own / SECONDS:.1f}% | {ratio} | under 5% |")
            worst = max(worst, 100 * own / SECONDS)
    sys.exit(0 if worst < 5 else "the target is missed")


if __name__ == "__main__":
    main()
