"""Simulates labelling Dubai square by square, from its masks: where `delta review` says, and at random."""

import argparse
import random
import sqlite3
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from accuracy import DUBAI_CLASSES, test_scores, train

UNLABELLED = 255
# Every run has this recipe, so that only the labels differ. Nothing is held out, as every label has been paid for.
RECIPE = {
    "network": {"params": {"stride": 1, "depth": 2, "width": 16, "max_width": 16}},
    "batch_size": 12,
    "validation": {"from_training": False},
}
TILE = 24

# An image's name, and the row and column of a corner.
Square = tuple[str, int, int]
# Mean IoU by arm and number of squares.
Scores = dict[tuple[str, int], float]


def shrink(source: Path, target: Path, factor: int, flags: list[str]) -> None:
    size = f"{100 / factor}%"
    command = ["gdal_translate", "-q", "--config", "GDAL_PAM_ENABLED", "NO", "-outsize", size, size, *flags]
    subprocess.run([*command, str(source), str(target)], check=True)


def read_mask(source: Path, factor: int, scratch: Path) -> np.ndarray:
    """As class values."""
    has_palette = source.read_bytes()[25] == 3  # the colour type in a PNG's header
    bands = ["-expand", "rgb"] if has_palette else ["-b", "1", "-b", "2", "-b", "3"]
    shrink(source, scratch, factor, ["-r", "nearest", "-of", "PNM", *bands])
    _, size, _, pixels = scratch.read_bytes().split(b"\n", 3)
    columns, rows = map(int, size.split())
    colors = np.frombuffer(pixels, np.uint8).reshape(rows, columns, 3)
    mask = np.full((rows, columns), UNLABELLED, np.uint8)
    for value, color in enumerate(DUBAI_CLASSES.values()):
        mask[(colors == list(bytes.fromhex(color))).all(axis=2)] = value
    return mask


def shrink_set(source: Path, target: Path, factor: int) -> None:
    for kind in ("images", "masks"):
        (target / kind).mkdir(parents=True)
    for image in sorted(source.glob("images/*/*.jpg")):
        name = f"{image.parent.name}_{image.stem}".replace(" ", "_")
        shrink(image, target / f"images/{name}.tif", factor, ["-r", "average"])
        mask = source / "masks" / image.parent.name / f"{image.stem}.png"
        np.save(target / f"masks/{name}.npy", read_mask(mask, factor, target / "mask.ppm"))


@dataclass
class Simulation:
    delta: str
    pool: Path  # with images/ and masks/, as `test` has
    test: Path
    folder: Path
    side: int
    steps: int
    seed: int

    def masks(self) -> dict[str, np.ndarray]:
        return {path.stem: np.load(path) for path in sorted(self.pool.glob("masks/*.npy"))}

    def random_squares(self) -> list[Square]:
        """All of them, in the seed's order."""
        squares = [
            (name, row, column)
            for name, mask in self.masks().items()
            for row in range(0, mask.shape[0] - self.side + 1, self.side)
            for column in range(0, mask.shape[1] - self.side + 1, self.side)
        ]
        random.Random(self.seed).shuffle(squares)
        return squares

    def run(self, name: str) -> Path:
        return self.folder / f"seed{self.seed}-{name}"

    def mean_score(self, name: str, squares: list[Square], repeats: int) -> float:
        """Trains afresh on the labels of these squares, and gives the mean IoU on the test images."""
        labels = self.run(f"{name}-labels")
        labels.mkdir()
        for image, mask in self.masks().items():
            known = np.full_like(mask, UNLABELLED)
            for _, row, column in (square for square in squares if square[0] == image):
                window = np.s_[row : row + self.side, column : column + self.side]
                known[window] = mask[window]
            np.save(labels / f"{image}.npy", known)
        config = {
            "dataset": {
                "images": str(self.pool / "images"),
                "labels": {"files": str(labels), "extension": ".npy", "nodata_value": UNLABELLED},
                "classes": dict(enumerate(DUBAI_CLASSES)),
            },
            "test": {"images": str(self.test / "images"), "labels": str(self.test / "masks")},
            "io": {"tile_size": TILE},
            "train": RECIPE,
        }
        scores = []
        for repeat in range(repeats):
            run = self.run(f"{name}-{repeat}")
            flags = ["--seed", str(100 * self.seed + repeat), "--threads", "1", "--epochs", "1"]
            flags += ["--steps", str(self.steps), "-o", str(run.with_suffix(".delta"))]
            scores.append(test_scores(train(self.delta, config, run, flags))["mean_iou"])
        return statistics.mean(scores)

    def picks(self, name: str, count: int) -> list[Square]:
        """What `delta review` asks for, given the model and the labels of that run."""
        run = self.run(name)
        output = run.with_suffix(".gpkg")
        command = [self.delta, "review", str(run.with_suffix(".delta")), str(run.with_suffix(".yaml"))]
        command += ["--layers", "label_next", "--places", str(count), "--place-size", str(self.side)]
        command += ["--seed", str(self.seed), "--threads", "1", "--gpus", "0", "-o", str(output)]
        with run.with_suffix(".log").open("a") as log:
            subprocess.run(command, check=True, stdout=log, stderr=log)
        with closing(sqlite3.connect(output)) as layers:
            rows = layers.execute('SELECT image, "row", "column" FROM label_next').fetchall()
        assert len(rows) == count
        return [(Path(image).stem, row, column) for image, row, column in rows]


def simulate(simulation: Simulation, args: argparse.Namespace) -> Scores:
    shuffled = simulation.random_squares()
    squares = shuffled[: args.rounds[0]]
    scores: Scores = {}
    for count, following in zip(args.rounds, [*args.rounds[1:], None], strict=True):
        if count in args.scored:
            scores["picked", count] = simulation.mean_score(f"picked{count}", squares, args.repeats)
        else:
            simulation.mean_score(f"picked{count}", squares, 1)
        if following:
            squares = squares + simulation.picks(f"picked{count}-0", following - count)
    for count in sorted({*args.scored, *(2 * count for count in args.scored)}):
        scores["random", count] = simulation.mean_score(f"random{count}", shuffled[:count], args.repeats)
    print(f"seed {simulation.seed} is done; it chose among {len(shuffled)} squares", flush=True)
    return scores


def report(seeds: list[Scores], counts: list[int]) -> bool:
    """Gives whether the picks beat as many random squares."""
    means = {arm: statistics.mean(scores[arm] for scores in seeds) for arm in seeds[0]}
    for (kind, count), mean in means.items():
        each = ", ".join(f"{scores[kind, count]:.3f}" for scores in seeds)
        print(f"{count} {kind} squares: mean IoU {mean:.3f} ({each})")
    for count in counts:
        for others in (count, 2 * count):
            print(f"{count} picked against {others} random: {means['picked', count] - means['random', others]:+.3f}")
    return all(means["picked", count] > means["random", count] for count in counts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds dubai/")
    parser.add_argument("--delta", required=True)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--shrink", type=int, default=4, help="by how much the images are scaled down")
    parser.add_argument("--side", type=int, default=16, help="of a square, in pixels after that")
    rounds = "how many squares are labelled after each round; the first are random, and the same in both arms"
    parser.add_argument("--rounds", type=int, nargs="+", default=[10, 25, 40, 80], help=rounds)
    parser.add_argument("--scored", type=int, nargs="+", default=[40, 80], help="the rounds to compare")
    parser.add_argument("--repeats", type=int, default=3, help="how many trainings each score is the mean of")
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--jobs", type=int, default=2, help="how many seeds run at once")
    parser.add_argument("--keep", type=Path, help="a new folder for the runs, which are otherwise removed")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(args.jobs) as jobs:
        folder = (args.keep or Path(scratch)).resolve()
        for part in ("train", "test"):
            shrink_set(args.data / "dubai" / part, folder / part, args.shrink)
        simulations = [
            Simulation(args.delta, folder / "train", folder / "test", folder, args.side, args.steps, seed)
            for seed in range(args.seeds)
        ]
        seeds = list(jobs.map(lambda simulation: simulate(simulation, args), simulations))
    return 0 if report(seeds, args.scored) else 1


if __name__ == "__main__":
    sys.exit(main())
