"""Measures what one checkpoint costs a run, from runs with a checkpoint at every step and with none, in turns."""

import argparse
import csv
import statistics
import subprocess
import tempfile
from pathlib import Path

STEPS = 40
DEFAULT_SECONDS_BETWEEN = 300


def seconds_per_step(delta: str, config: Path, network: str, every_steps: int) -> tuple[float, int]:
    """Also gives the size of a checkpoint in bytes."""
    with tempfile.TemporaryDirectory(dir=config.parent) as scratch:
        run = Path(scratch)
        settings = [f"network={network}", f"total_steps={STEPS}", "log_every_steps=1", "validation=~"]
        # The depth is the usual one. Naming it keeps the plan from sizing the network to the data.
        settings += ["validation.from_training=false", *(["network.params.depth=3"] if network == "unet" else [])]
        command = [delta, "train", str(config), "--quiet", "--output-dir", scratch, "--set", "test=~"]
        for setting in [*settings, f"checkpoint.every_steps={every_steps}"]:
            command += ["--set", f"train.{setting}"]
        subprocess.run(command, check=True, capture_output=True)
        with (run / "progress.csv").open() as table:
            seconds = [float(row["seconds"]) for row in csv.DictReader(table)]
        # The first steps wait for memory and for the cache.
        settled = seconds[5:]
        size = max(file.stat().st_size for file in (run / "checkpoints").iterdir())
        return (settled[-1] - settled[0]) / (len(settled) - 1), size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delta", required=True, help="the program")
    parser.add_argument("--config", required=True, type=Path, help="names the data; runs are written beside it")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("networks", nargs="*", default=["unet", "unet_large"])
    arguments = parser.parse_args()
    for network in arguments.networks:
        costs = []
        for _ in range(arguments.rounds):
            without, _ = seconds_per_step(arguments.delta, arguments.config, network, 0)
            with_each, size = seconds_per_step(arguments.delta, arguments.config, network, 1)
            costs.append(with_each - without)
        cost = statistics.median(costs)
        print(
            f"{network}: a step takes {1000 * without:.0f} ms, and a checkpoint of {size / 1e6:.0f} MB adds "
            f"{1000 * cost:.0f} ms, or {100 * cost / DEFAULT_SECONDS_BETWEEN:.3f}% at the default interval"
        )


if __name__ == "__main__":
    main()
