"""Fails if a source includes a header from a folder that lies above its own."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)
IMAGERY = ["gdal", "grids", "rasters", "scenes", "products", "vectors", "search", "labels", "maps"]
# In each, a folder may include those before it.
ORDERS = [
    ["base", *(f"imagery/{name}" for name in IMAGERY), "ml", "subcommands"],
    ["base", "delta", "ml", "library"],
    ["base", "config", "ml", "subcommands"],
]
FOLDERS = {folder for order in ORDERS for folder in order}


def folder_of(name: str) -> str | None:
    return next((folder for folder in FOLDERS if name.startswith(f"{folder}/")), None)


def folders_below(folder: str) -> set[str]:
    below = {folder}
    for order in ORDERS:
        if folder in order[1:]:
            below |= folders_below(order[order.index(folder) - 1])
    return below


def main() -> int:
    faults = []
    for folder in sorted(FOLDERS):
        allowed = folders_below(folder)
        for source in sorted((ROOT / folder).rglob("*")):
            headers = INCLUDE.findall(source.read_text()) if source.suffix in {".h", ".cpp", ".cu"} else []
            faults += [(source, header) for header in headers if folder_of(header) not in {None, *allowed}]
    for source, header in faults:
        print(f"{source.relative_to(ROOT)} may not include {header}: see docs/architecture.md")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
