"""Gives delta input past each of its limits, and checks that it is refused within a second and 200 MB."""

import argparse
import os
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

STORED = Path(__file__).resolve().parents[1] / "formats/1"
MOST_SECONDS = 1
MOST_MEGABYTES = 200


class Case(NamedTuple):
    title: str
    arguments: list[str]
    files: dict[str, bytes | int]  # a number is that many zeros
    said: str = "limit"


def config_case(title: str, text: str, said: str = "limit") -> Case:
    return Case(title, ["dump", "c.yaml"], {"c.yaml": text.encode()}, said)


def expression_case(title: str, expression: str, said: str = "limit") -> Case:
    return config_case(title, f'train: {{seed: "{{{{ {expression} }}}}"}}', said)


def image_case(title: str, name: str, files: dict[str, bytes | int], said: str = "limit") -> Case:
    return Case(title, ["classify", str(STORED / "model.delta"), name, "-o", "map.tif"], files, said)


def raster_case(title: str, side: int, bands: int) -> Case:
    body = '<VRTRasterBand dataType="Byte"/>' * bands
    vrt = f'<VRTDataset rasterXSize="{side}" rasterYSize="{side}">{body}</VRTDataset>'
    return image_case(title, "a.vrt", {"a.vrt": vrt.encode()})


def model_case(title: str, header: bytes) -> Case:
    return Case(title, ["info", "m.delta"], {"m.delta": struct.pack("<Q", len(header)) + header}, "cannot load")


def field(number: int, value: int | bytes) -> bytes:
    """Of a protobuf message, for numbers under 16."""
    count = value if isinstance(value, int) else len(value)
    varint = bytes(count >> 7 * at & 127 | 128 for at in range(count.bit_length() // 7))
    varint += bytes([count >> 7 * len(varint)])
    return bytes([number << 3]) + varint if isinstance(value, int) else bytes([number << 3 | 2]) + varint + value


def onnx_of_zeros(count: int) -> bytes:
    size = field(1, 1) + field(2, 7) + field(7, count) + field(8, b"size")
    zeros = field(1, b"size") + field(2, b"y") + field(4, b"ConstantOfShape")
    shape = b"".join(field(1, field(1, side)) for side in (1, 3, 32, 32))
    image = field(1, b"x") + field(2, field(1, field(1, 1) + field(2, shape)))
    graph = field(1, zeros) + field(5, size) + field(11, image) + field(12, field(1, b"y"))
    return field(1, 7) + field(7, graph) + field(8, field(2, 14))


def cases() -> Iterator[Case]:
    doubling = "a0: &a0 [1, 1]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
    yield Case("a config of 1 GB", ["dump", "c.yaml"], {"c.yaml": 10**9})
    yield config_case("600,000 values", "settings:\n  a:\n" + "  - 1\n" * 600_000)
    yield config_case("510,000 paths", "settings:\n  a:\n" + "  - scenes/2024/tile_00001.tif\n" * 510_000)
    yield config_case("a million brackets in one", "[" + "[], " * 990_000 + "]")
    yield config_case("aliases that double", doubling)
    longest = "paths:\n" + "  - scenes/2024/tile_00001.tiff\n" * 124_000
    yield config_case("the same, after the longest list", longest + doubling, "500,000 values")
    anchors = "".join(f"&b{n} [" for n in range(40)) + "*a15" + "]" * 40
    yield config_case("anchors within anchors", "\n".join(doubling.splitlines()[:16]) + f"\nb: {anchors}")
    yield config_case("deep nesting", "[" * 100_000, "nested")
    yield config_case("many keys", "settings:\n" + "".join(f"  k{n}: 1\n" for n in range(80_000)), "keys")
    yield config_case("a file that includes itself", "include: c.yaml", "c.yaml")
    often = {"c.yaml": b"include: [" + b"p.yaml," * 900 + b"]", "p.yaml": b"settings: {a: [" + b"1," * 120_000 + b"]}"}
    yield Case("a large file, included often", ["dump", "c.yaml"], dict(often))
    yield expression_case("a long range", "range(10 ** 9) | length")
    yield expression_case("a long list", "[1] * 10 ** 9")
    yield expression_case("a long text taken apart", "(['%99999s' | format('x')] * 10) | join | reverse", "too long")
    yield expression_case("deep brackets", "(" * 4000 + "1" + ")" * 4000)
    layers = "[Input: {shape: [~, ~, 3]}, for: {range: 100000, iterate: [ReLU]}]"
    yield Case("100,000 layers", ["build", "--bare", "--set", f"train.network.layers={layers}"], {})
    yield raster_case("a raster of 2 billion squared", 2 * 10**9, 2)
    yield raster_case("20,000 bands", 8, 20_000)
    npy = b"{'descr': '<f4', 'fortran_order': False, 'shape': (99999999, 99999999, 2), }"
    yield image_case("a vast array", "a.npy", {"a.npy": b"\x93NUMPY\1\0" + bytes([len(npy), 0]) + npy}, "shape")
    yield image_case("an MTL file of 1 GB", "L_MTL.txt", {"L_MTL.txt": 10**9}, "over")
    yield image_case("8 million MTL values", "L_MTL.txt", {"L_MTL.txt": b"a=b\n" * 8_000_000})
    yield Case("a file list of 5 GB", ["validate", "--image-file-list", "list.txt"], {"list.txt": 5 * 10**9})
    yield model_case("a header of 90 MB", b'{"a":"' + b"x" * 90_000_000 + b'"}')
    yield model_case("a header of many values", b'{"a":[' + b"1," * 10_000_000 + b"1]}")
    yield Case("a SavedModel of 1 GB", ["info", "."], {"keras_metadata.pb": 10**9}, "too large")
    yield Case("an ONNX constant of 1 GB", ["info", "m.onnx"], {"m.onnx": onnx_of_zeros(1 << 27)}, "far larger")


def is_refused_cheaply(case: Case, delta: Path, folder: Path) -> bool:
    for name, content in case.files.items():
        (folder / name).write_bytes(b"" if isinstance(content, int) else content)
        if isinstance(content, int):
            os.truncate(folder / name, content)
    # A child of this process would count this one's memory as its own.
    command = ["time", "--format", "\n%M", str(delta), *case.arguments]
    start = time.monotonic()
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
    seconds = time.monotonic() - start
    megabytes = int(result.stderr.split()[-1]) / 1000
    is_refused = result.returncode == 1 and case.said in result.stderr
    holds = is_refused and seconds <= MOST_SECONDS and megabytes <= MOST_MEGABYTES
    print(f"{case.title:<32} {seconds:5.2f} s {megabytes:5.0f} MB  {'' if holds else 'FAILED'}", flush=True)
    if not is_refused:
        print(result.stderr[:400])
    return holds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delta", type=Path, required=True)
    delta = parser.parse_args().delta.resolve()
    failures = 0
    for case in cases():
        with tempfile.TemporaryDirectory() as folder:
            failures += not is_refused_cheaply(case, delta, Path(folder))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
