"""What the ONNX checks share: a folder in which delta runs, and PyTorch's exporters."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scratch import Scratch


class Workshop(Scratch):
    """Images are (bands, rows, columns)."""

    def outputs(self, model: str, image: str, size: tuple[int, ...], *flags: str) -> Any:
        """A quantity's are in the map, and all others' in the probabilities."""
        flag = "-o" if "quantity" in model else "--probabilities"
        self.run(self.delta, "classify", model, f"{image}.tif", flag, "outputs.tif", "--overwrite", *flags)
        self.run("gdal_translate", "-of", "ENVI", "-co", "INTERLEAVE=BSQ", "outputs.tif", "outputs.raw")
        return np.fromfile(self.folder / "outputs.raw", "<f4").reshape(-1, *size)


def unsettled(model: Any, images: Any) -> Any:
    """Gives the norms weights and statistics of their own, so that a mix-up shows and no signal dies out."""
    for module in model.modules():
        if isinstance(module, (torch.nn.BatchNorm2d, torch.nn.GroupNorm)):
            torch.nn.init.uniform_(module.weight, 0.5, 1)
            torch.nn.init.uniform_(module.bias, -0.3, 0.3)
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        model.train()(torch.cat([images, 2 * images.flip(3) - 1, images.flip(2) / 2 + 1]))
    return model.eval()


def export(model: Any, images: Any, path: Path, opset: int, free: bool, folded: bool = True) -> None:
    """Opset 18 takes the newer exporter, which puts the weights in a file of their own."""
    axes = {"x": {0: "batch", 2: "rows", 3: "columns"}} if free else None
    with warnings.catch_warnings(action="ignore"):
        if opset < 18:
            options: dict[str, Any] = {"dynamo": False, "dynamic_axes": axes, "do_constant_folding": folded}
        else:
            sizes = ({2: torch.export.Dim.AUTO, 3: torch.export.Dim.AUTO},) if free else None
            options = {
                "dynamo": True,
                "dynamic_shapes": sizes,
                "external_data": True,
                "optimize": folded,
                "verbose": False,
            }
        torch.onnx.export(model, (images,), str(path), input_names=["x"], opset_version=opset, **options)
