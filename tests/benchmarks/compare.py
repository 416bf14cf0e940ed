"""Runs `delta benchmark` and its peers in turns, and prints their speeds and delta's ratio to the fastest peer.

Training also gets its peak memory as a share of PyTorch's. Fails if a ratio is under its floor.
Run nothing else on the machine meanwhile.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from built_in import write_layers

HERE = Path(__file__).resolve().parent
BUILT_IN = ["efficientnet_unet", "deeplabv3plus"]
IMPORTED = "resnet34_unet"
NETWORKS = [*sorted(path.stem for path in (HERE / "networks").glob("*.yaml")), *BUILT_IN, IMPORTED]
JOBS = ["train", "infer"]
PEERS = ["torch", "onnxruntime", "keras", "torch-compile"]
FLOORS = {
    "unet16": {"train": 2.0, "infer": 2.0},
    "unet32": {"train": 2.5, "infer": 2.0},
    "wide7": {"train": 3.0, "infer": 3.0},
    "odd": {"train": 2.0, "infer": 2.0},
    "efficientnet_unet": {"train": 1.0, "infer": 1.0},
    "deeplabv3plus": {"train": 1.0, "infer": 1.0},
    IMPORTED: {"train": 1.5, "infer": 1.5},
}
# Sizes that are a multiple of nothing but the network's stride.
SIZES = {
    ("odd", "train"): ["--batch-size", "7", "--tile-size", "202"],
    ("odd", "infer"): ["--tile-size", "502"],
}
# Not for the imported network, whose weights, moments and gradients take 400 MB in any program.
MOST_MEMORY_SHARE = 0.5


def measure(args: argparse.Namespace, program: str, network: Path, job: str, *flags: str) -> dict[str, float]:
    if program == "delta":
        command = [args.delta, "benchmark", str(network), "--job", job, "--gpus", "0", "--json"]
    else:
        python = args.keras_python if program == "keras" else sys.executable
        command = [python, str(HERE / "peers" / "bench.py"), program, job, str(network)]
    command += SIZES.get((network.stem, job), [])
    result = subprocess.run([*command, "--runs", str(args.runs), *flags], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{program} failed on {network.stem}, {job}:\n{result.stderr}")
    report = json.loads(result.stdout[result.stdout.index("{") :])
    speed, memory = float(report["megapixels_per_second"]), float(report["peak_rss_mb"])
    print(f"{network.stem} {job} {program}: {speed:.3f} Mpx/s, {memory:.0f} MB", file=sys.stderr, flush=True)
    return {"speed": speed, "memory": memory}


def compare(args: argparse.Namespace, network: Path, job: str) -> list[str]:
    """A row of the table."""
    programs = ["delta", *(peer for peer in args.peers if (peer, job) != ("onnxruntime", "train"))]
    if network.stem == IMPORTED and "keras" in programs:
        programs.remove("keras")
    rounds = [{program: measure(args, program, network, job) for program in programs} for _ in range(args.rounds)]
    speeds = {program: statistics.median(turn[program]["speed"] for turn in rounds) for program in programs}
    ratio = speeds["delta"] / max(speeds[peer] for peer in programs[1:])
    floor = FLOORS[network.stem][job]
    memory = ""
    if job == "train" and "torch" in programs:
        # The allocator that makes PyTorch fastest never gives memory back.
        share = (
            rounds[0]["delta"]["memory"] / measure(args, "torch", network, job, "--untuned", "--runs", "1")["memory"]
        )
        memory = f"{share:.2f}{' MISSED' if share > MOST_MEMORY_SHARE and network.stem != IMPORTED else ''}"
    cells = [f"{speeds[program]:.3f}" if program in speeds else "" for program in ["delta", *args.peers]]
    return [network.stem, job, *cells, f"{ratio:.2f}×", f"{floor}×{' MISSED' if ratio < floor else ''}", memory]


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

    heading = ["network", "job", "delta", *args.peers, "ratio", "floor", "memory"]
    table = [heading, ["---"] * len(heading)]
    jobs = [job for job in args.jobs if job == "infer" or args.peers != ["onnxruntime"]]
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.networks:
            own = HERE / "networks" / f"{name}.yaml"
            network = write_layers(args.delta, name, Path(scratch)) if name in BUILT_IN else own
            if name == IMPORTED:
                network = Path(scratch) / f"{name}.onnx"
                subprocess.run([sys.executable, HERE / "imported.py", network], check=True)
            table += [compare(args, network, job) for job in jobs]

    print("Megapixels per second, the median of the turns:\n")
    for row in table:
        print("| " + " | ".join(f"{cell:11}" for cell in row) + " |")
    return 1 if any("MISSED" in cell for row in table for cell in row) else 0


if __name__ == "__main__":
    sys.exit(main())
