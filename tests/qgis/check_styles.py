"""Has delta map a generated scene, opens each output in headless QGIS, and checks what QGIS shows."""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from osgeo import gdal, ogr, osr
from qgis.core import QgsApplication
from qgis.gui import QgsGui
from scratch import Scratch
from viewer import PAPER, drawn_colors, legend_labels, open_layer, open_layers, render, save_picture

NAMES = ["forest", "water", "urban", "crops", "R&D <site>", "cloud"]
SIDE = 120
PLOT = 20
WEST, NORTH, METRES = 500_000, 4_000_000, 10


def expect(is_so: Any, fault: str) -> None:
    if not is_so:
        raise AssertionError(fault)


def utm() -> Any:
    crs = osr.SpatialReference()
    crs.ImportFromEPSG(32633)
    return crs


def write_raster(path: Path, values: Any) -> None:
    raster = gdal.GetDriverByName("GTiff").Create(str(path), SIDE, SIDE, len(values), gdal.GDT_Float32)
    raster.SetGeoTransform((WEST, METRES, 0, NORTH, 0, -METRES))
    raster.SetSpatialRef(utm())
    raster.WriteArray(values.astype(np.float32))
    for band in range(len(values)):
        raster.GetRasterBand(band + 1).SetNoDataValue(float("nan"))


def write_plots(path: Path, plots: Any) -> None:
    file = ogr.GetDriverByName("GPKG").CreateDataSource(str(path))
    layer = file.CreateLayer("plots", utm(), ogr.wkbPolygon)
    layer.CreateField(ogr.FieldDefn("class", ogr.OFTString))
    for (row, column), index in np.ndenumerate(plots):
        x, y, side = WEST + (column * PLOT + 5) * METRES, NORTH - (row * PLOT + 5) * METRES, 10 * METRES
        feature = ogr.Feature(layer.GetLayerDefn())
        feature["class"] = NAMES[index]
        ring = f"{x} {y},{x} {y - side},{x + side} {y - side},{x + side} {y},{x} {y}"
        feature.SetGeometry(ogr.CreateGeometryFromWkt(f"POLYGON (({ring}))"))
        layer.CreateFeature(feature)


def quick_training(head: dict[str, Any]) -> dict[str, Any]:
    layers = [
        {"Input": {"shape": [None, None, "num_bands"]}},
        {"Conv2D": {"filters": 16, "kernel_size": 1, "activation": "relu"}},
        {"Conv2D": {"kernel_size": 1, **head}},
    ]
    train = {"plan": True, "total_steps": 150, "optimizer": {"Adam": {"learning_rate": 0.02}}}
    return {"io": {"tile_size": 16}, "train": {**train, "network": {"layers": layers}}}


def write_inputs(folder: Path) -> None:
    """Plots of five classes, of which one is mislabelled. The scene to map has a gap, and a patch unlike any class."""
    random = np.random.default_rng(1)
    plots = random.permutation(np.arange((SIDE // PLOT) ** 2) % 5).reshape(SIDE // PLOT, -1)
    spectra = np.array([[20, 60, 20], [15, 25, 70], [90, 70, 70], [80, 90, 30], [55, 30, 45]])
    image = spectra[np.kron(plots, np.ones((PLOT, PLOT), int))].transpose(2, 0, 1)
    image = image + random.normal(0, 5, image.shape)
    write_raster(folder / "image.tif", image)
    write_raster(folder / "heights.tif", image[1:2] / 3)
    image[:, :12, :30] = np.nan
    image[:, 90:105, 50:75] += np.array([90, -40, 120])[:, None, None]
    write_raster(folder / "scene.tif", image)
    plots[2, 2] = (plots[2, 2] + 1) % 5
    write_plots(folder / "plots.gpkg", plots)
    classes = {10 * (at + 1): name for at, name in enumerate(NAMES)}
    head = {"filters": "num_classes", "activation": "softmax"}
    (folder / "classes.yaml").write_text(json.dumps({"dataset": {"classes": classes}, **quick_training(head)}))
    (folder / "height.yaml").write_text(json.dumps(quick_training({"filters": 1})))


def lightness(colors: Any) -> Any:
    return 0.21 * (colors >> 16) + 0.72 * (colors >> 8 & 0xFF) + 0.07 * (colors & 0xFF)


class Checks:
    def __init__(self, scratch: Scratch, pictures: Path) -> None:
        self.scratch = scratch
        self.folder = scratch.folder
        self.pictures = pictures
        write_inputs(self.folder)
        self.labels = "classes.yaml --image image.tif --label plots.gpkg --label-field class"
        self.delta(f"train {self.labels} -o model.delta --output-dir run")
        self.delta("train height.yaml --image image.tif --label heights.tif --quantity height --output-dir height_run")
        self.delta("classify model.delta scene.tif -o map.tif --confidence confidence.tif --polygons map.gpkg")
        self.scene = open_layer(self.folder / "scene.tif")

    def delta(self, command: str) -> None:
        self.scratch.run(self.scratch.delta, *command.split(), "--threads", "1")

    def shows_the_map(self, name: str) -> None:
        layer = open_layer(self.folder / name)
        save_picture(self.pictures / f"{name}.png", [layer], self.scene)
        expect(legend_labels(layer) == NAMES, f"the legend of {name} is {legend_labels(layer)[:12]}")
        raster = gdal.Open(str(self.folder / "map.tif"))
        band = raster.GetRasterBand(1)
        entries = [band.GetColorTable().GetColorEntry(value) for value in range(256)]
        colors = np.array([red << 16 | green << 8 | blue for red, green, blue, _ in entries])
        colors[int(band.GetNoDataValue())] = PAPER
        wrong = np.count_nonzero(drawn_colors(layer, self.scene) != colors[band.ReadAsArray()])
        expect(wrong == 0, f"{wrong} pixels of {name} do not have their class's colour")

    def shows_a_ramp(self, name: str, darkens: bool = False) -> None:
        layer = open_layer(self.folder / name)
        save_picture(self.pictures / f"{name}.png", [layer], self.scene)
        expect(layer.renderer().type() == "singlebandpseudocolor", f"{name} opens as {layer.renderer().type()}")
        values = gdal.Open(str(self.folder / name)).ReadAsArray()
        colors = drawn_colors(layer, self.scene)
        valid = ~np.isnan(values)
        expect(np.array_equal(colors != PAPER, valid), f"{name} is not drawn exactly where it has values")
        shades = lightness(colors[valid][np.argsort(-values[valid] if darkens else values[valid])])
        expect(np.all(shades > np.maximum.accumulate(shades) - 2), f"the shades of {name} are out of order")
        expect(shades[-1] - shades[0] > 80, f"{name} is drawn with little contrast")

    def map_and_polygons(self) -> None:
        self.shows_the_map("map.tif")
        self.shows_the_map("map.gpkg")

    def geojson_shares_the_maps_style(self) -> None:
        self.delta("classify model.delta scene.tif -o pair.tif --polygons pair.geojson")
        self.shows_the_map("pair.tif")
        self.shows_the_map("pair.geojson")

    def other_features_of_the_maps_name_stay_visible(self) -> None:
        gdal.VectorTranslate(str(self.folder / "map.shp"), str(self.folder / "plots.gpkg"))
        drawn = np.count_nonzero(drawn_colors(open_layer(self.folder / "map.shp"), self.scene) != PAPER)
        expect(drawn >= SIDE * SIDE // 4, f"only {drawn} pixels of the plots are drawn")

    def confidence(self) -> None:
        self.shows_a_ramp("confidence.tif")

    def novelty(self) -> None:
        self.delta("classify model.delta scene.tif -o again.tif --novelty novelty.tif")
        self.shows_a_ramp("novelty.tif", darkens=True)

    def quantity(self) -> None:
        self.delta("classify height_run scene.tif -o height.tif")
        self.shows_a_ramp("height.tif")

    def sample(self) -> None:
        """Labels each point through its drop-down with what the map has, so the map must come out as perfect."""
        self.delta("assess map.tif --sample points.gpkg --points 30")
        points = open_layer(self.folder / "points.gpkg")
        save_picture(self.pictures / "points.gpkg.png", [points, self.scene], self.scene)
        expect(points.renderer().type() == "singleSymbol", "the points do not all look alike")
        expect(points.fields().names() == ["fid", "reference"], "the points have a field that may tell their class")
        classes = open_layer(self.folder / "map.tif")
        expect(points.editorWidgetSetup(1).type() == "ValueMap", "the points have no drop-down")
        editor = QgsGui.editorWidgetRegistry().create(points, 1, None, None)
        menu = editor.widget()
        offered = [menu.itemText(at) for at in range(menu.count())]
        expect(offered == [*NAMES, "(no value)"], f"the drop-down offers {offered}")
        points.startEditing()
        for point in list(points.getFeatures()):
            editor.setValues(point["reference"], [])
            expect(menu.currentText() == "(no value)", f"a new point shows {menu.currentText()}")
            value, _ = classes.dataProvider().sample(point.geometry().asPoint(), 1)
            menu.setCurrentIndex(int(value) // 10 - 1)
            points.changeAttributeValue(point.id(), 1, editor.value())
        expect(points.commitChanges(), "QGIS cannot save the answers")
        report = self.scratch.run(self.scratch.delta, "assess", "map.tif", "--reference", "points.gpkg", "--json")
        expect(abs(json.loads(report)["accuracy"]["estimate"] - 1) < 1e-9, f"the answers are misread: {report}")

    def shows_its_features(self, name: str, layer: Any) -> None:
        """On the image, each in a symbol of the legend."""
        save_picture(self.pictures / f"{name}.png", [layer, self.scene], self.scene)
        renderer = layer.renderer()
        expect(renderer.type() == "categorizedSymbol", f"{name} opens as {renderer.type()}")
        values = {feature[renderer.classAttribute()] for feature in layer.getFeatures()}
        expect(values, f"{name} has no features")
        expect(
            values <= {each.value() for each in renderer.categories()}, f"the legend of {name} lacks one of {values}"
        )
        expect(self.scene.extent().contains(layer.extent()), f"{name} does not lie on the image")
        expect(np.any(drawn_colors(layer, self.scene, zoom=1) != PAPER), f"nothing of {name} is drawn")

    def split(self) -> None:
        """The classes' labels are features, and the quantity's a raster."""
        self.shows_its_features("split_features", open_layers(self.folder / "run/split.gpkg")["features"])
        squares = open_layers(self.folder / "height_run/split.gpkg")["squares"]
        self.shows_its_features("split_squares", squares)
        on_paper = [render([squares], self.scene, 1, paper).pixel(SIDE // 2, SIDE // 2) for paper in (0, 0xFFFFFF)]
        expect(on_paper[0] != on_paper[1], "the split's squares hide the image")

    def review(self) -> None:
        self.delta(f"review model.delta {self.labels} --folds 3 -o review.gpkg")
        layers = open_layers(self.folder / "review.gpkg")
        expect(sorted(layers) == ["label_next", "suspect_labels"], f"QGIS offers the layers {sorted(layers)}")
        for name, layer in layers.items():
            self.shows_its_features(name, layer)

    def all(self) -> list[Callable[[], None]]:
        return [
            self.map_and_polygons,
            self.geojson_shares_the_maps_style,
            self.other_features_of_the_maps_name_stay_visible,
            self.confidence,
            self.novelty,
            self.quantity,
            self.sample,
            self.split,
            self.review,
        ]


def count_failures(checks: Checks) -> int:
    failures = 0
    for check in checks.all():
        try:
            check()
            print(f"ok      {check.__name__}")
        except AssertionError as fault:
            print(f"FAILED  {check.__name__}: {fault}")
            failures += 1
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delta", type=Path, required=True)
    parser.add_argument("--pictures", type=Path, required=True, help="the folder for what QGIS draws")
    arguments = parser.parse_args()
    arguments.pictures.mkdir(parents=True, exist_ok=True)
    gdal.UseExceptions()
    with tempfile.TemporaryDirectory() as folder:
        # A profile of its own keeps the user's settings out of the check.
        os.environ.update(QT_QPA_PLATFORM="offscreen", QGIS_CUSTOM_CONFIG_PATH=folder, XDG_RUNTIME_DIR=folder)
        application = QgsApplication([], True)
        application.initQgis()
        QgsGui.editorWidgetRegistry().initEditors()
        failures = count_failures(Checks(Scratch(arguments.delta, Path(folder)), arguments.pictures))
        application.exitQgis()
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
