"""Writes segmentation-models-pytorch's ResNet-34 U-Net as ONNX, with its batch norms, so that it can be trained too."""

import sys
import warnings

import segmentation_models_pytorch as smp
import torch

if __name__ == "__main__":
    model = smp.Unet("resnet34", encoder_weights=None, in_channels=6, classes=4).eval()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(model, (torch.zeros(1, 6, 256, 256),), sys.argv[1], dynamo=False, do_constant_folding=False)
