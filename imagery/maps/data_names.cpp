#include "imagery/maps/data_names.h"

#include <algorithm>
#include <array>

#include "base/wording.h"
#include "imagery/gdal/locations.h"
#include "imagery/polygons/polygon_writer.h"
#include "imagery/search/files.h"

namespace delta::imagery {
namespace {

constexpr std::array kOtherFormats = {
    ".arrow",    ".cog",      ".csv",        ".db",      ".dbf", ".dwg",    ".dxf",    ".feather", ".fgb", ".gdb",
    ".geojsonl", ".geojsons", ".geoparquet", ".geotiff", ".gif", ".gml",    ".gpx",    ".gtiff",   ".gz",  ".html",
    ".jsonl",    ".kml",      ".kmz",        ".mbtiles", ".mif", ".mvt",    ".ndjson", ".npz",     ".ods", ".parquet",
    ".pbf",      ".pdf",      ".pmtiles",    ".shp",     ".shz", ".sqlite", ".svg",    ".tab",     ".tar", ".topojson",
    ".tsv",      ".txt",      ".webp",       ".wkb",     ".wkt", ".xlsx",   ".xml",    ".zarr",    ".zip"};

}  // namespace

bool names_data_file(const std::filesystem::path& path) {
  return has_raster_extension(path) || names_polygon_file(path) ||
         std::ranges::count(kOtherFormats, lower_case(path.extension().string())) > 0;
}

}  // namespace delta::imagery
