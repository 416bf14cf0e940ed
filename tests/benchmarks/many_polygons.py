"""Measures `delta validate` on many polygons and scenes, from a GeoJSON and from a GeoPackage. Needs ogr2ogr.

The polygons are hexagons in degrees, in scattered order. Each scene is 256 x 256 pixels in Web Mercator and holds 500.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

SIDE = 256  # of a scene, in pixels of one metre
ACROSS, DOWN = 25, 20  # polygons in a scene
SCENES_IN_ROW = 40
EARTH_RADIUS = 6378137
CLASSES = ["barley", "maize", "pasture", "wheat"]


def corner_of(scene: int) -> tuple[int, int]:
    return 1_000_000 + scene % SCENES_IN_ROW * SIDE, 5_000_000 - scene // SCENES_IN_ROW * SIDE


def in_degrees(x: float, y: float) -> str:
    return f"[{math.degrees(x / EARTH_RADIUS):.8f},{math.degrees(math.atan(math.sinh(y / EARTH_RADIUS))):.8f}]"


def write_scenes(folder: Path, count: int) -> None:
    (folder / "pixels.pgm").write_bytes(f"P5 {SIDE} {SIDE} 255\n".encode() + bytes(range(SIDE)) * SIDE)
    (folder / "scenes").mkdir()
    for scene in range(count):
        x, y = corner_of(scene)
        (folder / "scenes" / f"{scene}.vrt").write_text(
            f'<VRTDataset rasterXSize="{SIDE}" rasterYSize="{SIDE}"><SRS>EPSG:3857</SRS>'
            f'<GeoTransform>{x},1,0,{y},0,-1</GeoTransform><VRTRasterBand dataType="Byte" band="1"><SimpleSource>'
            '<SourceFilename relativeToVRT="1">../pixels.pgm</SourceFilename></SimpleSource></VRTRasterBand>'
            "</VRTDataset>"
        )


def write_polygons(path: Path, count: int) -> None:
    steps = [(4 * math.cos(turn * math.pi / 3), 4 * math.sin(turn * math.pi / 3)) for turn in range(6)]
    with path.open("w") as file:
        file.write('{"type":"FeatureCollection","features":[\n')
        for index in range(count):
            scene, place = divmod(index * 15_485_863 % count, ACROSS * DOWN)  # a prime, so each comes once
            left, top = corner_of(scene)
            x, y = left + (place % ACROSS + 0.5) * SIDE / ACROSS, top - (place // ACROSS + 0.5) * SIDE / DOWN
            ring = [in_degrees(x + east, y + north) for east, north in steps]
            file.write(
                f'{"," if index else ""}{{"type":"Feature","properties":{{"crop":"{CLASSES[place % 4]}"}},'
                f'"geometry":{{"type":"Polygon","coordinates":[[{",".join(ring + ring[:1])}]]}}}}\n'
            )
        file.write("]}\n")


def measure(delta: str, folder: Path, labels: Path) -> str:
    command = [delta, "validate", "--image", str(folder / "scenes"), "--label", str(labels), "--label-field", "crop"]
    command += ["--label-background", "0", "--set", "io.cache.size=16MB", "--quiet"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"delta failed on {labels}")
    return f"{usage.ru_utime:.1f} s of user time, {usage.ru_maxrss / 1024:.0f} MB at most"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delta", default="build/bin/delta")
    parser.add_argument("polygons", type=int, nargs="*", default=[100_000, 1_000_000], help="multiples of 500")
    args = parser.parse_args()
    for count in args.polygons:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            scenes = count // (ACROSS * DOWN)
            write_scenes(folder, scenes)
            files = [folder / "fields.gpkg", folder / "fields.geojson"]
            write_polygons(files[1], count)
            subprocess.run(["ogr2ogr", *files], check=True)
            for labels in files:
                figures = measure(args.delta, folder, labels)
                print(f"{count:,} polygons, {scenes:,} scenes, {labels.suffix}: {figures}", flush=True)


if __name__ == "__main__":
    main()
