"""Exports segmentation-models-pytorch's networks with random weights, and compares delta's outputs with PyTorch's."""

import argparse
import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np
import segmentation_models_pytorch as smp
import torch
from workshop import Workshop, export, unsettled

TOLERANCE = 1e-4
DECODERS = ["Unet", "UnetPlusPlus", "FPN", "DeepLabV3Plus"]
ENCODERS = ["resnet18", "mobilenet_v2", "efficientnet-b0"]
# The opset, whether height and width are free, and whether batch norm is folded away. They are taken in turn.
STYLES = [(11, True, True), (13, False, False), (17, True, False), (18, False, True), (18, True, False)]
SIZE = (96, 128)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delta", type=Path, required=True)
    parser.add_argument("--decoders", nargs="+", default=DECODERS)
    parser.add_argument("--encoders", nargs="+", default=ENCODERS)
    parser.add_argument("--styles", nargs="+", type=int, help="takes each of these for every network")
    arguments = parser.parse_args()
    torch.manual_seed(1)
    images = torch.randn(1, 3, *SIZE)
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        shop = Workshop(arguments.delta, Path(folder))
        shop.write_raster("image", images[0].numpy())
        for turn, (decoder, encoder) in enumerate(itertools.product(arguments.decoders, arguments.encoders)):
            model = unsettled(getattr(smp, decoder)(encoder, encoder_weights=None, classes=4), images)
            with torch.no_grad():
                expected = model(images).softmax(1)[0].numpy()
            for opset, free, folded in (STYLES[style % len(STYLES)] for style in arguments.styles or [turn]):
                # onnxscript 0.5's folding mixes up the biases of two convolutions of one input, as a ResNet has.
                may_fold = opset < 18 or not encoder.startswith("resnet")
                export(model, images, shop.folder / "model.onnx", opset, free, folded and may_fold)
                try:
                    error = np.abs(shop.outputs("model.onnx", "image", SIZE) - expected).max()
                    verdict = f"{error:.1e}, where they vary by {expected.std(axis=(1, 2)).mean():.2f}"
                except RuntimeError as refusal:
                    error, verdict = 1, str(refusal)
                failures += not error <= TOLERANCE
                print(f"{decoder} on {encoder}, opset {opset}, {'free' if free else 'fixed'}: {verdict}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
