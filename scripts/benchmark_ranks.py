"""Times `analyze` on PyTorch's JSON beside HolisticTraceAnalysis, and on many ranks.

Run it through scripts/benchmark.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmark import Case, Target

PEER = """
import os, sys
from hta.trace_analysis import TraceAnalysis
path = sys.argv[1]
peer = TraceAnalysis(trace_files={0: path}, trace_dir=os.path.dirname(path), include_last_profiler_step=True)
print(peer.get_temporal_breakdown(visualize=False))
"""
TARGETS = [
    Target("analyze 100 MB", "HolisticTraceAnalysis 100 MB", faster=50),
    Target("analyze 1 GB", "analyze 100 MB", slower=12),
    Target("analyze 256 ranks", "analyze 16 ranks", slower=20),
]


def load(seed: Path) -> Any:
    return json.loads(gzip.decompress(seed.read_bytes()))


def grow(seed: Path, path: Path, size: int) -> None:
    """Repeats the events in time, with new ids and steps."""
    whole = load(seed)
    events = whole.pop("traceEvents")
    spans = [event for event in events if event["ph"] == "X"]
    period = max(span["ts"] + span["dur"] for span in spans) - min(span["ts"] for span in spans) + 1000

    def moved(event: dict[str, Any], turn: int) -> str:
        args = {
            key: value + turn * 10**6 if key.lower() in ("correlation", "external id") else value
            for key, value in event.get("args", {}).items()
        }
        lead, _, step = event["name"].partition("ProfilerStep#")
        name = f"ProfilerStep#{int(step) + 2 * turn}" if step else lead
        return json.dumps({**event, "name": name, "ts": event["ts"] + turn * period, "args": args})

    with path.with_suffix(".partial").open("w") as file:
        file.write(json.dumps({**whole, "traceEvents": events})[:-2])
        turn = 1
        while file.tell() < size:
            file.writelines(",\n" + moved(event, turn) for event in events if event["ph"] != "M")
            turn += 1
        file.write("]}")
    path.with_suffix(".partial").rename(path)


def spread(seed: Path, folder: Path, count: int) -> None:
    whole = load(seed)
    folder.mkdir()
    for rank in range(count):
        whole["distributedInfo"].update(rank=rank, world_size=count)
        (folder / f"{rank}.json").write_text(json.dumps(whole))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ["--gpusight", "--python", "--seed", "--traces"]:
        parser.add_argument(option, required=True, type=Path)
    parser.add_argument("--prepare", type=Path, help="only write the traces, and the ranks into this folder")
    args = parser.parse_args()
    small, large = args.traces / "kineto-100MB.json", args.traces / "kineto-1GB.json"
    if args.prepare:
        for path, size in [(small, 10**8), (large, 10**9)]:
            if not path.exists():
                grow(args.seed, path, size)
        for count in (16, 256):
            spread(args.seed, args.prepare / str(count), count)
        return 0

    with tempfile.TemporaryDirectory() as scratch:
        # In a process of its own, since a child's peak memory starts from ours.
        subprocess.run([sys.executable, "-B", *sys.argv, "--prepare", scratch], check=True)
        os.environ.pop("NSYS_DASK_SCHEDULER_FILE", None)
        inputs = {"100 MB": small, "1 GB": large, "16 ranks": f"{scratch}/16", "256 ranks": f"{scratch}/256"}
        cases = {TARGETS[0].against: Case([str(args.python), "-c", PEER, str(small.absolute())])}
        cases |= {
            f"analyze {name}": Case([str(args.gpusight), "analyze", str(path)], 2) for name, path in inputs.items()
        }
        for _ in range(3):
            for case in cases.values():
                if os.path.isfile(case.command[-1]):
                    case.warm()
                case.times += [case.run() for _ in range(case.runs_per_round)]

    TARGETS[0].megabytes = round(cases[TARGETS[0].against].megabytes / 4)
    verdicts = {target.case: target.judge(cases) for target in TARGETS}
    print("| Command | Median time | Peak memory | Ratio | Target |\n|---|---:|---:|---|---|")
    for name, case in cases.items():
        result, wanted, met = verdicts.get(name, ("", "", True))
        verdict = wanted if met else f"{wanted}: **missed**"
        print(f"| {name} | {case.seconds * 1000:,.0f} ms | {case.megabytes:.0f} MB | {result} | {verdict} |")
    return int(not all(met for _, _, met in verdicts.values()))


if __name__ == "__main__":
    sys.exit(main())
