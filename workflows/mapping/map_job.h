// What a batch is to make of each image and how, and what became of it.
#pragma once

#include <algorithm>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "imagery/grids/ground_areas.h"
#include "imagery/polygons/sieve.h"
#include "imagery/search/files.h"
#include "ml/prediction/map_files.h"
#include "ml/prediction/predictor.h"
#include "ml/prediction/work_share.h"
#include "workflows/mapping/familiarity.h"

namespace delta::ml {

struct MapJob {
  imagery::FoundFile image;
  std::vector<OutputFile> files;  // in the order of Content, so the map is first

  const std::filesystem::path& map() const { return files.front().path; }
  // Null if it has none.
  const OutputFile* find(Content content) const {
    const auto found = std::ranges::find(files, content, &OutputFile::content);
    return found == files.end() ? nullptr : &*found;
  }
};

struct MapSettings {
  std::optional<int64_t> tile_size;  // the side of the piece of map that is computed at a time
  Averaging averaging;
  std::vector<ClassThreshold> thresholds;
  std::filesystem::path aoi;  // empty for whole images
  std::optional<imagery::Measure> min_area;
  std::optional<imagery::Measure> simplify;
  bool skip_existing = false;   // files that are up to date are kept, and delta's other untouched ones are replaced
  bool overwrite = false;       // files that have to be made again are replaced even if they were edited
  std::string reading_options;  // text that changes with any option of reading that the model does not store
  Shard shard;                  // of a job array
  UnfamiliarRule unfamiliar;
  MapScorer* scorer = nullptr;                                   // optional
  std::function<void(const std::filesystem::path&)> on_written;  // optional: gets each file once it is in place
};

// `partial`: this shard's tiles are done, and another shard will write the outputs.
enum class ImageStatus { mapped, up_to_date, outside_aoi, partial, failed };

struct ImageOutcome {
  ImageStatus status = ImageStatus::mapped;
  std::optional<imagery::ClassAreas> areas;  // of a class map that is in place
  std::string error;                         // which has been shown
  size_t job = 0;                            // its place in the batch
  std::string image;
  std::vector<std::filesystem::path> files;  // the map first; none unless they are in place
  std::optional<double> unfamiliar_share;    // of a sample, if the image was looked at and the model can tell
};

}  // namespace delta::ml
