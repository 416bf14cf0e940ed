// What a model knows about its input imagery, and the preprocessing that training and prediction share.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "imagery/settings.h"

namespace delta::imagery {
class BandStatistics;
class RasterCache;
class Scene;
}  // namespace delta::imagery

namespace delta::ml {

// Statistics are of the valid training pixels, after the files' declared scale and offset.
struct InputBand {
  int number = 1;    // in the training files, counted from 1
  std::string name;  // empty if they gave none
  double mean = 0;
  double deviation = 1;  // 0 for a band that was constant, which is fed as zero
  double minimum = 0;
  double maximum = 0;

  bool operator==(const InputBand&) const = default;
};

struct InputDescription {
  int file_bands = 0;            // bands in each training file, without an alpha band that is a mask
  std::vector<InputBand> bands;  // the network's input channels, in order
  imagery::ValidityRules validity;
  double pixel_size = 0;  // in metres; 0 if unknown
  // The network is fed (value - mean) / deviation if standardised, and otherwise value / divisor.
  bool standardised = true;
  double divisor = 1;

  bool operator==(const InputDescription&) const = default;
};

// Turns pixel-interleaved `values` into the network's input, in place. Invalid pixels get their band's mean first.
void preprocess(const InputDescription& inputs, std::span<float> values, std::span<const uint8_t> valid);

// Opens an image with the bands that a model needs, in its order: by name if both sides have names, else by number.
imagery::Scene open_for_model(const std::filesystem::path& path, const InputDescription& inputs,
                              const std::shared_ptr<imagery::RasterCache>& cache);

// Warns, and returns true, if imagery with these statistics seems to be in other units than the training data.
bool warn_if_out_of_range(const InputDescription& inputs, const imagery::BandStatistics& statistics,
                          const std::string& what);
// Likewise if its pixels are much larger or smaller, or its bands' names or its nodata value differ.
bool warn_if_unlike_training(const InputDescription& inputs, const imagery::Scene& scene);

}  // namespace delta::ml
