// Sizes the built-in U-Net to the objects in the labels, and to the work that there is time for. docs/plan.md gives the
// reasons.
#pragma once

#include "ml/planning/plan.h"
#include "ml/survey/spot_checks.h"

namespace delta::ml {

struct Problem {
  std::optional<ObjectSizes> objects;  // unset without classes
  int64_t bands = 0;
  int64_t classes = 0;
  int64_t labelled_pixels = 0;
};

struct UNetSize {
  int64_t stride = 1;
  int64_t depth = 0;
  int64_t width = 0;
  int64_t kernel = 3;
  int64_t tile = 0;
  int64_t batch_pixels = 0;
  bool is_spectral = false;  // the labels follow the values of a few pixels, and not shapes
};

UNetSize size_unet(const Problem& task, double core_seconds);

// For the built-in `unet`: sets the tile and batch in `outline`, and the params of `source` unless the user gave any.
void plan_network(const config::Config& config, const Dataset& training, const Engine& engine, NetworkSource& source,
                  DataOutline& outline);

// For a model of ours that is trained further, on tiles like those that it knows.
void plan_tiles_like(Extent tile, DataOutline& outline);

}  // namespace delta::ml
