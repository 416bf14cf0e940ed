// Decides what becomes of pixels that have data in some bands and not in others.
#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "imagery/scenes/scene.h"

namespace delta::imagery {

// Such pixels are invalid, unless that would void most of the scene, as an empty band or the clouds of a long time
// series would. Then the gaps stay NaN, which the network gets as the band's mean. Safe to use from several threads.
class BandGaps {
 public:
  // Reads a window with its gaps as NaN. It may return false in place of reading one that has no data.
  using Read = std::function<bool(const Window&, Pixels&)>;

  // The first call samples the scene.
  void settle(const Scene& scene, const Read& read, Pixels& pixels) const;

 private:
  mutable std::mutex mutex_;
  mutable std::optional<bool> are_usual_;
};

}  // namespace delta::imagery
