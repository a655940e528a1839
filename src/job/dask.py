"""Maps `gpusight summarize` over traces on a Dask cluster. It reads its order and prints its news as JSON."""

from __future__ import annotations

import sys

# With -c, a file of the user's in the current folder could stand in for any module.
sys.path = [folder for folder in sys.path if folder]

import json  # noqa: E402
import os  # noqa: E402
import shutil  # noqa: E402
import subprocess  # noqa: E402
import tempfile  # noqa: E402
from pathlib import Path  # noqa: E402

RETRIES = 2


def say(**news: object) -> None:
    print(json.dumps(news), flush=True)


def summarize(path: str, binary: str, options: list[str]) -> bytes | str:
    """Runs on a worker. Gives the summary, or why there is none; raises where another try may help."""
    program = binary if os.access(binary, os.X_OK) else shutil.which("gpusight")
    if program is None:
        raise FileNotFoundError(f"a worker has neither {binary} nor gpusight on its PATH")
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "summary.gpusight")
        command = [program, "summarize", *options, "--output", str(output), "--", path]
        run = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        if run.returncode < 0:
            raise ChildProcessError(f"gpusight was ended by signal {-run.returncode}")
        return output.read_bytes() if run.returncode == 0 else run.stderr.split("error: ", 1)[-1].strip()


def main() -> int:
    order = json.load(sys.stdin)
    try:
        from distributed import Client, as_completed
    except ImportError:
        say(fatal=f"{sys.executable} lacks it; run `pip install distributed`, or set GPUSIGHT_PYTHON")
        return 1
    try:
        client = Client(**order["client"])
    except (OSError, ValueError) as error:
        say(fatal=f"cannot reach the scheduler: {error}")
        return 1
    with client:
        if not client.nthreads():
            say(note="the cluster has no workers yet; waiting for some")
        paths = [path for _, path in order["traces"]]
        more = {"binary": order["binary"], "options": order["options"]}
        traces = dict(zip(client.map(summarize, paths, pure=False, retries=RETRIES, **more), order["traces"]))  # noqa: B905
        for future in as_completed(traces):
            number, path = traces.pop(future)
            try:
                result = future.result()
            except Exception as error:
                if client.status != "running" or future.status == "cancelled":
                    say(fatal="the scheduler has gone")
                    return 1
                result = f"{path}: {error}"
            if isinstance(result, bytes):
                Path(order["folder"], str(number)).write_bytes(result)
            say(trace=number, failure=result if isinstance(result, str) else None)
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
