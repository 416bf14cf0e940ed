// All the files that one image gets. They appear together, once each is whole.
#pragma once

#include <deque>
#include <optional>

#include "cluster/shards/tile_log.h"
#include "imagery/pictures/quicklook.h"
#include "imagery/polygons/polygon_writer.h"
#include "workflows/mapping/classify.h"
#include "workflows/mapping/encodings.h"
#include "workflows/mapping/provenance.h"

namespace delta::ml {

// An output could not be written, which would happen to the next image's too.
class WriteFailure : public Error {
 public:
  explicit WriteFailure(const Error& cause) : Error(cause) {}
};

Detail detail_for(const ClassifyJob& job, const Model& model);

// Keeps all its references. Throws WriteFailure where the disk is at fault, and a plain Error where the image is.
class SceneOutputs {
 public:
  SceneOutputs(const ClassifyJob& job, const Model& model, int64_t channels, const imagery::Scene& scene,
               const ClassifySettings& settings, const Stamps& stamps);

  // `truth` is only for NASA DELTA's errors.
  void write(const MapPiece& piece, std::span<const int32_t> truth);
  // Gives the areas in the map as it is written. An autoencoder's valid pixels count as one class.
  imagery::ClassAreas finish();
  // Only now do the files appear.
  void commit();

 private:
  void check_units();
  void take_final_classes(const MapPiece& piece);
  void remove_small_patches();
  void write_polygons();

  const ClassifyJob& job_;
  const Model& model_;
  const imagery::Scene& scene_;
  const ClassifySettings& settings_;
  const Stamps& stamps_;
  imagery::GroundAreas ground_;
  imagery::ClassAreas areas_;
  std::deque<EncodedRaster> rasters_;
  std::optional<imagery::ClassGrid> grid_;
  std::optional<imagery::PolygonWriter> polygons_;
  std::optional<imagery::Quicklook> quicklook_;
  std::optional<AtomicFile> picture_;
  std::vector<float> confidences_;
};

}  // namespace delta::ml
