"""Sets whole runs of `delta classify` and `delta train` against the rates of `delta benchmark`, taken just before and
after each, and fails if one is under its floor. Needs gdal_translate. Run nothing else on the machine meanwhile.

A classification counts from the program's start to its end. Training counts from the end of the first step to the end
of the last, with every wait, checkpoint and log between them; the whole command's time is shown beside it."""

import argparse
import csv
import json
import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

NETWORKS = Path(__file__).resolve().parent / "networks"
BANDS, CLASSES = 6, 4
WIDE_COLUMNS = 100_000
ON_CPU = ["--gpus", "0"]
BENCHMARK_STEP = (8, 256)  # tiles, and their side
CORES = len(os.sched_getaffinity(0))

CLASSIFY_FLOORS = {"unet16": 0.60, "unet32": 0.75}
TRAIN_FLOOR = 0.90
BUSY_FLOOR = 0.85  # of all cores' time, for "uses all cores"
MOST_MEGABYTES = 1000
MOST_SECONDS_FOR_SMALL_IMAGE = 0.2

# The training image is seven times the cache. The plan adds flips, quarter turns and a moving grid. The loss is the
# benchmark's, so that the steps are the same.
CONFIG = """
dataset: {images: training.tif, labels: labels.tif}
io: {cache: {size: 16MB}}
train: {plan: true, loss: cross_entropy, validation: {from_training: false}}
"""
TRAINING_SIDE = 3000


def write_tiff(path: Path, rows: int, columns: int, is_labels: bool = False, is_tiled: bool = True) -> None:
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
    settings = [f"TILED={is_tiled}", "COMPRESS=DEFLATE", "ZLEVEL=1", "BIGTIFF=YES", "NUM_THREADS=ALL_CPUS"]
    options = [word for setting in settings for word in ("-co", setting)]
    subprocess.run(["gdal_translate", "-q", *options, raw, path], check=True)
    raw.unlink()


@dataclass
class Usage:
    seconds: float
    cpu_seconds: float
    megabytes: float


@dataclass
class Training:
    """A network, and the shape of its steps."""

    name: str
    network: str
    batch: int
    tile: int


class Bench:
    def __init__(self, delta: str, folder: Path, training_seconds: float) -> None:
        self.delta = delta
        self.folder = folder
        self.training_seconds = training_seconds
        self.misses: list[str] = []

    def judge(self, job: str, figure: str, holds: bool) -> None:
        print(f"{job}: {figure}{'' if holds else '  MISSED'}", flush=True)
        if not holds:
            self.misses.append(f"{job}: {figure}")

    def run(self, *words: str) -> Usage:
        start = time.perf_counter()
        process = subprocess.Popen([self.delta, *words, *ON_CPU, "--quiet"], cwd=self.folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise SystemExit(f"delta {words[0]} failed")
        return Usage(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)

    def rate(self, network: str, *words: str) -> float:
        """Megapixels per second."""
        output = subprocess.check_output([self.delta, "benchmark", network, "--json", *ON_CPU, *words])
        return float(json.loads(output)["megapixels_per_second"])

    def run_training(self, job: Training, steps: int, output: str) -> Usage:
        settings = {
            "train.network": job.network,
            "train.batch_size": job.batch,
            "io.tile_size": job.tile,
            "train.total_steps": steps,
            "train.log_every_steps": 1,
        }
        words = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
        return self.run("train", "job.yaml", *words, "--output-dir", output)

    def train(self, job: Training) -> None:
        """Small steps have a floor only for their use of the cores."""
        title = f"{job.name} train, {job.batch} x {job.tile} x {job.tile}"
        megapixels = job.batch * job.tile**2 / 1e6
        shape = ["--batch-size", str(job.batch), "--tile-size", str(job.tile)]
        benchmark = ["--job", "train", *shape, "--runs", str(max(3, round(1 / megapixels)))]
        before = self.rate(job.network, *benchmark)
        steps = max(4, round(self.training_seconds * before / megapixels))
        usage = self.run_training(job, steps, job.name)
        with (self.folder / job.name / "progress.csv").open() as table:
            rows = list(csv.DictReader(table))
        seconds = float(rows[-1]["seconds"]) - float(rows[0]["seconds"])
        rate = (int(rows[-1]["step"]) - int(rows[0]["step"])) * megapixels / seconds
        print(f"{title}: {rate:.3f} Mpx/s; {steps} steps in {seconds:.1f} s of {usage.seconds:.1f} s", flush=True)
        share = 2 * rate / (before + self.rate(job.network, *benchmark))
        is_small = (job.batch, job.tile) != BENCHMARK_STEP
        self.judge(title, f"{share:.0%} of the benchmark's rate", is_small or share >= TRAIN_FLOOR)
        # A run of one step has all the same work before and after its steps.
        rest = self.run_training(job, 1, f"{job.name}-short")
        busy = (usage.cpu_seconds - rest.cpu_seconds) / (usage.seconds - rest.seconds) / CORES
        self.judge(title, f"{busy:.0%} of {CORES} cores busy", busy >= BUSY_FLOOR)

    def classify(self, job: Training, scene: str, pixels: int) -> None:
        benchmark = ["--job", "infer", "--runs", "15"]
        before = self.rate(job.network, *benchmark)
        usage = self.run("classify", job.name, f"{scene}.tif", "-o", "map.tif", "--overwrite")
        share = 2 * pixels / 1e6 / usage.seconds / (before + self.rate(job.network, *benchmark))
        title = f"{job.name} classify, {scene}"
        figure = f"{usage.seconds:.1f} s, {usage.cpu_seconds:.1f} CPU s, {share:.0%} of the benchmark's rate"
        # Of a wide scene, only the memory has a limit.
        self.judge(title, figure, scene.startswith("wide") or share >= CLASSIFY_FLOORS.get(job.name, 0))
        self.judge(title, f"{usage.megabytes:.0f} MB", usage.megabytes < MOST_MEGABYTES)

    def classify_small(self, model: str) -> None:
        times = [self.run("classify", model, "small.tif", "-o", f"{model}{turn}.tif").seconds for turn in range(9)]
        figure = f"{statistics.median(times):.3f} s, from {min(times):.3f} to {max(times):.3f} s"
        self.judge(f"{model} classify, 128 x 128", figure, statistics.median(times) <= MOST_SECONDS_FOR_SMALL_IMAGE)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    jobs = ["train", "small-steps", "classify", "small-image"]
    parser.add_argument("--delta", required=True, type=lambda name: str(Path(name).resolve()), help="the program")
    parser.add_argument("--networks", nargs="+", default=list(CLASSIFY_FLOORS), help="from the folder networks/")
    parser.add_argument("--jobs", nargs="+", choices=jobs, default=jobs)
    parser.add_argument("--size", nargs=2, type=int, default=[10_000, 10_000], metavar=("ROWS", "COLUMNS"))
    parser.add_argument("--strips", action="store_true", help="also classify each scene from a file in strips")
    parser.add_argument("--wide", type=int, metavar="ROWS", help=f"also classify a scene of {WIDE_COLUMNS:,} columns")
    parser.add_argument("--training-seconds", type=float, default=20, help="about how long each training lasts")
    return parser.parse_args()


def classify_scenes(bench: Bench, jobs: list[Training], arguments: argparse.Namespace) -> None:
    sizes = {"": arguments.size} | ({"wide-": [arguments.wide, WIDE_COLUMNS]} if arguments.wide else {})
    for prefix, (rows, columns) in sizes.items():
        for layout in ["tiles", "strips"] if arguments.strips else ["tiles"]:
            path = bench.folder / f"{prefix}{layout}.tif"
            write_tiff(path, rows, columns, is_tiled=layout == "tiles")
            for job in jobs:
                bench.classify(job, path.stem, rows * columns)
            path.unlink()


def main() -> None:
    arguments = parse_arguments()
    jobs = [Training(name, str(NETWORKS / f"{name}.yaml"), *BENCHMARK_STEP) for name in arguments.networks]
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.delta, Path(scratch), arguments.training_seconds)
        write_tiff(bench.folder / "training.tif", TRAINING_SIDE, TRAINING_SIDE)
        write_tiff(bench.folder / "labels.tif", TRAINING_SIDE, TRAINING_SIDE, is_labels=True)
        (bench.folder / "job.yaml").write_text(CONFIG)
        for job in jobs:
            if "train" in arguments.jobs:
                bench.train(job)
            elif {"classify", "small-image"} & set(arguments.jobs):
                bench.run_training(job, 1, job.name)
        if "small-steps" in arguments.jobs:
            bench.train(Training("small-tiles", jobs[0].network, 2, 64))
            bench.train(Training("chunk", "chunk", 64, 16))
        if "classify" in arguments.jobs:
            classify_scenes(bench, jobs, arguments)
        if "small-image" in arguments.jobs:
            write_tiff(bench.folder / "small.tif", 128, 128)
            bench.run_training(Training("unet", "unet", 1, 128), 1, "unet")
            for model in ["unet", *arguments.networks]:
                bench.classify_small(model)
    if bench.misses:
        raise SystemExit("\n  ".join(["floors were missed:", *bench.misses]))


if __name__ == "__main__":
    main()
