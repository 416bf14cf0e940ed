// Warns of imagery that is unlike the training data, early enough to stop a long run.
#pragma once

#include <fmt/core.h>

#include "imagery/scenes/band_statistics.h"
#include "imagery/scenes/scene.h"
#include "ml/data/inputs.h"

namespace delta::ml {

class InputWatch {
 public:
  // A survey has warned already.
  InputWatch(const imagery::Scene& scene, const InputDescription& inputs, bool was_surveyed)
      : scene_(scene), inputs_(inputs), statistics_(scene.band_count()), warned_(was_surveyed) {}

  void add(const imagery::Pixels& rows) {
    constexpr int64_t kTilesForFirstLook = 8;
    statistics_.add(rows);
    if (++tiles_ == kTilesForFirstLook) check_range();
  }

  // True if there has been a warning.
  bool finish() {
    check_range();
    return warned_;
  }

 private:
  void check_range() {
    warned_ = warned_ || warn_if_out_of_range(inputs_, statistics_, fmt::format("'{}'", scene_.path().string()));
  }

  const imagery::Scene& scene_;
  const InputDescription& inputs_;
  imagery::BandStatistics statistics_;
  int64_t tiles_ = 0;
  bool warned_;
};

}  // namespace delta::ml
