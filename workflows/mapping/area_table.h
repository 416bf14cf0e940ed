// The ground that each class covers, as a table to read and as CSV.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "imagery/grids/ground_areas.h"
#include "imagery/rasters/classes.h"

namespace delta::ml {

struct ImageAreas {
  std::string image;
  imagery::ClassAreas areas;
};

// Of all the images together. It has pixels only, unless the ground of each is known.
std::string area_table(const imagery::ClassTable& classes, const std::vector<ImageAreas>& images);
// A row for each image and class.
std::string area_csv(const imagery::ClassTable& classes, const std::vector<ImageAreas>& images);
// By its first line.
bool is_area_csv(const std::filesystem::path& path);

}  // namespace delta::ml
