"""Sets whole runs of `delta classify` and `delta train` against the rates of `delta benchmark`, taken just before and
after each. Needs gdal_translate. Run nothing else on the machine meanwhile."""

import argparse
import csv
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

NETWORKS = Path(__file__).resolve().parent / "networks"
BANDS, CLASSES, TILE, BATCH, STEPS = 6, 4, 256, 8, 16
CONFIG = f"""
dataset: {{images: training.tif, labels: labels.tif}}
io: {{tile_size: {TILE}, cache: {{size: 16MB}}}}
train: {{plan: true, batch_size: {BATCH}, total_steps: {STEPS}, log_every_steps: 1}}
"""


def write_tiff(path: Path, rows: int, columns: int, is_labels: bool = False) -> None:
    """Fields with noise on them, which compress about as real imagery does."""
    random = np.random.default_rng(0)
    raw = path.with_suffix(".bip")
    with raw.open("wb") as file:
        for row in range(rows):
            field = ((row // 90 + np.arange(columns) // 130) % CLASSES).astype(np.uint16)[:, None]
            file.write((field if is_labels else 500 * field + random.integers(900, 1100, (columns, BANDS), "u2")).data)
    path.with_suffix(".hdr").write_text(
        f"ENVI\nsamples = {columns}\nlines = {rows}\nbands = {1 if is_labels else BANDS}\ndata type = 12\n"
        "interleave = bip\nbyte order = 0\nmap info = {UTM, 1, 1, 300000, 5000000, 2, 2, 33, North, WGS-84}\n"
    )
    options = [
        word for option in ["TILED=YES", "COMPRESS=DEFLATE", "ZLEVEL=1", "BIGTIFF=YES"] for word in ("-co", option)
    ]
    subprocess.run(["gdal_translate", "-q", *options, raw, path], check=True)
    raw.unlink()


class Bench:
    def __init__(self, delta: str, folder: Path) -> None:
        self.delta = delta
        self.folder = folder

    def run(self, *words: str) -> tuple[float, float]:
        """Seconds and megabytes."""
        start = time.perf_counter()
        process = subprocess.Popen([self.delta, *words, "--quiet"], cwd=self.folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise SystemExit(f"delta {words[0]} failed")
        return time.perf_counter() - start, usage.ru_maxrss / 1000

    def rate(self, network: Path, job: str) -> float:
        command = [
            self.delta,
            "benchmark",
            str(network),
            "--job",
            job,
            "--json",
            "--runs",
            "3" if job == "train" else "15",
        ]
        return float(json.loads(subprocess.check_output(command))["megapixels_per_second"])

    def train(self, network: Path) -> None:
        before = self.rate(network, "train")
        self.run("train", "job.yaml", "--set", f"train.network={network}", "--output-dir", network.stem)
        with (self.folder / network.stem / "progress.csv").open() as table:
            seconds = [float(row["seconds"]) for row in csv.DictReader(table)]
        rate = BATCH * TILE * TILE / 1e6 / statistics.median(np.diff(seconds).tolist())
        share = 2 * rate / (before + self.rate(network, "train"))
        print(f"{network.stem} train: {rate:.3f} Mpx/s, {share:.0%} of the benchmark's", flush=True)

    def classify(self, network: Path, pixels: int) -> None:
        before = self.rate(network, "infer")
        seconds, memory = self.run("classify", network.stem, "scene.tif", "-o", "map.tif", "--overwrite")
        share = 2 * pixels / 1e6 / seconds / (before + self.rate(network, "infer"))
        small = statistics.median(
            self.run("classify", network.stem, "small.tif", "-o", f"{network.stem}{turn}.tif")[0] for turn in range(5)
        )
        print(f"{network.stem} classify: {seconds:.0f} s, {memory:.0f} MB, {share:.0%} of the benchmark's rate")
        print(f"{network.stem} classify 128 x 128: {small:.2f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delta", required=True, type=lambda name: str(Path(name).resolve()), help="the program")
    parser.add_argument("--size", nargs=2, type=int, default=[10_000, 10_000], metavar=("ROWS", "COLUMNS"))
    parser.add_argument("networks", nargs="*", default=["unet16", "unet32"])
    arguments = parser.parse_args()
    rows, columns = arguments.size
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.delta, Path(scratch))
        write_tiff(bench.folder / "scene.tif", rows, columns)
        write_tiff(bench.folder / "small.tif", 128, 128)
        write_tiff(bench.folder / "training.tif", 3000, 3000)
        write_tiff(bench.folder / "labels.tif", 3000, 3000, is_labels=True)
        (bench.folder / "job.yaml").write_text(CONFIG)
        for name in arguments.networks:
            bench.train(NETWORKS / f"{name}.yaml")
            bench.classify(NETWORKS / f"{name}.yaml", rows * columns)


if __name__ == "__main__":
    main()
