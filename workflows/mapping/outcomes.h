// What became of each image of a batch.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "imagery/grids/ground_areas.h"
#include "imagery/rasters/classes.h"

namespace delta::ml {

// `partial`: this shard's tiles are done, and another shard will write the outputs.
enum class ImageStatus { mapped, up_to_date, outside_aoi, partial, failed };

struct ImageOutcome {
  ImageStatus status = ImageStatus::mapped;
  std::optional<imagery::ClassAreas> areas;  // of a class map that is in place
  std::string error;                         // which has been shown
  size_t job = 0;                            // its place in the batch
  std::string image;
  std::vector<std::filesystem::path> files;  // the map first; none unless they are in place
};

// Says what became of the images, and throws if any failed.
void conclude(std::span<const ImageOutcome> images);

// A row for each class of each image that has areas; empty if none has.
std::string area_csv(const imagery::ClassTable& classes, std::span<const ImageOutcome> images);
// By its first line.
bool is_area_csv(const std::filesystem::path& path);

}  // namespace delta::ml
