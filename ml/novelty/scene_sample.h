// A few pixels from all over a scene, for the price of a bounded number of its blocks.
#pragma once

#include <cstdint>
#include <vector>

#include "imagery/scenes/scene.h"
#include "imagery/vectors/area.h"

namespace delta::ml {

struct SampleRequest {
  int64_t places = 0;  // each is a short piece of one row; some of those without a valid pixel are made up for
  int64_t pixels_in_place = 16;
  const imagery::AreaOnGrid* area = nullptr;  // null for the whole scene
  int64_t rows = INT64_MAX;                   // to keep to the top of the scene
  // Other bands of the same image, whose values are taken where the scene is valid.
  const imagery::Scene* values_from = nullptr;
};

// The values of valid pixels, interleaved by band. Where they lie depends only on the request, the scene's size and
// which pixels are valid, and not on how the file is stored.
std::vector<float> sample_scene(const imagery::Scene& scene, const SampleRequest& request);

}  // namespace delta::ml
