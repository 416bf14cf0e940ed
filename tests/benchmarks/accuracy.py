"""Scores delta's plan on three public data sets, against a careful PyTorch recipe that is given the same time."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

PEER = Path(__file__).parent / "peers/recipe.py"
DUBAI_CLASSES = {"building": "3c1098", "land": "8429f6", "road": "6ec1e4", "vegetation": "fedd3a", "water": "e2a929"}
# How far above PyTorch's score the mean of delta's must be.
MARGINS = {"amazon": {"accuracy": 0.003}, "banepa": {"mean_iou": 0.032}, "dubai": {"mean_iou": 0.03, "accuracy": 0.015}}


def config_for(name: str, data: Path) -> dict[str, Any]:
    """Only data and classes."""
    root = f"{data.resolve()}/{name}"
    if name == "amazon":
        labels = {"files": f"{root}/training/masks", "size_mismatch": "crop"}
        return {
            "dataset": {"images": f"{root}/training/images", "labels": labels},
            "test": {"images": f"{root}/validation/images", "labels": f"{root}/validation/masks"},
        }
    if name == "banepa":
        return {
            "dataset": {"images": f"{root}/train", "labels": f"{root}/buildings.geojson"},
            "test": {"images": f"{root}/test"},
        }
    classes = {value: {"name": word, "color": f"#{color}"} for value, (word, color) in enumerate(DUBAI_CLASSES.items())}
    masks = {"files": f"{root}/train/masks", "ignore": ["#9b9b9b", "#000000"]}
    return {
        "dataset": {"images": f"{root}/train/images", "labels": masks, "classes": classes},
        "test": {"images": f"{root}/test/images", "labels": f"{root}/test/masks"},
    }


def train(delta: str, config: dict[str, Any], run: Path, flags: list[str]) -> dict[str, Any]:
    """Gives the run's record."""
    path = run.with_suffix(".yaml")
    path.write_text(json.dumps(config))
    with run.with_suffix(".log").open("w") as log:
        command = [delta, "train", str(path), "--gpus", "0", "--output-dir", str(run), *flags]
        subprocess.run(command, check=True, stdout=log, stderr=log)
    record: dict[str, Any] = json.loads((run / "run.json").read_text())
    return record


def test_scores(record: dict[str, Any]) -> dict[str, float]:
    return {key: round(record["test"]["figures"][f"val_{key}"], 4) for key in ("accuracy", "mean_iou")}


def score_seeds(name: str, args: argparse.Namespace, folder: Path) -> list[dict[str, float]]:
    ours = []
    for seed in range(args.seeds):
        flags = ["--time-limit", f"{args.seconds}s", "--seed", str(seed)]
        record = train(args.delta, config_for(name, args.data), folder / f"{name}-{seed}", flags)
        ours.append(test_scores(record))
        print(f"{name}, seed {seed}: {ours[-1]} after {record['step']} steps in {record['seconds']:.0f} s", flush=True)
    return ours


def compare(name: str, args: argparse.Namespace, folder: Path) -> bool:
    command = [sys.executable, "-B", str(PEER), name, "--data", str(args.data), "--seconds", str(args.seconds)]
    peer = json.loads(subprocess.check_output(command))
    print(f"{name}, PyTorch: {peer}", flush=True)
    ours = score_seeds(name, args, folder)
    holds = True
    for key, margin in MARGINS[name].items():
        mean, floor = statistics.mean(scores[key] for scores in ours), peer[key] + margin
        print(
            f"{name}, {key}: {mean:.4f} is {'above' if mean >= floor else 'UNDER'} the floor of {floor:.4f}", flush=True
        )
        holds = holds and mean >= floor
    return holds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds amazon/, banepa/ and dubai/")
    parser.add_argument("--delta", required=True)
    parser.add_argument("--sets", nargs="+", choices=MARGINS, default=list(MARGINS))
    parser.add_argument("--seconds", type=int, default=300)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--no-peer", action="store_true", help="only score delta, and check no floor")
    parser.add_argument("--keep", type=Path, help="a new folder for the runs, which are otherwise removed")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        if args.no_peer:
            for name in args.sets:
                score_seeds(name, args, folder)
            return 0
        results = [compare(name, args, folder) for name in args.sets]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
