// Maps an array in memory, exactly as if it were a float32 file with NaN for nodata and no georeferencing.
#pragma once

#include <optional>
#include <vector>

#include "config/config.h"
#include "imagery/gdal/borrowed_raster.h"
#include "ml/model/model.h"

namespace delta::ml {

struct PredictRequest {
  imagery::PixelArray pixels;  // read in place
  // Says how images are read and averaged, as for `delta evaluate`, and on which devices.
  const config::Config& config;
  bool wants_probabilities = false;
  std::optional<int64_t> tile_size;  // the side of the piece that is computed at a time; unset to suit the memory
};

struct PredictResult {
  imagery::Size size;
  // Indices into the model's classes, as (row, column), with kNoClass for nodata. Empty for a model without classes.
  std::vector<int32_t> classes;
  // The outputs as (channel, row, column), with NaN for nodata: the values of a model without classes, or else the
  // probabilities if they are wanted.
  std::vector<float> values;
  std::optional<double> unfamiliar_share;  // as in ImageOutcome
};

// `model` is from load_for_mapping().
PredictResult predict(const Model& model, const PredictRequest& request);

}  // namespace delta::ml
