// Recognises vector files, opens the one layer of a file that is meant, and reads its fields.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "imagery/gdal/gdal_dataset.h"

namespace delta::imagery {

// In the order in which a folder is searched for them.
inline constexpr std::string_view kVectorExtensions[] = {".gpkg", ".shp", ".geojson", ".fgb", ".geojsonl",
                                                         ".kml",  ".kmz", ".gml",     ".json"};

// By the extension where that tells, and else by opening the file.
bool holds_vectors(const std::filesystem::path& path);

struct VectorLayer {
  GdalDataset dataset;
  void* layer = nullptr;  // an OGRLayerH of the dataset
  std::string name;
};

// The layers of an archive are those of all its vector files. `name` may be empty if only one has geometry;
// `remedy` says how to choose if not.
VectorLayer open_layer(const std::filesystem::path& path, const std::string& name, const std::string& remedy);

// These take OGR's handles, and read alike whichever format they came from.

std::vector<std::string> field_names(void* layer);

// Empty for a null, which is how a Shapefile stores an empty text anyway. A whole number has no decimals.
std::string text_of(void* feature, int field);

// Whether no field has a value, as in the empty rows that spreadsheets leave.
bool is_blank(void* feature);

// Some formats, such as GML, give latitude first.
bool gives_north_first(void* crs);

}  // namespace delta::imagery
