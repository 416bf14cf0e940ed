"""Writes a small model for each form of an operator into tests/onnx/operators, with ONNX Runtime's output."""

import ast
import json
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

FOLDER = Path(__file__).parent / "operators"
IMAGE = np.random.default_rng(1).uniform(-2, 2, (1, 4, 4, 6)).round(2).astype(np.float32)
HALF = "p = AveragePool<kernel_shape=[2,2], strides=[2,2]>(x)"
TWICE = "y = Resize(p, , [1.,1.,2.,2.])"
GATE = "s = Div(x, 1.4142135) e = Erf(s) g = Add(e, 1.)"
LAST = "t = Transpose<perm=[0,2,3,1]>(x)"
FIRST = "y = Transpose<perm=[0,3,1,2]>(u)"

# By name, the opset and the nodes from x to y. A constant may be written as an operand, and W3x4 is a random one.
CASES = {
    "upsample_7": (7, HALF + ' y = Upsample<mode="nearest", scales=[1.,1.,2.,2.]>(p)'),
    "upsample_9": (9, HALF + ' y = Upsample<mode="linear">(p, [1.,1.,2.,2.])'),
    "resize_10": (10, HALF + ' y = Resize<mode="nearest">(p, [1.,1.,2.,2.])'),
    "resize_10_linear": (
        10,
        'p = MaxPool<kernel_shape=[2,3], strides=[2,3]>(x) y = Resize<mode="linear">(p, [1.,1.,2.,3.])',
    ),
    "clip_10": (10, "y = Clip<min=-0.5, max=1.5>(x)"),
    "pad_10": (10, "p = Pad<pads=[0,0,1,1,0,0,1,1], value=1.5>(x) y = Conv(p, W2x4x3x3)"),
    "slice_9": (9, "y = Slice<starts=[1], ends=[3], axes=[1]>(x)"),
    "softmax_10": (10, LAST + " u = Softmax<axis=3>(t) " + FIRST),
    "flat_softmax_10": (10, LAST + " f = Reshape(t, [-1,4]) s = Softmax(f) u = Reshape(s, [1,4,6,4]) " + FIRST),
    "pixel_shuffle_10": (
        10,
        HALF + " c = Conv(p, W8x4x1x1) r = Reshape(c, [-1,2,2,2,2,3]) t = Transpose<perm=[0,1,4,2,5,3]>(r)"
        " y = Reshape(t, [-1,2,4,6])",
    ),
    "conv_22": (22, "c = Conv<pads=[1,1,1,1]>(x, W2x4x3x3) y = Mish(c)"),
    "swish_24": (24, "y = Swish(x)"),
    "slice_backwards": (13, "y = Slice(x, [-2], [-9223372036854775807], [1], [-1])"),
    "slice_every_other": (13, "y = Slice(x, [1], [9223372036854775807], [-3], [2])"),
    "slice_margins": (13, "p = Conv<pads=[2,1,1,2]>(x, W2x4x2x2) y = Slice(p, [1,1], [-1,7], [2,3])"),
    "slice_pixels": (13, "p = Slice(x, [1,0,0], [99,99,2], [2,3,1], [2,2,1]) " + TWICE),
    "split_11": (11, "a, b = Split<axis=1, split=[1,3]>(x) y = Mul(b, a)"),
    "split_13": (13, "a, b, c = Split<axis=1>(x, [1,2,1]) y = Concat<axis=1>(c, a)"),
    "split_18": (18, "a, b = Split<axis=1, num_outputs=2>(x) y = Sub(b, a)"),
    "gather": (13, "y = Gather<axis=1>(x, [2,-1,0])"),
    "band_ratio": (
        13,
        "a = Gather<axis=1>(x, 3) b = Gather<axis=1>(x, 0) d = Sub(a, b) s = Abs(a) t = Add(s, 0.5) y = Div(d, t)",
    ),
    "gelu": (20, "y = Gelu(x)"),
    "gelu_tanh": (20, 'y = Gelu<approximate="tanh">(x)'),
    "gelu_erf": (13, GATE + " m = Mul(x, g) y = Mul(m, 0.5)"),
    "gelu_erf_halved_first": (13, GATE + " h = Mul(0.5, x) y = Mul(h, g)"),
    "gelu_erf_halved_gate": (
        13,
        "b = Add(x, 0.3) s = Mul(b, 0.70710678) e = Erf(s) g = Add(1., e) h = Mul(g, 0.5) y = Mul(h, b)",
    ),
    "gelu_tanh_by_hand": (
        13,
        "p = Pow(x, 3.) q = Mul(p, 0.044715) r = Add(x, q) s = Mul(r, 0.7978846) t = Tanh(s) g = Add(t, 1.)"
        " h = Mul(x, 0.5) y = Mul(h, g)",
    ),
    "depth_to_space_dcr": (13, HALF + " c = Conv(p, W8x4x1x1) y = DepthToSpace<blocksize=2>(c)"),
    "depth_to_space_crd": (13, HALF + ' c = Conv(p, W8x4x1x1) y = DepthToSpace<blocksize=2, mode="CRD">(c)'),
    "spatial_attention": (
        13,
        "f = Conv(x, W7x4x1x1) a = ReduceMean<axes=[1]>(f) b = ReduceMax<axes=[1]>(f) c = Concat<axis=1>(a, b)"
        " d = Conv<pads=[1,1,1,1]>(c, W1x2x3x3) g = Sigmoid(d) s = Shape(x) e = Expand(g, s) y = Mul(x, e)",
    ),
    "channel_sum": (18, "a = ReduceSum<keepdims=0>(x, [1]) b = ReduceMin<keepdims=0>(x, [-3]) y = Add(a, b)"),
    "channel_norm": (
        13,
        "m = ReduceMean<axes=[1]>(x) c = Sub(x, m) q = Pow(c, 2.) v = ReduceMean<axes=[1]>(q) w = Add(v, 0.001)"
        " d = Sqrt(w) y = Div(c, d)",
    ),
    "channels_last": (17, LAST + " n = LayerNormalization(t, W4, W4) d = MatMul(n, W4x2) u = Add(d, W2) " + FIRST),
    "log_softmax_within": (13, "s = LogSoftmax<axis=1>(x) y = Conv(s, W2x4x1x1)"),
    "hard_sigmoid": (13, "y = HardSigmoid<alpha=0.4, beta=0.3>(x)"),
    "bounds": (13, "a = Max(x, -1.) b = Min(W4x1x1, a) c = Neg(b) d = Add(c, 3.) y = Reciprocal(d)"),
    "edge_padding": (13, 'p = Pad<mode="edge">(x, [0,0,3,0,0,0,1,2]) y = Conv(p, W2x4x5x3)'),
    "uneven_reflection": (13, 'p = Pad<mode="reflect">(x, [0,0,2,0,0,0,0,1]) y = Conv(p, W2x4x3x2)'),
    "squeezed_output": (13, "c = Conv(x, W1x4x1x1) s = Squeeze(c, [0,1]) y = Tanh(s)"),
    "lined_up_output": (13, "r = Reshape(x, [1,4,-1]) y = Softmax<axis=1>(r)"),
}


def add_poolings(form: str, window: str, ending: str = TWICE) -> None:
    for name, node in {
        "max": f"MaxPool<{window}>",
        "mean": f"AveragePool<{window}>",
        "mean_with_zeros": f"AveragePool<{window}, count_include_pad=1>",
    }.items():
        CASES[f"{name}_{form}"] = (19, f"c = Conv(x, W1x4x1x1) p = {node}(c) {ending}")


for side in ("upper", "lower"):
    padding = f'auto_pad="SAME_{side.upper()}"'
    add_poolings(f"{side}_1", f"{padding}, kernel_shape=[2,3], strides=[1,1]", "y = Identity(p)")
    add_poolings(f"{side}_2", f"{padding}, kernel_shape=[3,4], strides=[2,2]")
    CASES[f"conv_{side}"] = (13, f"p = Conv<{padding}, strides=[2,2]>(x, W1x4x3x4) {TWICE}")
    CASES[f"transposed_{side}"] = (13, f"{HALF} y = ConvTranspose<{padding}, strides=[2,2]>(p, W4x1x3x4)")
add_poolings("padded", "kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]")
add_poolings("ceiling", "kernel_shape=[3,4], strides=[2,2], pads=[0,1,0,0], ceil_mode=1")


def model_of(opset: int, nodes: str, size: str = "4,6") -> onnx.ModelProto:
    random = np.random.default_rng(2)
    constants: list[onnx.TensorProto] = []

    def named(match: re.Match[str]) -> str:
        text = match.group()
        if text.startswith("W"):
            array = random.uniform(-1, 1, [int(side) for side in text[1:].split("x")]).astype(np.float32)
        else:
            array = np.array(ast.literal_eval(text), np.float32 if "." in text else np.int64)
        constants.append(onnx.numpy_helper.from_array(array, f"k{len(constants)}"))
        return constants[-1].name

    def with_names(operands: re.Match[str]) -> str:
        return re.sub(r"W[\dx]+|\[.*?\]|-?\d[\d.]*", named, operands.group())

    body = re.sub(r"\(.*?\)", with_names, nodes)
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": {opset}]> g (float[1,4,{size}] x) => (float[] y) {{ {body} }}'
    )
    model.graph.initializer.extend(constants)
    return model


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    arrays = {"image": IMAGE}
    for name, (opset, nodes) in CASES.items():
        path = FOLDER / f"{name}.onnx"
        onnx.save(model_of(opset, nodes), path)
        arrays[name] = onnxruntime.InferenceSession(path).run(None, {"x": IMAGE})[0]
    # Pixel by pixel.
    lines = [
        f'"{name}": {json.dumps(array.reshape(-1, IMAGE[0, 0].size).T.astype(float).round(5).ravel().tolist())}'
        for name, array in arrays.items()
    ]
    (FOLDER / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
