"""Opens files in headless QGIS as a user who drags them in would, and draws them."""

from pathlib import Path
from typing import Any

import numpy as np
from qgis.core import (
    QgsLayerTree,
    QgsLayerTreeModel,
    QgsLegendRenderer,
    QgsLegendSettings,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsProject,
    QgsProviderRegistry,
    QgsProviderSublayerDetails,
    QgsRenderContext,
)
from qgis.PyQt.QtCore import QSize
from qgis.PyQt.QtGui import QColor, QImage, QPainter

PAPER = 0xFF00FF  # which no style uses


def open_layers(path: Path) -> dict[str, Any]:
    options = QgsProviderSublayerDetails.LayerOptions(QgsProject.instance().transformContext())
    options.loadDefaultStyle = True
    return {each.name(): each.toLayer(options) for each in QgsProviderRegistry.instance().querySublayers(str(path))}


def open_layer(path: Path) -> Any:
    (layer,) = open_layers(path).values()
    return layer


def legend_labels(layer: Any) -> list[str]:
    if hasattr(layer, "legendSymbologyItems"):
        return [label for label, _ in layer.legendSymbologyItems()]
    return [item.label() for item in layer.renderer().legendSymbolItems()]


def render(layers: list[Any], ground: Any, zoom: int, paper: int) -> Any:
    """The first layer is on top. A pixel of the raster `ground` becomes `zoom` pixels a side."""
    settings = QgsMapSettings()
    settings.setLayers(layers)
    settings.setDestinationCrs(ground.crs())
    settings.setOutputSize(QSize(ground.width() * zoom, ground.height() * zoom))
    settings.setExtent(ground.extent())
    settings.setBackgroundColor(QColor(paper))
    job = QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    return job.renderedImage().convertToFormat(QImage.Format_RGB32)


def drawn_colors(layer: Any, ground: Any, zoom: int = 7) -> Any:
    """0xRRGGBB at the centre of each of the ground's pixels."""
    image = render([layer], ground, zoom, PAPER)
    pixels = np.frombuffer(image.constBits().asstring(image.byteCount()), np.uint32)
    return pixels.reshape(image.height(), -1)[zoom // 2 :: zoom, zoom // 2 :: zoom] & 0xFFFFFF


def save_picture(path: Path, layers: list[Any], ground: Any) -> None:
    """With the legend of the first layer."""
    drawn = render(layers, ground, max(1, 500 // ground.width()), 0xFFFFFF)
    picture = QImage(drawn.width() + 260, drawn.height(), QImage.Format_RGB32)
    picture.fill(QColor("white"))
    painter = QPainter(picture)
    painter.drawImage(0, 0, drawn)
    painter.translate(drawn.width(), 0)
    tree = QgsLayerTree()
    tree.addLayer(layers[0])
    model = QgsLayerTreeModel(tree)
    context = QgsRenderContext.fromQPainter(painter)
    painter.scale(context.scaleFactor(), context.scaleFactor())
    QgsLegendRenderer(model, QgsLegendSettings()).drawLegend(context)
    painter.end()
    picture.save(str(path))
