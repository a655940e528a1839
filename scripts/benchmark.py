"""Times gpusight beside nsys, and exits with 1 if a target is missed. Run it through scripts/benchmark.

The commands take turns, round after round, so that a change in the machine's speed hits them alike.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Case:
    """A command, and what its runs took."""

    command: list[str]
    runs_per_round: int = 1
    times: list[float] = field(default_factory=list)
    megabytes: float = 0.0

    def run(self) -> float:
        with tempfile.TemporaryFile() as output:
            began = time.perf_counter()
            process = subprocess.Popen(self.command, stdout=output, stderr=output)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - began
            process.returncode = os.waitstatus_to_exitcode(status)
            output.seek(0)
            said = output.read().decode(errors="replace")
        # nsys exits with 0 when it skips a report.
        if process.returncode != 0 or not said or ("stats" in self.command and "SKIPPED" in said):
            sys.exit(f"{' '.join(self.command)} failed:\n{said}")
        self.megabytes = max(self.megabytes, usage.ru_maxrss * 1024 / 1e6)
        return seconds

    def warm(self) -> None:
        """Reads the trace, which the system may have dropped from its cache since the last round."""
        with open(self.command[-1], "rb", buffering=0) as trace:
            while trace.read(1 << 20):
                pass

    @property
    def seconds(self) -> float:
        return statistics.median(self.times)


@dataclass
class Target:
    """What must hold of a case: to be so many times faster than a peer, or at most so many times slower."""

    case: str
    against: str
    faster: float | None = None
    slower: float | None = None
    megabytes: float | None = None

    def judge(self, cases: dict[str, Case]) -> tuple[str, str, bool]:
        ours, other = cases[self.case], cases[self.against]
        if self.faster is not None:
            ratio = other.seconds / ours.seconds
            result, wanted, met = f"{ratio:.0f}× faster than {self.against}", f"{self.faster:g}×", ratio >= self.faster
        else:
            ratio = ours.seconds / other.seconds
            result, wanted = f"{ratio:.1f}× the time of {self.against}", f"at most {self.slower:g}×"
            met = ratio <= (self.slower or 0)
        if self.megabytes is not None:
            wanted += f", under {self.megabytes:g} MB"
            met = met and ours.megabytes < self.megabytes
        return result, wanted, met


TARGETS = [
    Target("stats 1M", "nsys stats 1M", faster=40, megabytes=100),
    Target("plot 1M", "nsys stats 1M", faster=8),
    Target("stats 10M", "stats 1M", slower=12, megabytes=400),
    Target("plot 10M", "plot 1M", slower=12),
    Target("analyze 1M", "nsys analyze 1M", faster=30, megabytes=300),
    Target("analyze 10M", "analyze 1M", slower=12),
    Target("analyze nvtx-1M", "analyze nvtx-100k", slower=12),
]


def all_cases(gpusight: str, nsys: str, traces: Path, scratch: str) -> dict[str, Case]:
    def trace(name: str) -> str:
        return str(traces / f"{name}.sqlite")

    kernels = ["stats", "-r", "cuda_gpu_kern_sum", "--format", "csv"]
    cases = {"nsys stats 1M": Case([nsys, *kernels, trace("1M")])}
    for size, runs in [("1M", 9), ("10M", 3)]:
        cases[f"stats {size}"] = Case([gpusight, *kernels, trace(size)], runs)
        cases[f"plot {size}"] = Case([gpusight, "plot", "-o", scratch, trace(size)], runs)
    cases["nsys analyze 1M"] = Case([nsys, "analyze", trace("1M")])
    for size, runs in [("1M", 3), ("10M", 2), ("nvtx-100k", 3), ("nvtx-1M", 1)]:
        cases[f"analyze {size}"] = Case([gpusight, "analyze", trace(size)], runs)
    return cases


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ["--gpusight", "--nsys", "--traces"]:
        parser.add_argument(option, required=True)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", metavar="TEXT", help="only the targets whose names hold this")
    args = parser.parse_args()

    targets = {target.case: target for target in TARGETS if args.only in target.case}
    needed = {name for target in targets.values() for name in (target.case, target.against)}
    with tempfile.TemporaryDirectory() as scratch:
        cases = all_cases(args.gpusight, args.nsys, Path(args.traces), scratch)
        cases = {name: case for name, case in cases.items() if name in needed}
        for number in range(args.rounds):
            print(f"round {number + 1} of {args.rounds}", file=sys.stderr)
            for case in cases.values():
                case.warm()
                case.times += [case.run() for _ in range(case.runs_per_round)]

    print("| Command | Median time | Peak memory | Ratio | Target |\n|---|---:|---:|---|---|")
    missed = False
    for name, case in cases.items():
        result, wanted, met = targets[name].judge(cases) if name in targets else ("", "", True)
        missed |= not met
        verdict = wanted if met else f"{wanted}: **missed**"
        print(f"| {name} | {case.seconds * 1000:,.0f} ms | {case.megabytes:.0f} MB | {result} | {verdict} |")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
