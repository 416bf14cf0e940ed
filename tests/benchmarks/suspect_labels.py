"""Plants faults in public labels, and measures how many of them `delta review` and `delta train` find."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from accuracy import DUBAI_CLASSES, config_for
from osgeo import gdal, gdal_array, ogr

Json = dict[str, Any]
SMALLEST_POLYGON = 1000  # in pixels


class Bench:
    def __init__(self, args: argparse.Namespace, folder: Path) -> None:
        self.data: Path = args.data.resolve()
        self.seeds = range(args.first_seed, args.first_seed + args.seeds)
        self.folder = folder
        self.tiles: str = args.dubai_tiles
        self.program = [str(Path(args.delta).resolve())]
        self.flags = [*args.flags.split(), "--gpus", "0", "--overwrite"]

    def write(self, name: str, content: Json) -> str:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(content))
        return str(path)

    def run(self, words: list[str], config: Json, seed: int) -> subprocess.CompletedProcess[str]:
        command = [*self.program, *words, self.write("data.yaml", config), "--seed", str(seed), *self.flags]
        return subprocess.run(command, cwd=self.folder, check=True, capture_output=True, text=True)

    def suspects(self, config: Json, seed: int) -> list[Json]:
        words = ["review", "--layers", "suspect_labels", "-o", "review.gpkg", "--json"]
        found: list[Json] = json.loads(self.run(words, config, seed).stdout)["suspect_labels"]
        return found


def read_features(path: Path) -> Json:
    name = "/vsimem/features.geojson"
    gdal.VectorTranslate(name, str(path), format="GeoJSON")
    features: Json = json.loads(bytes(gdal.VSIGetMemFileBuffer_unsafe(name)))
    gdal.Unlink(name)
    return features


def flip(features: list[Json], count: int, seed: int) -> list[int]:
    """Gives random features another of the classes, at random, and says which."""
    draw = random.Random(seed)
    classes = sorted({each["properties"]["class"] for each in features})
    chosen = draw.sample(range(len(features)), count)
    for index in chosen:
        properties = features[index]["properties"]
        properties["class"] = draw.choice([name for name in classes if name != properties["class"]])
    return chosen


def chiapas(bench: Bench) -> bool:
    image = {"files": str(bench.data / "chiapas/LE70220491999322EDC01_stack.gtif"), "bands": [1, 2, 3, 4, 5, 6]}
    both = 0
    for seed in bench.seeds:
        polygons = read_features(bench.data / "chiapas/training_data.shp")
        for each in polygons["features"]:
            del each["properties"]["id"]
        flipped = flip(polygons["features"], 2, seed)
        labels = {"files": bench.write("flipped.geojson", polygons), "field": "class"}
        ids = [each["feature_id"] for each in bench.suspects({"dataset": {"images": image, "labels": labels}}, seed)]
        ranks = [ids.index(index) + 1 if index in ids else None for index in flipped]
        print(f"chiapas, seed {seed}: polygons {flipped} have the ranks {ranks} among {len(ids)}", flush=True)
        both += all(rank is not None and rank <= 5 for rank in ranks)
    print(f"chiapas: both are among the first five in {both} of {len(bench.seeds)} draws")
    return both >= 0.8 * len(bench.seeds)


def polygons_of(mask: Path) -> list[Json]:
    """The mask's patches, but for small ones."""
    picture = gdal.Open(str(mask))
    if picture.RasterCount == 1:
        picture = gdal.Translate("", picture, format="MEM", rgbExpand="rgb")
    red, green, blue = picture.ReadAsArray()[:3].astype(np.int32)
    colors = gdal_array.OpenArray(red << 16 | green << 8 | blue)
    store = ogr.GetDriverByName("Memory").CreateDataSource("")
    layer = store.CreateLayer("patches")
    layer.CreateField(ogr.FieldDefn("color", ogr.OFTInteger))
    gdal.Polygonize(colors.GetRasterBand(1), None, layer, 0)
    names = {int(color, 16): name for name, color in DUBAI_CLASSES.items()}
    return [
        {
            "type": "Feature",
            "properties": {"class": names[patch["color"]]},
            "geometry": json.loads(patch.GetGeometryRef().ExportToJson()),
        }
        for patch in layer
        if patch["color"] in names and patch.GetGeometryRef().Area() >= SMALLEST_POLYGON
    ]


def dubai(bench: Bench) -> bool:
    masks = sorted((bench.data / "dubai/train/masks").glob(f"Tile [{bench.tiles}]/*.png"))
    images = [str(bench.data / "dubai/train/images" / mask.parent.name / f"{mask.stem}.jpg") for mask in masks]
    found = planted = 0
    for seed in bench.seeds:
        files = {f"polygons/{mask.parent.name}/{mask.stem}.geojson": polygons_of(mask) for mask in masks}
        places = [(bench.folder / name, index) for name, polygons in files.items() for index in range(len(polygons))]
        polygons = [polygon for polygons in files.values() for polygon in polygons]
        flipped = {places[index] for index in flip(polygons, len(polygons) // 20, seed)}
        for name, features in files.items():
            bench.write(name, {"type": "FeatureCollection", "features": features})
        labels = {"files": list(files), "field": "class", "crs": "pixels"}
        config = {"dataset": {"images": images, "labels": labels}}
        first = bench.suspects(config, seed)[: len(polygons) // 10]
        hits = len(flipped & {(Path(each["file"]), each["feature_id"]) for each in first})
        print(f"dubai, seed {seed}: {hits} of {len(flipped)} are in the first tenth of {len(polygons)}", flush=True)
        found, planted = found + hits, planted + len(flipped)
    print(f"dubai: {found / planted:.0%} of the flipped features are in the first tenth")
    return found >= 0.8 * planted


def banepa_with_a_third(bench: Bench, seed: int) -> tuple[Json, list[Json]]:
    """Gives the config, and the buildings that it lacks."""
    buildings = read_features(bench.data / "banepa/buildings.geojson")
    features = buildings["features"]
    random.Random(seed).shuffle(features)
    labels = bench.write("third.geojson", {**buildings, "features": features[: len(features) // 3]})
    return {"dataset": {"images": str(bench.data / "banepa/train"), "labels": labels}}, features[len(features) // 3 :]


def banepa(bench: Bench) -> bool:
    seed = bench.seeds[0]
    config, missing = banepa_with_a_third(bench, seed)
    bench.suspects(config, seed)
    path = bench.folder / "listed.geojson"
    query = {"layers": ["suspect_labels"], "where": "kind = 'undrawn'", "dstSRS": "EPSG:4326"}
    gdal.VectorTranslate(str(path), str(bench.folder / "review.gpkg"), **query)

    def shapes(features: list[Json]) -> list[Any]:
        return [ogr.CreateGeometryFromJson(json.dumps(each["geometry"])).Buffer(0) for each in features]

    def covered(shape: Any, others: list[Any]) -> bool:
        return bool(sum(shape.Intersection(x).Area() for x in others if shape.Intersects(x)) >= shape.Area() / 3)

    ground = ogr.Geometry(ogr.wkbPolygon)
    for tile in (bench.data / "banepa/train").glob("*.tif"):
        ground = ground.Union(shapes([{"geometry": gdal.Info(str(tile), format="json")["wgs84Extent"]}])[0])
    listed = shapes(read_features(path)["features"])
    buildings = [each for each in shapes(missing) if ground.Intersects(each)]
    precision = np.mean([covered(each, buildings) for each in listed])
    recall = np.mean([covered(each.Intersection(ground), listed) for each in buildings])
    print(f"banepa: {precision:.0%} of {len(listed)} listed objects lie on undrawn buildings,", end=" ")
    print(f"and {recall:.0%} of the {len(buildings)} undrawn buildings are listed")
    return bool(precision >= 0.6 and recall >= 0.5)


def train(bench: Bench) -> bool:
    holds = True
    for seed in bench.seeds:
        cases = {name: {"dataset": config_for(name, bench.data)["dataset"]} for name in ("banepa", "amazon", "dubai")}
        cases["a third of banepa"] = banepa_with_a_third(bench, seed)[0]
        for name, config in cases.items():
            warns = "seem to be undrawn" in bench.run(["train", "--set", "train.total_steps=300"], config, seed).stderr
            print(f"train on {name}, seed {seed}: {'warns' if warns else 'is silent'}", flush=True)
            holds = holds and warns == ("third" in name)
    return holds


def main() -> int:
    parts: dict[str, Callable[[Bench], bool]] = {part.__name__: part for part in (chiapas, dubai, banepa, train)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds amazon/, banepa/, chiapas/ and dubai/")
    parser.add_argument("--delta", required=True)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--dubai-tiles", default="1-8", help="as in 1-3, which are the smallest")
    parser.add_argument("--flags", default="", help="for each command, as in --flags='--threads 1'")
    args = parser.parse_args()
    gdal.UseExceptions()
    with tempfile.TemporaryDirectory() as scratch:
        results = [parts[name](Bench(args, Path(scratch))) for name in args.parts]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
