// Writes a GeoPackage of one or more layers of features, with their styles. The file is whole or absent.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "base/files/atomic_file.h"
#include "imagery/gdal/gdal_dataset.h"
#include "imagery/vectors/feature_geometry.h"
#include "imagery/vectors/layer_style.h"

namespace delta::imagery {

// The first is null, and so is NaN.
using FieldValue = std::variant<std::monostate, int64_t, double, std::string>;
using Metadata = std::map<std::string, std::string>;

struct FeatureLayer {
  std::string name;
  std::string crs;  // WKT, from ImageGeometry::crs() or common_crs(); empty for none
  std::vector<Field> fields;
  LayerStyle style;
  bool is_multipart = true;  // or else each feature must have one part
  Metadata metadata;
};

// Equal calls give equal bytes. The path may be a bucket's URL, and the caller checks it (check_output).
//
// A GIS draws one kind of geometry in a layer. So a layer is of the kind of its first feature, or of polygons if it has
// none, and other kinds go to layers beside it: NAME_points, NAME_lines and NAME_polygons.
class FeatureWriter {
 public:
  explicit FeatureWriter(const std::filesystem::path& path, const Metadata& metadata = {});
  ~FeatureWriter();

  // Gives the layer's number.
  size_t add_layer(FeatureLayer layer);
  // With a value for each field. Features keep their order. The geometry is reprojected into the layer's CRS, and left
  // out if it has no place there.
  void add(size_t layer, FeatureGeometry geometry, const std::vector<FieldValue>& values);

  // Does all that can fail for lack of space, without making the file appear.
  void finish();
  const AtomicFile& file() const { return file_; }
  // Finishes the file if that is still to do.
  void commit();

 private:
  struct Layer {
    FeatureLayer description;
    std::map<Shape::Kind, void*> tables;  // OGR's layers
  };

  void* table_for(Layer& layer, Shape::Kind kind);
  void add_row(void* table, const std::vector<Shape>& parts, const std::vector<FieldValue>& values);
  void write_styles();

  AtomicFile file_;
  GdalDataset dataset_;
  std::vector<Layer> layers_;
};

}  // namespace delta::imagery
