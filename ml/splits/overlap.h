// Ground that a model is both trained and scored on, which makes its scores too good.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "ml/data/dataset.h"

namespace delta::ml {

struct Overlap {
  std::filesystem::path image;        // of the scored set
  std::filesystem::path other_image;  // the first that shares them
  int64_t pixels = 0;                 // that count in both
};

// By place, whatever the date, grid or CRS. Scenes without a CRS overlap only if they are copies. It reads no pixel.
std::vector<Overlap> find_overlaps(const Dataset& scored, const Dataset& other);

// Each purpose is "training", "validation" or "test".
void warn_of_overlaps(const std::vector<Overlap>& overlaps, const Dataset& scored, const std::string& purpose,
                      const std::string& other_purpose);

}  // namespace delta::ml
