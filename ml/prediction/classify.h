// Turns images into map files.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "ml/prediction/outputs.h"

namespace delta {
class Engine;
}

namespace delta::ml {

class MapScores;
struct Model;

struct ClassifySettings {
  std::optional<int64_t> tile_size;  // the side of the piece of map that is computed at a time
  int threads = 1;                   // for compressing
  // Optional: called when a job's files are in place.
  std::function<void(const ClassifyJob&)> on_written;
  std::optional<int64_t> overlap;  // of the tiles or chunks of a blended map; unset for the predictor's choice
  MapScores* scores = nullptr;     // optional: gets the images that it has labels for
};

// Opens and checks every image before any work. The weights are those that `engine` holds.
void classify(Engine& engine, const Model& model, const std::vector<ClassifyJob>& jobs,
              const ClassifySettings& settings);

}  // namespace delta::ml
