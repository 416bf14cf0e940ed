// Divides a dataset's labelled pixels into the polygons or blocks that count as separate observations of a model.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ml/data/dataset.h"

namespace delta::ml {

// They follow from the labels alone, so every rank and every tiling has the same.
class ScoringUnits {
 public:
  // Keeps the reference.
  explicit ScoringUnits(const Dataset& dataset);

  // As Evidence::unit.
  const std::string& name() const { return name_; }
  int64_t count() const { return std::ssize(features_) + std::ssize(blocks_); }
  // The units are dealt out among these, so that the sums do not grow with the data.
  int64_t groups() const;

  // The group of each pixel of the window. That of a pixel that does not count is arbitrary.
  void read_groups(size_t scene, const imagery::Window& window, std::vector<int32_t>& groups) const;

 private:
  using Block = std::array<int64_t, 3>;  // its place, top and left

  bool find_features();
  void find_blocks();
  std::map<Block, int64_t> pixels_by_block() const;

  const Dataset& dataset_;
  std::string name_;
  // One of these two has the units, each with its group.
  std::map<int64_t, int64_t> features_;
  std::map<Block, int64_t> blocks_;
  int64_t side_ = 0;
  std::vector<int64_t> places_;  // by scene; dates of the same ground share one
};

}  // namespace delta::ml
