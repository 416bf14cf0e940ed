// The ways in which a network's outputs are stored as a raster.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "imagery/maps/map_writer.h"
#include "ml/prediction/predictor.h"
#include "workflows/mapping/outputs.h"

namespace delta::ml {

// Whether its outputs are the probabilities of classes, one for each but the background, or one score between two
// targets.
bool has_confidence(const Model& model);
// For each pixel, the probability of the class that the network gives it; NaN where it gives none.
void find_confidences(const Model& model, const MapPiece& piece, std::vector<float>& confidences);

// One raster of one image. Keeps a reference to the model.
class EncodedRaster {
 public:
  EncodedRaster(const OutputRaster& output, const Model& model, int64_t channels, const imagery::Scene& scene,
                const std::string& stamp);

  bool is_class_map() const { return map_ && !model_.classes.empty(); }

  // `truth` is only for the errors.
  void write(const MapPiece& piece, std::span<const int32_t> truth);
  // Does all that can fail for lack of space, without making the file appear.
  void finish(const imagery::ClassAreas& areas);
  void commit();

 private:
  void encode(std::span<const float> outputs, int32_t given, int32_t truth, float* values) const;
  void blend_colors(std::span<const float> outputs, int32_t given, float* values) const;

  Encoding encoding_;
  const Model& model_;
  int64_t channels_;
  int64_t bands_ = 1;
  std::optional<imagery::MapWriter> map_;
  std::optional<imagery::FloatRasterWriter> raster_;
  std::vector<float> values_;
};

}  // namespace delta::ml
