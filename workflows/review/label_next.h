// The layer `label_next` of a review: varied squares of unlabelled ground, where the model is unsure or the ground new.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "config/config.h"
#include "imagery/vectors/feature_writer.h"
#include "ml/data/dataset.h"
#include "ml/model/model.h"

namespace delta::ml {

struct NextPlace {
  enum class Kind { unsure, new_ground, rare_class, variety };

  std::filesystem::path image;
  imagery::Window window;
  imagery::FeatureGeometry geometry;
  Kind kind = Kind::unsure;
  std::string reason;
  double score = 0;       // what it adds to the places before it, as a share of what the first adds
  double unsure = 0;      // 0 to 1; NaN if one model of a quantity was asked
  double unfamiliar = 0;  // the share of its pixels that are unlike the labelled ones
  std::string expected;   // the class that the model sees most of; empty for a quantity
};

struct NextPlaces {
  std::vector<NextPlace> list;  // the most urgent first
  int64_t wanted = 0;
  int64_t side = 0;         // of a square, in pixels
  int64_t candidates = 0;   // the unlabelled squares that were compared
  bool is_sampled = false;  // there are more than those
  std::string crs;          // of the layer
  std::string advice;       // what the user must know to use them, or why there are too few; may be empty
};

// Throws now what would otherwise come after the folds have been trained: for images that are missing, or of other
// bands.
void check_place_settings(const config::Config& config, const InputDescription& inputs);

// Among the images of `labelled` and those of review.images. `models` is the user's model, or else those of the folds,
// which read the same bands.
NextPlaces find_places_to_label(const config::Config& config, const Dataset& labelled, std::span<const Model> models);

void write_label_next(imagery::FeatureWriter& file, const NextPlaces& places);
// Lines, each ended; and a list with a map for each place.
std::string as_text(const NextPlaces& places);
config::Value as_json(const NextPlaces& places);

}  // namespace delta::ml
