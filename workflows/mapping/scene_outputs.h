// All the files that one image gets. They appear together, once each is whole.
#pragma once

#include <deque>
#include <optional>

#include "cluster/shards/map_work.h"
#include "imagery/pictures/quicklook.h"
#include "imagery/polygons/polygon_writer.h"
#include "workflows/mapping/provenance.h"

namespace delta::ml {

// Refuses, before any work, the files that the model cannot give.
void check_model_gives(const Model& model, const MapJob& job, const MapSettings& settings);

Detail detail_for(const MapJob& job, const Model& model);

// Keeps all its references. Throws WriteFailure where the disk is at fault, and a plain Error where the image is.
class SceneOutputs {
 public:
  SceneOutputs(const MapJob& job, const Predictor& predictor, const imagery::Scene& scene, const MapSettings& settings,
               const Stamps& stamps);

  void write(const MapPiece& piece);
  // Gives the areas in the map as it is written. Without classes, the valid pixels count as one.
  imagery::ClassAreas finish();
  // Only now do the files appear.
  void commit();

 private:
  void open_raster(const OutputFile& file, const imagery::Scene& scene, int64_t channels);
  void take_final_classes(const MapPiece& piece);
  void remove_small_patches();
  void write_polygons();

  const MapJob& job_;
  const Model& model_;
  const MapSettings& settings_;
  const Stamps& stamps_;
  imagery::GroundAreas ground_;
  imagery::ClassAreas areas_;
  std::optional<imagery::MapWriter> map_;
  std::deque<imagery::FloatRasterWriter> rasters_;
  std::vector<RasterEncoding> encodings_;  // of those
  std::optional<imagery::ClassGrid> grid_;
  std::optional<imagery::PolygonWriter> polygons_;
  std::optional<imagery::Quicklook> quicklook_;
  std::optional<AtomicFile> picture_;
  std::vector<float> confidences_;
  std::vector<float> encoded_;
};

}  // namespace delta::ml
