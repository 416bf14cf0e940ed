"""Classifies one cube of many bands as it is stored in several ways. Fails if one takes over three times the best."""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
from scratch import Scratch

MOST_RATIO = 3
TURNS = 3
DEFLATE = "-co COMPRESS=DEFLATE -co ZLEVEL=1"


def write_netcdf(path: Path, cube: Any, chunk: tuple[int, int, int]) -> None:
    with netCDF4.Dataset(path, "w") as file:
        names = ("time", "y", "x")
        for name, length in zip(names, cube.shape, strict=True):
            file.createDimension(name, length)
        file.createVariable("cube", "f4", names, zlib=True, complevel=1, chunksizes=chunk)[:] = cube


def write_layouts(scratch: Scratch, cube: Any) -> list[str]:
    bands, side, _ = cube.shape
    scratch.write_raster("plain", cube)
    conversions = {
        "small_tiles.tif": f"-co TILED=YES -co BLOCKXSIZE=64 -co BLOCKYSIZE=64 {DEFLATE}",
        "cog.tif": "-of COG -co COMPRESS=DEFLATE -co LEVEL=1 -co OVERVIEWS=NONE",
        "tiles_by_band.tif": f"-co TILED=YES -co BLOCKXSIZE=512 -co BLOCKYSIZE=512 -co INTERLEAVE=BAND {DEFLATE}",
        "strips.tif": DEFLATE,
        "one_strip.tif": f"-co BLOCKYSIZE={side} {DEFLATE}",
    }
    for name, options in conversions.items():
        scratch.run("gdal_translate", *options.split(), "plain.tif", name)
    scratch.run("gdal_translate", "cog.tif", "cog.vrt")
    chunks = {"by_date.nc": (1, side, side), "by_series.nc": (bands, 32, 32), "one_chunk.nc": (bands, side, side)}
    for name, chunk in chunks.items():
        write_netcdf(scratch.folder / name, cube, chunk)
    return ["plain.tif", "plain.raw", *conversions, "cog.vrt", *chunks]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delta", required=True, type=Path, help="the program")
    parser.add_argument("--bands", type=int, default=200)
    parser.add_argument("--side", type=int, default=600)
    arguments = parser.parse_args()
    cube = np.random.default_rng(0).integers(100, 400, (arguments.bands, arguments.side, arguments.side)).astype("f4")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Scratch(arguments.delta, Path(folder))
        scratch.write_raster("sample", cube[:, :64, :64])
        scratch.write_raster("labels", np.indices((1, 64, 64))[2] // 32)
        training = "train --image sample.tif --label labels.tif --steps 2 --epochs 1 -o model.delta"
        scratch.run(scratch.delta, *training.split())
        seconds = dict.fromkeys(write_layouts(scratch, cube), float("inf"))
        for _ in range(TURNS):
            for name, least in seconds.items():
                start = time.perf_counter()
                scratch.run(scratch.delta, "classify", "model.delta", name, "-o", "map.tif", "--overwrite")
                seconds[name] = min(least, time.perf_counter() - start)
    best = min(seconds.values())
    for name, taken in seconds.items():
        print(f"{name:18} {taken:5.2f} s {taken / best:4.1f} times the best")
    if max(seconds.values()) > MOST_RATIO * best:
        raise SystemExit(f"a layout takes over {MOST_RATIO} times as long as the best")


if __name__ == "__main__":
    main()
