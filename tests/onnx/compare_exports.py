"""Trains each built-in network for two steps, exports it, and compares ONNX Runtime's outputs with delta's."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import yaml
from workshop import Workshop

HERE = Path(__file__).resolve().parent
TOLERANCE = 1e-4
SIDE = 64
STEPS = [
    {"scale": {"factor": 1000}},
    {"offset": {"factor": -1}},
    "cbrt",
    {"clip": {"bounds": [-0.4, 2]}},
    "standardize",
]


def cases() -> dict[str, dict[str, Any]]:
    """What each adds to the config's dataset, images and train sections."""
    files = sorted((HERE.parents[1] / "data/networks").glob("*.yaml"))
    names = [file.stem for file in files if {"layers", "include"} & yaml.safe_load(file.read_text()).keys()]
    found: dict[str, dict[str, Any]] = {name: {"train": {"network": name}} for name in names}
    for name in ("autoencoder", "variational_autoencoder"):
        found[name]["train"]["autoencoder"] = True
    found["every_layer"] = {"train": {"network": {"yaml_file": str(HERE.parent / "keras/every_layer.yaml")}}}
    found["quantity"] = {"train": {"network": "unet_small"}, "dataset": {"quantity": "height"}}
    tiny = {"name": "unet", "params": {"width": 2, "depth": 1}}
    found["steps"] = {"train": {"network": tiny}, "images": {"preprocess": STEPS, "indices": {"ratio": [3, 1]}}}
    return found


def train(shop: Workshop, name: str, case: dict[str, Any]) -> None:
    config = {
        "dataset": {"images": {"files": "image.tif", **case.get("images", {})}, **case.get("dataset", {})},
        "train": {"plan": True, "batch_size": 2, "total_steps": 2, **case["train"]},
        "io": {"tile_size": SIDE},
    }
    if "autoencoder" not in name:
        config["dataset"]["labels"] = "labels.tif"
    (shop.folder / "train.yaml").write_text(yaml.safe_dump(config))
    shop.run(shop.delta, "train", "train.yaml", "-o", f"{name}.delta")
    shop.run(shop.delta, "export", f"{name}.delta", f"{name}.onnx")


def difference(shop: Workshop, name: str, image: Any) -> float:
    """On a size that is no multiple of any stride, with a pixel missing, or on one chunk."""
    path = shop.folder / f"{name}.onnx"
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    side = session.get_inputs()[0].shape[2]
    scene = image[:, :side, :side] if isinstance(side, int) else image[:, :45, :59].copy()
    if not isinstance(side, int):
        scene[:, 7, 9] = np.nan
    shop.write_raster("scene", scene)
    ours = shop.outputs(f"{name}.delta", "scene", scene.shape[1:])
    theirs = session.run(None, {"bands": np.stack([scene[:, ::-1], scene])})[0][1]
    top, left = ((ours.shape[axis] - theirs.shape[axis]) // 2 for axis in (1, 2))
    return float(np.nanmax(np.abs(ours[:, top : top + theirs.shape[1], left : left + theirs.shape[2]] - theirs)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delta", type=Path, required=True)
    parser.add_argument("--keep-fixture", action="store_true", help="replaces the tests' export by the one checked")
    arguments = parser.parse_args()
    random = np.random.default_rng(1)
    image = random.normal([900, 2000, 5000], [100, 700, 300], (SIDE, SIDE, 3)).astype(np.float32).transpose(2, 0, 1)
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        shop = Workshop(arguments.delta, Path(folder))
        shop.write_raster("image", image)
        shop.write_raster("labels", random.integers(0, 4, (1, SIDE, SIDE)))
        for name, case in cases().items():
            train(shop, name, case)
            error = difference(shop, name, image)
            failures += not error <= TOLERANCE
            print(f"{name}: {error:.1e}", flush=True)
        for name in ("steps", "every_layer") if arguments.keep_fixture and not failures else ():
            shutil.copy(shop.folder / f"{name}.onnx", HERE / f"fixtures/exported_{name}.onnx")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
