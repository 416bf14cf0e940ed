"""Trains each built-in network for a few steps, has Keras 2 load the .h5 file, and compares the two programs' outputs.

Keras then saves the model again, without delta's description, and delta must give the same output from that file too.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any

import nasa_layers
import numpy as np
import tensorflow as tf
import yaml
from scratch import Scratch

HERE = Path(__file__).resolve().parent
SIDE = 64
BANDS = 3
DIVISOR = 1000
TOLERANCE = 1e-4


def networks() -> list[str]:
    files = sorted((HERE.parents[1] / "data/networks").glob("*.yaml"))
    # A file with neither key holds only templates for the others.
    whole = [file.stem for file in files if {"layers", "include"} & yaml.safe_load(file.read_text()).keys()]
    return [*whole, "every_layer"]


class Workshop(Scratch):
    def __init__(self, delta: Path, folder: Path) -> None:
        super().__init__(delta, folder)
        random = np.random.default_rng(1)
        self.image = random.normal([900, 2000, 5000], [100, 700, 300], (SIDE, SIDE, BANDS)).astype(np.float32)
        self.write_raster("image", self.image.transpose(2, 0, 1))
        self.write_raster("labels", random.integers(0, 4, (1, SIDE, SIDE)))

    def train(self, name: str) -> None:
        file = HERE / f"{name}.yaml"
        config = {
            "dataset": {
                "images": {"files": ["image.tif"], "preprocess": [{"scale": {"factor": DIVISOR}}, "standardize"]},
                "labels": {"files": ["labels.tif"]},
            },
            "io": {"tile_size": SIDE},
            "train": {
                "network": {"yaml_file": str(file)} if file.exists() else name,
                "batch_size": 1,
                "epochs": 1,
                "steps": 2,
                "validation": {"from_training": False},
                "loss": "mean_squared_error" if "autoencoder" in name else "sparse_categorical_crossentropy",
            },
        }
        (self.folder / "train.yaml").write_text(yaml.safe_dump(config))
        flags = ["--autoencoder"] if "autoencoder" in name else []
        self.run(self.delta, "train", "train.yaml", *flags, "-o", f"{name}.h5")

    def classify(self, model: str, size: tuple[int, int], *more: str) -> Any:
        flags = ["-o", "map.tif", "--probabilities", "out.tif", "--overwrite"]
        self.run(self.delta, "classify", model, "tile.tif", *flags, *more)
        self.run("gdal_translate", "-of", "ENVI", "-co", "INTERLEAVE=BIP", "out.tif", "out.raw")
        return np.fromfile(self.folder / "out.raw", "<f4").reshape(*size, -1)

    def difference(self, name: str) -> float:
        """The largest, as a share of the range of Keras's output."""
        self.train(name)
        model = tf.keras.models.load_model(self.folder / f"{name}.h5", nasa_layers.BY_NAME, compile=False)
        model.save(self.folder / "again.h5")
        size = (model.input_shape[1] or SIDE, model.input_shape[2] or SIDE)
        tile = self.image[: size[0], : size[1]]
        self.write_raster("tile", tile.transpose(2, 0, 1))
        expected = model(tile[np.newaxis] / DIVISOR).numpy()[0]

        top, left = (size[0] - expected.shape[0]) // 2, (size[1] - expected.shape[1]) // 2
        # What the file no longer says of itself.
        told = ["--set", f"dataset.images.preprocess=[scale: {{factor: {DIVISOR}}}]"]
        told += ["--autoencoder"] if "autoencoder" in name else []
        outputs = [self.classify(f"{name}.h5", size), self.classify("again.h5", size, *told)]
        middles = np.stack(outputs)[:, top : top + expected.shape[0], left : left + expected.shape[1]]
        return float(np.abs(middles - expected).max() / np.ptp(expected))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delta", type=Path, required=True)
    parser.add_argument("networks", nargs="*", help="all by default")
    arguments = parser.parse_args()
    tf.get_logger().setLevel("ERROR")
    agreed = []
    with tempfile.TemporaryDirectory() as folder:
        workshop = Workshop(arguments.delta.resolve(), Path(folder))
        for name in arguments.networks or networks():
            difference = workshop.difference(name)
            agreed.append(difference <= TOLERANCE)
            print(f"{name:<28}{difference:9.1e}  {'ok' if agreed[-1] else 'DIFFERS'}", flush=True)
    sys.exit(0 if all(agreed) else 1)


if __name__ == "__main__":
    main()
