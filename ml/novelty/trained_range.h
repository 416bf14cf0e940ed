// Judges imagery by each band's mean, deviation and range, which is all that a model of format 1 knows.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "ml/data/inputs.h"

namespace delta::ml {

// A foreign model does not.
bool knows_its_range(const InputDescription& inputs);

struct RangeFault {
  std::string words;  // "band 2 runs from 0 to 1, and ran from 0 to 255 in training"
  // No ordinary scene has such values. Otherwise snow, cloud or open water might explain them.
  bool is_certain = false;
};

// `values` are those of some valid pixels of the scene, interleaved by band.
std::optional<RangeFault> find_range_fault(const imagery::Scene& scene, const InputDescription& inputs,
                                           std::span<const float> values);

// "band 2 is around 1400, and was around 440 in training", of the band whose median is most deviations away.
std::string describe_farthest_band(const InputDescription& inputs, const std::vector<double>& medians);

// One wide cluster, in which the bands are independent.
SeenPixels seen_by_moments(const InputDescription& inputs);

// Of each band's values that are not missing; NaN if all are.
std::vector<double> band_medians(std::span<const float> values, size_t bands);

}  // namespace delta::ml
