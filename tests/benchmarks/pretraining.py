"""Measures what masked pretraining on all of Dubai's training images gains a run that has a tenth of their labels."""

import argparse
import random
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from accuracy import config_for, test_scores, train

# Both arms have one network, so that only the first weights differ.
NETWORK = {"params": {"stride": 2, "depth": 4, "width": 16, "max_width": 64}}


def gain(seed: int, args: argparse.Namespace, folder: Path) -> float:
    config = config_for("dubai", args.data)
    images = sorted(Path(config["dataset"]["images"]).glob("*/*.jpg"))
    masks = Path(config["dataset"]["labels"]["files"])
    flags = ["--seed", str(seed), "--threads", "1", "--batch-size", "8"]
    pretrained = folder / f"pretrained-{seed}"
    unlabelled = {
        "dataset": {"images": config["dataset"]["images"]},
        "train": {"network": NETWORK, "total_steps": args.pretraining_steps},
    }
    train(args.delta, unlabelled, pretrained, [*flags, "--autoencoder"])

    chosen = random.Random(seed).sample(images, round(len(images) / 10))
    config["dataset"]["images"] = [str(path) for path in chosen]
    config["dataset"]["labels"]["files"] = [str(masks / path.parent.name / f"{path.stem}.png") for path in chosen]
    config["train"] = {"network": NETWORK, "total_steps": args.steps}
    afresh = test_scores(train(args.delta, config, folder / f"afresh-{seed}", flags))
    tuned = test_scores(train(args.delta, config, folder / f"tuned-{seed}", [*flags, "--init", str(pretrained)]))
    print(f"seed {seed}: afresh {afresh}, pretrained {tuned}", flush=True)
    return tuned["mean_iou"] - afresh["mean_iou"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds dubai/")
    parser.add_argument("--delta", required=True)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--pretraining-steps", type=int, default=4000)
    parser.add_argument("--steps", type=int, default=500)
    args = parser.parse_args()
    # Lengths are in steps, so the runs may share the machine.
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(args.seeds) as pool:
        gains = list(pool.map(lambda seed: gain(seed, args, Path(scratch)), range(args.seeds)))
    print(f"gain in mean IoU: {statistics.mean(gains):+.4f}")


if __name__ == "__main__":
    main()
