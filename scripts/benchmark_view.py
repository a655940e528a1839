"""Times `gpusight view` over HTTP, and exits with 1 if a target is missed. Run it through scripts/benchmark."""

import argparse
import http.client
import json
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlencode, urlsplit

# What the page asks for on a screen of 1,920 pixels.
PIXELS = 2550
WINDOWS = 2000


class Viewer:
    """A running `gpusight view`, of which the first window has been fetched."""

    def __init__(self, gpusight: str, trace: Path) -> None:
        with trace.open("rb", buffering=0) as file:
            while file.read(1 << 20):
                pass
        began = time.perf_counter()
        command = [gpusight, "view", "--no-open", "--port", "0", str(trace)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        assert self.process.stdout is not None
        self.url = urlsplit(self.process.stdout.readline().strip())
        self.connection = http.client.HTTPConnection(self.url.netloc)
        self.get("")
        outline = json.loads(self.get("ui/opening"))["outline"]
        self.first, self.last = outline["home"]
        tracks = [track for group in outline["groups"] for track in group["tracks"]]
        self.lanes = ",".join(str(lane) for track in tracks for lane in range(*track.get("lanes", [0, 0])))
        self.window(self.first, self.last)
        self.first_picture = time.perf_counter() - began

    def get(self, route: str, query: str = "") -> bytes:
        self.connection.request("GET", f"/{route}?{self.url.query}&{query}")
        response = self.connection.getresponse()
        if response.status != 200:
            self.stop()
            sys.exit(f"/{route} answered {response.status}")
        return response.read()

    def window(self, start: int, end: int) -> float:
        """The seconds that all lanes of this time take."""
        began = time.perf_counter()
        self.get("ui/window", urlencode({"lanes": self.lanes, "from": start, "to": end, "pixels": PIXELS}))
        return time.perf_counter() - began

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpusight", required=True)
    parser.add_argument("--traces", required=True, type=Path)
    args = parser.parse_args()

    starts = []
    for _ in range(7):
        viewer = Viewer(args.gpusight, args.traces / "1M.sqlite")
        starts.append(viewer.first_picture)
        viewer.stop()

    viewer = Viewer(args.gpusight, args.traces / "10M.sqlite")
    span, chance, times = viewer.last - viewer.first, random.Random(1), []
    for _ in range(WINDOWS):
        # Every zoom from 10 µs to the whole trace is equally likely.
        length = int(10_000 * (span / 10_000) ** chance.random())
        start = viewer.first + chance.randrange(span - length + 1)
        times.append(viewer.window(start, start + length))
    viewer.stop()

    p99 = statistics.quantiles(times, n=100)[98]
    rows = [
        ("From starting on 1M to the overview and the first window, median", statistics.median(starts), 1.0),
        ("A window of 10M, median", statistics.median(times), None),
        ("A window of 10M, p99", p99, 0.020),
    ]
    print("\n| `view` | Time | Target |\n|---|---:|---|")
    for name, seconds, limit in rows:
        target = "" if limit is None else f"under {limit * 1000:,.0f} ms" + (": **missed**" if seconds >= limit else "")
        print(f"| {name} | {seconds * 1000:,.1f} ms | {target} |")
    return int(any(limit is not None and seconds >= limit for _, seconds, limit in rows))


if __name__ == "__main__":
    sys.exit(main())
