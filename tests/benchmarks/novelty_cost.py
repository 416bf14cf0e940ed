"""Measures what the look for unfamiliar scenes adds to classify, against the same model with nothing to look for."""

import argparse
import json
import struct
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path

import numpy as np

MOST_COST = 0.03
BANDS = 4
TILED = ["-co", "TILED=YES", "-co", "BLOCKXSIZE=512", "-co", "BLOCKYSIZE=512", "-co", "COMPRESS=DEFLATE"]


def write_raster(path: Path, values: np.ndarray) -> None:
    """The values are (bands, rows, columns)."""
    raw = path.with_suffix(".raw")
    values.astype("<u2").tofile(raw)
    bands, rows, columns = values.shape
    fields = {"samples": columns, "lines": rows, "bands": bands, "data type": 12, "interleave": "bsq"}
    raw.with_suffix(".hdr").write_text("ENVI\n" + "".join(f"{key} = {value}\n" for key, value in fields.items()))
    subprocess.run(["gdal_translate", "-q", *TILED, raw, path], check=True)
    raw.unlink()
    raw.with_suffix(".hdr").unlink()


def classes_of(side: int) -> np.ndarray:
    fields = (np.arange(side) // 32 % 3).astype(np.uint16)
    return np.add.outer(fields, fields)[None] % 3


def write_scene(path: Path, side: int) -> None:
    values = np.random.default_rng(side).integers(500, 900, (BANDS, side, side), dtype=np.uint16)
    values += classes_of(side) * 700
    write_raster(path, values)


def write_blind_copy(model: Path, copy: Path) -> None:
    """Without a description of its imagery or its bands' ranges, a model looks at nothing. See docs/model-format.md."""
    content = model.read_bytes()
    start = 8 + struct.unpack("<Q", content[:8])[0]
    header = json.loads(content[8:start])
    metadata = header["__metadata__"]
    description = json.loads(metadata["delta.description"])
    del description["inputs"]["seen"]
    for band in description["inputs"]["bands"]:
        band["minimum"] = band["maximum"]
    metadata["delta.description"] = json.dumps(description)
    crc = zlib.crc32(metadata["delta.description"].encode())
    for name in sorted(set(header) - {"__metadata__"}):
        shape, (first, end) = header[name]["shape"], header[name]["data_offsets"]
        array = content[start + first : start + end]
        crc = zlib.crc32(name.encode() + struct.pack(f"<{len(shape)}q", *shape) + array, crc)
    metadata["delta.crc32"] = f"{crc:08x}"
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    copy.write_bytes(struct.pack("<Q", len(text)) + text + content[start:])


def seconds_of(delta: Path, folder: Path, *words: str) -> float:
    start = time.perf_counter()
    subprocess.run([delta, *words, "--quiet", "--overwrite"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def prepare(delta: Path, folder: Path, large_side: int) -> None:
    write_scene(folder / "small.tif", 256)
    write_scene(folder / "large.tif", large_side)
    write_raster(folder / "labels.tif", classes_of(256))
    (folder / "chips").mkdir()
    for number in range(100):
        (folder / f"chips/{number}.tif").write_bytes((folder / "small.tif").read_bytes())
    data = ["--image", "small.tif", "--label", "labels.tif"]
    seconds_of(delta, folder, "train", *data, "--set", "train.total_steps=2", "-o", "looks.delta")
    write_blind_copy(folder / "looks.delta", folder / "blind.delta")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delta", required=True, type=Path, help="the program")
    parser.add_argument("--side", type=int, default=8192, help="of the large scene")
    parser.add_argument("--rounds", type=int, default=5, help="for the large scene; the others get more")
    arguments = parser.parse_args()
    delta = arguments.delta.resolve()
    worst = 0.0
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        prepare(delta, folder, arguments.side)
        for images, more_rounds in {"small.tif": 10, "chips": 2, "large.tif": 1}.items():
            times: dict[str, list[float]] = {"blind.delta": [], "looks.delta": []}
            for _ in range(arguments.rounds * more_rounds):
                for model, own in times.items():
                    own.append(seconds_of(delta, folder, "classify", model, images, "-o", "maps/"))
            # Other work on the machine only ever adds time.
            without, with_look = (min(own) for own in times.values())
            cost = with_look / without - 1
            worst = max(worst, cost)
            print(f"{images}: {without:.3f} s without the look, {with_look:.3f} s with it: {cost:+.1%}", flush=True)
    return 0 if worst <= MOST_COST else 1


if __name__ == "__main__":
    sys.exit(main())
