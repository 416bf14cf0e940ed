// Warns of images whose pixel size, band names or nodata value are unlike those that a model was trained on.
#pragma once

#include <array>
#include <cstdint>

#include "ml/data/inputs.h"

namespace delta::ml {

// Keeps its reference.
class DifferencesFromTraining {
 public:
  explicit DifferencesFromTraining(const InputDescription& inputs) : inputs_(inputs) {}

  // Warns of each kind of difference that no earlier scene had.
  void add(const imagery::Scene& scene);
  // Counts the scenes of each kind that several had.
  void conclude() const;

 private:
  const InputDescription& inputs_;
  int64_t scenes_ = 0;
  std::array<int64_t, 2> counts_{};
  bool has_noted_names_ = false;
};

}  // namespace delta::ml
