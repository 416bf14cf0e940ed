"""Measures how time and memory grow with the number of scenes: apart, and as one mosaic, under a limit of 256 files."""

import argparse
import math
import os
import resource
import subprocess
import tempfile
from pathlib import Path

SIDE = 128
CONFIG = """
dataset: {images: images, labels: labels}
io: {tile_size: 32, cache: {size: 64MB}}
train:
  plan: true
  total_steps: 20
  network: {layers: [Input: {shape: [~, ~, num_bands]}, Conv2D: {filters: num_classes, kernel_size: 3, padding: same}]}
"""


def write_tiles(folder: Path, count: int, pixels: bytes, bands: int) -> None:
    """As ENVI files, which need no library."""
    folder.mkdir()
    across = math.isqrt(count - 1) + 1
    for index in range(count):
        east, north = 500_000 + 10 * SIDE * (index % across), 5_000_000 - 10 * SIDE * (index // across)
        (folder / f"{index:05}.bsq").write_bytes(pixels)
        (folder / f"{index:05}.hdr").write_text(
            f"ENVI\nsamples = {SIDE}\nlines = {SIDE}\nbands = {bands}\ndata type = 1\ninterleave = bsq\n"
            f"map info = {{UTM, 1, 1, {east}, {north}, 10, 10, 33, North, WGS-84}}\n"
        )


def measure(command: list[str], folder: Path) -> str:
    process = subprocess.Popen([*command, "--quiet"], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    assert process.stderr is not None
    messages = process.stderr.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(messages)
    return f"{usage.ru_utime + usage.ru_stime:6.1f} s {usage.ru_maxrss / 1000:5.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delta", required=True, type=lambda name: str(Path(name).resolve()), help="the program")
    parser.add_argument("counts", nargs="*", type=int, default=[200, 2000])
    arguments = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    for count in arguments.counts:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            write_tiles(folder / "images", count, bytes(1 + at * 7 % 251 for at in range(3 * SIDE * SIDE)), 3)
            write_tiles(folder / "labels", count, bytes(1 + at // 16 % 2 for at in range(SIDE * SIDE)), 1)
            (folder / "job.yaml").write_text(CONFIG)
            for job in [
                "validate job.yaml",
                "train job.yaml -o model.delta",
                "train job.yaml --mosaic",
                "classify model.delta images -o maps",
                "classify model.delta images --mosaic -o map.tif",
            ]:
                print(f"{count:6} scenes  {measure([arguments.delta, *job.split()], folder)}  {job}", flush=True)


if __name__ == "__main__":
    main()
