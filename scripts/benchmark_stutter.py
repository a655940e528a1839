"""Times `stutter` beside a bpftrace script that prints each call, and exits with 1 if a target is missed.

Run it through scripts/benchmark, as root. The device is /dev/null, and both trace only the caller that this starts.
"""

import argparse
import json
import os
import signal
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CALLS = 1_000_000
ROUNDS = 3
CALLER = f"caller{os.getpid()}"
CONTROL = struct.pack("<IIIIQII", 0xC1D00000, 2, 0x2080018D, 0, 0, 0, 0).hex()
# It prints less than nvtrace's script, which has a statement for each field.
SCRIPT = f"""
BEGIN {{ printf("capturing\\n"); }}
tracepoint:syscalls:sys_enter_ioctl /comm == "{CALLER}"/ {{ @start[tid] = nsecs; @argument[tid] = args->arg; }}
tracepoint:syscalls:sys_exit_ioctl /@start[tid]/ {{
    $words = (uint32 *)uptr(@argument[tid]);
    printf("[%llu][%s:%d] %lluns cmd=0x%x status=0x%x\\n", nsecs, comm, pid,
           nsecs - @start[tid], *($words + 2), *($words + 7));
    delete(@start[tid]); delete(@argument[tid]);
}}"""


def call(folder: Path) -> float:
    """The nanoseconds of each call."""
    start = time.perf_counter_ns()
    subprocess.run(
        [folder / CALLER, "open", "/dev/null", "times", str(CALLS), "ioctl", str(0xC020462A), CONTROL], check=True
    )
    return (time.perf_counter_ns() - start) / CALLS


def traced(folder: Path, command: list[str]) -> tuple[float, str]:
    """The same while a tracer runs, and what that printed."""
    log = folder / "log"
    with log.open("w") as output:
        tracer = subprocess.Popen(
            command, stdout=output, stderr=output, env={**os.environ, "BPFTRACE_PERF_RB_PAGES": "256"}
        )
    while "capturing" not in log.read_text():
        if tracer.poll() is not None:
            sys.exit(log.read_text())
        time.sleep(0.1)
    time.sleep(1)
    ns = call(folder)
    time.sleep(1)
    tracer.send_signal(signal.SIGINT)
    tracer.wait()
    return ns, log.read_text()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ["--gpusight", "--bpftrace"]:
        parser.add_argument(name, required=True)
    args = parser.parse_args()
    plain, ours, theirs = [], [], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        flags = ["-O1", "-static", "-nostdlib", "-ffreestanding", "-fno-stack-protector", "-mno-sse"]
        subprocess.run(
            ["gcc", *flags, Path(__file__).parents[1] / "tests/driver/actor.c", "-o", folder / CALLER], check=True
        )
        # bpftrace needs tracefs, which is mounted for it alone.
        mounted = [
            "unshare",
            "--mount",
            "sh",
            "-c",
            'mount -t tracefs none /sys/kernel/tracing; mount -t debugfs none /sys/kernel/debug; exec "$@"',
            "sh",
        ]
        for turn in range(ROUNDS):
            plain.append(call(folder))
            recording = str(folder / f"{turn}.gpusight")
            ns, _ = traced(folder, [args.gpusight, "stutter", "--node", "/dev/null", "--comm", CALLER, "-o", recording])
            info = json.loads(subprocess.check_output([args.gpusight, "info", recording, "--format", "json"]))
            ours.append((ns, info["driver"]["calls"]))
            ns, log = traced(folder, [*mounted, args.bpftrace, "-e", SCRIPT])
            theirs.append((ns, log.count("cmd=0x2080018d")))
    base = statistics.median(plain)
    rates = [statistics.median(kept / CALLS * 1e9 / ns for ns, kept in runs) for runs in (ours, theirs)]
    added = [statistics.median(ns for ns, _ in runs) - base for runs in (ours, theirs)]
    lost = [max(CALLS - kept for _, kept in runs) for runs in (ours, theirs)]
    print(f"| A million ioctls of {base:.0f} ns | stutter | bpftrace | Ratio | Target |\n|---|---:|---:|---|---|")
    print(f"| Events written a second | {rates[0]:,.0f} | {rates[1]:,.0f} | {rates[0] / rates[1]:.1f}× | at least 3× |")
    print(f"| Time added | {added[0]:,.0f} ns | {added[1]:,.0f} ns | {added[0] / added[1]:.2f}× | at most a third |")
    print(f"| Lost, in the worst round | {lost[0]:,} | {lost[1]:,} |  | none |")
    sys.exit(0 if rates[0] >= 3 * rates[1] and 3 * added[0] <= added[1] and lost[0] == 0 else "a target is missed")


if __name__ == "__main__":
    main()
