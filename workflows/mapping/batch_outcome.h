// What became of each image of a batch.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "workflows/mapping/area_table.h"
#include "workflows/mapping/outputs.h"

namespace delta::ml {

// `partial`: this shard's tiles are done, and another shard will write the outputs.
enum class ImageStatus { mapped, up_to_date, outside_aoi, partial, failed };

std::string to_string(ImageStatus status);

struct ImageOutcome {
  size_t job = 0;  // its place in the batch
  ImageStatus status = ImageStatus::mapped;
  std::optional<imagery::ClassAreas> areas;  // of a class map that is in place
  std::string error;                         // which has been shown
};

struct BatchOutcome {
  std::vector<ClassifyJob> jobs;
  // In the order of the jobs, without those that another shard took.
  std::vector<ImageOutcome> images;

  int64_t count(ImageStatus status) const;
  std::string name_of(const ImageOutcome& image) const { return jobs.at(image.job).image.path.string(); }
  std::vector<ImageAreas> areas() const;

  // Says what became of the images, and throws if any failed.
  void conclude() const;
};

}  // namespace delta::ml
