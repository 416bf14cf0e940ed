"""Times training on two MPI ranks of one thread against one rank, and models more machines from that."""

import argparse
import json
import math
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

NETWORKS = Path(__file__).parent / "networks"
FLOOR = 1.8
TILE_MEGAPIXELS = 256 * 256 / 1e6
MODELLED_CORES = 32
MODELLED_TILES = 8
MODELLED_NODES = (4, 16, 64)


@dataclass
class Link:
    name: str
    seconds: float  # for one message
    bytes_per_second: float


LINKS = (Link("100 Gb/s, 5 µs", 5e-6, 12.5e9), Link("10 Gb/s, 50 µs", 50e-6, 1.25e9))


def benchmark(delta: str, network: str, ranks: int) -> dict[str, Any]:
    launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", str(ranks)]
    job = ["benchmark", str(NETWORKS / f"{network}.yaml"), "--job", "train", "--threads", "1", "--gpus", "0", "--json"]
    output = subprocess.run([*launcher, delta, *job], check=True, capture_output=True, text=True).stdout
    result: dict[str, Any] = json.loads(output)
    return result


def modelled_speed_up(core_rate: float, exchange: dict[str, int], link: Link, nodes: int) -> float:
    """A sum takes log2(nodes) messages in turn, each byte travels twice, and none of that overlaps the computation."""
    computing = MODELLED_TILES * TILE_MEGAPIXELS / (core_rate * MODELLED_CORES)
    # A step's order and its metrics are two exchanges more, and the order has two parts.
    waiting = (exchange["sums"] + 3) * math.log2(nodes) * link.seconds
    sending = 2 * exchange["bytes"] * (nodes - 1) / nodes / link.bytes_per_second
    return nodes * computing / (computing + waiting + sending)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delta", required=True)
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("networks", nargs="*", default=["unet16", "unet32", "wide7"])
    arguments = parser.parse_args()
    holds = True
    for network in arguments.networks:
        turns = [[benchmark(arguments.delta, network, ranks) for ranks in (1, 2)] for _ in range(arguments.turns)]
        ratios = [two["megapixels_per_second"] / one["megapixels_per_second"] for one, two in turns]
        core_rate = statistics.median(one["megapixels_per_second"] for one, _ in turns)
        exchange = turns[0][1]["exchange"]
        holds = holds and statistics.median(ratios) >= FLOOR
        print(
            f"{network}: two ranks {statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f});"
            f" one {core_rate:.3f} Mpx/s; {exchange['sums']} sums of {exchange['bytes'] / 1e6:.1f} MB in a step"
        )
        for link in LINKS:
            speed_ups = (f"{modelled_speed_up(core_rate, exchange, link, n):.1f}x on {n}" for n in MODELLED_NODES)
            print(f"  model, {link.name}: {', '.join(speed_ups)} nodes", flush=True)
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
