"""A folder in which the checks against peers run programs and write rasters."""

import subprocess
from pathlib import Path
from typing import Any


class Scratch:
    def __init__(self, delta: Path, folder: Path) -> None:
        self.delta = delta.resolve()
        self.folder = folder

    def run(self, *words: str | Path) -> str:
        """Gives the standard output."""
        result = subprocess.run(words, cwd=self.folder, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            raise RuntimeError(f"{words} ended with status {result.returncode}: {result.stderr}")
        return result.stdout

    def write_raster(self, name: str, values: Any) -> None:
        """The values are (bands, rows, columns)."""
        bands, rows, columns = values.shape
        values.astype("<f4").tofile(self.folder / f"{name}.raw")
        fields = {"samples": columns, "lines": rows, "bands": bands, "data type": 4, "interleave": "bsq"}
        (self.folder / f"{name}.hdr").write_text("ENVI\n" + "".join(f"{k} = {v}\n" for k, v in fields.items()))
        self.run("gdal_translate", f"{name}.raw", f"{name}.tif")
