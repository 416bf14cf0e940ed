// The features of one layer of a vector file, read once from start to end and indexed.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "imagery/rasters/settings.h"
#include "imagery/vectors/shape_index.h"

namespace delta::imagery {

// Features that have something in common: how many, and the ids of the first few.
struct FeatureTally {
  int64_t count = 0;
  std::vector<int64_t> ids;

  void add(int64_t id);
  std::string list_ids() const;  // "ids 3, 7 and others"
};

// In place of a field's name: all features are one class, whatever their fields hold.
inline constexpr const char* kNoField = "none";

struct LikelyClassField {
  std::string name;
  std::set<std::string> values;
  bool is_named_so = false;  // such as "class" or "crop"
};

struct FeatureRequest {
  std::filesystem::path path;
  VectorSettings settings;
  std::string assumed_crs;   // the WKT by which a file without a CRS is buffered
  std::string layer_remedy;  // how to choose among several layers
  bool of_quantity = false;  // the field may then hold fractions, and any number of values

  bool operator==(const FeatureRequest&) const = default;
};

struct FeatureSet {
  FeatureRequest request;
  std::filesystem::file_time_type written;
  std::filesystem::path path;  // for messages
  std::string layer;
  std::string crs;         // WKT; empty if it has none
  bool in_pixels = false;  // by the user's word
  ShapeIndex shapes;
  // Of the class field, as text, in the order met; whole numbers have no decimals. Without a field, one empty text.
  std::vector<std::string> values;
  std::vector<LikelyClassField> likely_class_fields;  // only without a field

  int64_t count = 0;  // those that `where` let through
  int64_t polygons = 0;
  int64_t lines_and_points = 0;
  int64_t points = 0;
  int64_t across_antimeridian = 0;
  FeatureTally repaired;
  FeatureTally without_geometry;
  FeatureTally without_value;

  // For coordinates that are pixels: 1, or -1 if they lie below the x axis, as an image without georeferencing does in
  // QGIS.
  double y_of_next_row() const { return shapes.extent().centre().y < 0 ? -1 : 1; }
};

// While the result is in use, the same request for an unchanged file gives it again. `is_new` says whether it was read.
std::shared_ptr<const FeatureSet> read_features(const FeatureRequest& request, bool* is_new = nullptr);

// As the user drew it, without a buffer.
struct DrawnFeature {
  int64_t id = 0;  // the file's own
  std::vector<Shape> shapes;
};

// Reads the file again, for the features of these numbers (Shape::feature). Throws if it has changed.
std::map<int64_t, DrawnFeature> read_as_drawn(const FeatureSet& file, const std::set<int64_t>& numbers);

// Tells of the features that were repaired or left out, in one warning of each kind for all the files.
void report_faults(const std::vector<std::shared_ptr<const FeatureSet>>& files, const std::string& field);

}  // namespace delta::imagery
