"""Writes tiny PyTorch networks as ONNX files, with PyTorch's outputs for one image. They have the large ones' parts."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import nn
from torch.nn import functional
from workshop import export, unsettled

FIXTURES = Path(__file__).resolve().parent / "fixtures"


def unit(inputs: int, outputs: int, size: int, stride: int = 1, **options: Any) -> Any:
    padding = options.pop("padding", size // 2)
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding, bias=False, **options), nn.BatchNorm2d(outputs)
    )


class Encoder(nn.Module):
    """A ResNet's stem and one block."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = unit(3, 4, 7, 2)
        self.branch = nn.Sequential(unit(4, 6, 3, 2), nn.ReLU(), unit(6, 6, 3))
        self.shortcut = unit(4, 6, 1, 2)
        self.classifier = nn.Linear(6, 5)

    def features(self, x: Any) -> tuple[Any, Any]:
        fine = self.stem((x - torch.tensor([0.1, -0.2, 0.3]).view(1, 3, 1, 1)) / 2).relu()
        pooled = functional.max_pool2d(fine, 3, 2, 1)
        return fine, (self.branch(pooled) + self.shortcut(pooled)).relu()

    def forward(self, x: Any) -> Any:
        return self.classifier(functional.adaptive_avg_pool2d(self.features(x)[1], 1).flatten(1))


class Local(Encoder):
    def __init__(self) -> None:
        super().__init__()
        self.up = nn.ConvTranspose2d(6, 4, 3, 2, 1, output_padding=1)
        self.slope = nn.PReLU(4)
        self.head = nn.Conv2d(8, 3, 3, padding=1)

    def forward(self, x: Any) -> Any:
        fine, coarse = self.features(x)
        enlarged = functional.interpolate(self.slope(self.up(coarse)), size=fine.shape[2:], mode="nearest")
        return self.head(functional.interpolate(torch.cat([enlarged, fine], 1), scale_factor=2, mode="bilinear"))


class Pyramid(nn.Module):
    """The blocks of EfficientNet and MobileNet, DeepLab's pooled branch, and FPN's group norm and enlarging."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.ZeroPad2d((0, 1, 0, 1)), unit(3, 6, 3, 2, padding=0), nn.SiLU())
        self.depthwise = nn.Sequential(unit(6, 6, 5, 2, groups=6), nn.ReLU6(), nn.AvgPool2d(3, 1, 1))
        self.excite = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(6, 6, 1), nn.Hardsigmoid())
        self.dilated = nn.Sequential(unit(6, 4, 3, padding=2, dilation=2, groups=2), nn.Hardswish())
        self.pooled = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(6, 2, 1), nn.LeakyReLU(0.1))
        self.head = nn.Sequential(nn.GroupNorm(3, 6), nn.Conv2d(6, 3, 1), nn.UpsamplingBilinear2d(scale_factor=4))

    def forward(self, x: Any) -> Any:
        x = self.depthwise(self.stem(x))
        x = torch.stack([x, x * self.excite(x)]).sum(0)
        repeated = functional.interpolate(self.pooled(x), size=x.shape[2:], mode="bilinear")
        return self.head(torch.cat([self.dilated(x), repeated], 1)).softmax(1)


class Binary(nn.Module):
    """Exported at 65 pixels, its way back from 5 looks like a factor of 13."""

    def __init__(self, squashes_early: bool) -> None:
        super().__init__()
        self.squashes_early = squashes_early
        self.down = nn.Sequential(*(nn.Conv2d(3, 3, 3, 2, 1) for _ in range(4)), nn.Conv2d(3, 1, 1))

    def forward(self, x: Any) -> Any:
        scores = self.down(x.clamp(-1e6, 0.5))
        scores = scores.sigmoid() if self.squashes_early else scores
        return functional.interpolate(scores, size=x.shape[2:], mode="bilinear").squeeze(1)


class Unsupported(nn.Module):
    def forward(self, x: Any) -> Any:
        return x.sin().cumsum(1).sin().erf()


def without_traces(path: Path) -> None:
    """The newer exporter notes the source file of each node."""
    model = onnx.load(path, load_external_data=False)
    for part in (model.graph, *model.graph.node, *model.graph.input, *model.graph.output):
        del part.metadata_props[:]
    del model.graph.value_info[:]
    onnx.save(model, path)


def main() -> None:
    torch.manual_seed(1)
    images = torch.randn(1, 3, 24, 32)
    np.save(FIXTURES / "image.npy", images[0].permute(1, 2, 0).contiguous().numpy())
    for name, model in (("local", unsettled(Local(), images)), ("pyramid", unsettled(Pyramid(), images))):
        with torch.no_grad():
            outputs = model(images).softmax(1) if name == "local" else model(images)
        np.save(FIXTURES / f"{name}.npy", outputs[0].permute(1, 2, 0).contiguous().numpy())
        export(model, images, FIXTURES / f"{name}_11.onnx", 11, free=True)
        export(model, images.repeat(2, 1, 1, 1), FIXTURES / f"{name}_14.onnx", 14, free=False, folded=False)
        export(model, images, FIXTURES / f"{name}_18.onnx", 18, free=True, folded=name != "local")
        without_traces(FIXTURES / f"{name}_18.onnx")
    export(unsettled(Encoder(), images), images, FIXTURES / "encoder.onnx", 13, free=False)
    wide = torch.randn(1, 3, 32, 48)
    np.save(FIXTURES / "wide.npy", wide[0].permute(1, 2, 0).contiguous().numpy())
    for name, binary in (("binary", Binary(False).eval()), ("squashed", Binary(True).eval())):
        with torch.no_grad():
            np.save(
                FIXTURES / f"{name}.npy", (binary(wide) if binary.squashes_early else binary(wide).sigmoid()).numpy()
            )
        export(binary, torch.zeros(1, 3, 65, 65), FIXTURES / f"{name}.onnx", 13, free=False)
    export(Unsupported().eval(), images, FIXTURES / "unsupported.onnx", 13, free=False)


if __name__ == "__main__":
    main()
