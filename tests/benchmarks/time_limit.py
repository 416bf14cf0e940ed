"""Trains under --time-limit while the machine's speed changes, and fails unless each run ends within 90 to 103% of it.

delta is kept to one core, and slowed by busy processes on that core. Run nothing else on the machine meanwhile."""

import argparse
import contextlib
import csv
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scratch import Scratch

BAND = (0.90, 1.03)
BANDS, CLASSES = 4, 3
CONFIG = """
dataset: {images: image.tif, labels: labels.tif}
test: {images: test.tif, labels: test_labels.tif}
"""

# From which share of the limit how many busy processes there are. One halves delta's speed.
PROFILES = {
    "steady": [(0.0, 0)],
    "halves": [(0.0, 0), (0.5, 1)],
    "doubles": [(0.0, 1), (0.5, 0)],
    "slow-start": [(0.0, 3), (0.15, 0)],
}


def write_data(scratch: Scratch) -> Path:
    random = np.random.default_rng(0)
    for image, labels, side in [("image", "labels", 1024), ("test", "test_labels", 1536)]:
        rows, columns = np.mgrid[:side, :side]
        fields = ((rows // 45 + columns // 65) % CLASSES)[None]
        scratch.write_raster(image, fields + random.normal(0, 1, (BANDS, side, side)))
        scratch.write_raster(labels, fields)
    config = scratch.folder / "data.yaml"
    config.write_text(CONFIG)
    return config


@contextlib.contextmanager
def busy_processes(count: int) -> Iterator[None]:
    children = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for child in children:
            child.kill()
            child.wait()


def train(command: list[str], limit: float, profile: list[tuple[float, int]]) -> float:
    """Gives the seconds from the command's start to its end."""
    start = time.perf_counter()
    ends: list[float | None] = [share for share, _ in profile[1:]]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        for (_, busy), end in zip(profile, [*ends, None], strict=True):
            with busy_processes(busy), contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(None if end is None else start + end * limit - time.perf_counter())
    if process.returncode != 0:
        raise SystemExit(f"delta train ended with status {process.returncode}")
    return time.perf_counter() - start


def describe_steps(run: Path, limit: float) -> str:
    with (run / "progress.csv").open() as table:
        rows = [{key: float(value) for key, value in row.items()} for row in csv.DictReader(table)]

    def speed(first: float, last: float) -> float:
        speeds = [row["megapixels_per_second"] for row in rows if first <= row["seconds"] / limit <= last]
        return float(np.median(speeds)) if speeds else float("nan")

    last_rate = rows[-1]["learning_rate"] / max(row["learning_rate"] for row in rows)
    return (
        f"{rows[-1]['step']:.0f} steps, at {speed(0, 0.15):.2f}, {speed(0.2, 0.5):.2f} and {speed(0.55, 1):.2f} Mpx/s; "
        f"the last rate is {last_rate:.2%} of the peak"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delta", required=True, type=Path, help="the program")
    parser.add_argument("--seconds", type=float, default=36, help="the limit")
    parser.add_argument("--config", type=Path, help="names other data than the generated scenes")
    parser.add_argument("--gpus", default="0")
    parser.add_argument("--profile", action="append", choices=PROFILES, help="all by default")
    arguments = parser.parse_args()
    # Children inherit it.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    misses = []
    with tempfile.TemporaryDirectory() as folder:
        scratch = Scratch(arguments.delta, Path(folder))
        config = arguments.config or write_data(scratch)
        for name in arguments.profile or PROFILES:
            run = scratch.folder / name
            command = [str(scratch.delta), "train", str(config), "--quiet", "--output-dir", str(run)]
            command += ["--time-limit", f"{arguments.seconds}s", "--threads", "1", "--gpus", arguments.gpus]
            command += ["--set", "train.log_every_steps=5"]
            share = train(command, arguments.seconds, PROFILES[name]) / arguments.seconds
            print(f"{name}: {share:.1%} of the limit; {describe_steps(run, arguments.seconds)}", flush=True)
            if not BAND[0] <= share <= BAND[1]:
                misses.append(name)
    if misses:
        raise SystemExit(f"outside {BAND[0]:.0%} to {BAND[1]:.0%} of the limit: {', '.join(misses)}")


if __name__ == "__main__":
    main()
