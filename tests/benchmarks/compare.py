"""Runs `delta benchmark` and its peers in turns, and prints their speeds and delta's ratio to the fastest peer.

Fails if a ratio is under its floor. Run nothing else on the machine meanwhile.
"""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
NETWORKS = sorted(path.stem for path in (HERE / "networks").glob("*.yaml"))
JOBS = ["train", "infer"]
PEERS = ["torch", "onnxruntime", "keras", "torch-compile"]
FLOORS = {"unet16": 1.0, "unet32": 1.4}


def measure(args: argparse.Namespace, program: str, network: str, job: str) -> float:
    path = str(HERE / "networks" / f"{network}.yaml")
    if program == "delta":
        command = [args.delta, "benchmark", path, "--job", job, "--json"]
    else:
        python = args.keras_python if program == "keras" else sys.executable
        command = [python, str(HERE / "peers" / "bench.py"), program, job, path]
    result = subprocess.run([*command, "--runs", str(args.runs)], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{program} failed on {network}, {job}:\n{result.stderr}")
    speed = float(json.loads(result.stdout[result.stdout.index("{") :])["megapixels_per_second"])
    print(f"{network} {job} {program}: {speed:.3f} Mpx/s", file=sys.stderr, flush=True)
    return speed


def compare(args: argparse.Namespace, network: str, job: str) -> dict[str, float]:
    programs = ["delta", *(peer for peer in args.peers if (peer, job) != ("onnxruntime", "train"))]
    rounds = [{program: measure(args, program, network, job) for program in programs} for _ in range(args.rounds)]
    return {program: statistics.median(turn[program] for turn in rounds) for program in programs}


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--delta", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--keras-python", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--networks", nargs="+", choices=NETWORKS, default=NETWORKS)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS[:3], help="default: all but torch-compile")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each program takes (default: 3)")
    parser.add_argument("--runs", type=int, default=3, help="timed steps in a turn (default: 3)")
    args = parser.parse_args()

    columns = ["delta", *args.peers]
    table = [["network", "job", *columns, "ratio", "floor"], ["---"] * (len(columns) + 4)]
    failed = False
    for network in args.networks:
        for job in args.jobs:
            speeds = compare(args, network, job)
            if len(speeds) == 1:
                continue
            ratio = speeds["delta"] / max(speed for program, speed in speeds.items() if program != "delta")
            floor = FLOORS.get(network)
            missed = floor is not None and ratio < floor
            failed |= missed
            cells = [f"{speeds[program]:.3f}" if program in speeds else "" for program in columns]
            verdict = "" if floor is None else f"{floor}×{' MISSED' if missed else ''}"
            table.append([network, job, *cells, f"{ratio:.2f}×", verdict])

    print("Megapixels per second, the median of the turns:\n")
    for row in table:
        print("| " + " | ".join(f"{cell:11}" for cell in row) + " |")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
