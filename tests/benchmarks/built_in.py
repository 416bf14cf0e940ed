"""Writes one of delta's built-in networks as plain layers, which the peers can build too."""

import json
import subprocess
from pathlib import Path

import numpy as np

BANDS, CLASSES, SIDE = 6, 4, 32


def write_layers(delta: str, name: str, folder: Path) -> Path:
    """A model's header has every template and encoder written out, so one is trained for a step."""
    pixels = np.arange(SIDE * SIDE).reshape(SIDE, SIDE)
    np.save(folder / "image.npy", np.stack([pixels + band for band in range(BANDS)], -1).astype(np.float32))
    np.save(folder / "labels.npy", (pixels % CLASSES).astype(np.uint8))
    data = ["--image", str(folder / "image.npy"), "--label", str(folder / "labels.npy")]
    settings = ["--set", f"train.network={name}", "--set", "train.total_steps=1", "--output-dir", str(folder / name)]
    subprocess.run([delta, "train", *data, *settings], check=True, capture_output=True)

    with (folder / name / "model.delta").open("rb") as model:
        header = json.loads(model.read(int.from_bytes(model.read(8), "little")))
    layers = json.loads(header["__metadata__"]["delta.description"])["layers"]
    path = folder / f"{name}.yaml"
    path.write_text(json.dumps({"layers": layers}))
    return path
