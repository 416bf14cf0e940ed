// Turns images into map files.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "imagery/polygons/sieve.h"
#include "ml/prediction/averaging.h"
#include "workflows/mapping/batch_outcome.h"
#include "workflows/mapping/outputs.h"

namespace delta {
class Engine;
}

namespace delta::ml {

class BatchLog;
class MapScores;
struct Model;

struct ClassifySettings {
  std::optional<int64_t> tile_size;  // the side of the piece of map that is computed at a time
  // Optional: called with those of a job's files that were written, once they are in place.
  std::function<void(const ClassifyJob&)> on_written;
  std::optional<int64_t> overlap;  // of the tiles or chunks of a blended map; unset for the predictor's choice
  MapScores* scores = nullptr;     // optional: gets the images that it has labels for
  std::filesystem::path aoi;       // empty for whole images
  std::optional<imagery::Measure> min_area;
  std::optional<imagery::Measure> simplify;
  bool skip_existing = false;
  bool overwrite = false;       // files that have to be made again are replaced even if they were edited
  std::string reading_options;  // text that changes with any option of reading that the model does not store
  Shard shard;                  // of a job array
  Averaging averaging;
};

// Takes one image at a time, with the weights that `engine` holds. Of several, one that fails is reported and the rest
// go on, unless it is the writing that fails or the maps are being scored. In a cluster all ranks must call it, and
// only the leader gets an outcome.
BatchOutcome classify(Engine& engine, const Model& model, const std::vector<ClassifyJob>& jobs,
                      const ClassifySettings& settings);
// The same, going on from the dead runs that `log` has taken up. The caller clears it up once all is written.
BatchOutcome classify(Engine& engine, const Model& model, const std::vector<ClassifyJob>& jobs,
                      const ClassifySettings& settings, BatchLog& log);

}  // namespace delta::ml
