// Finds values such as -9999 that stand for missing pixels, in a scene that does not declare them as nodata.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>

#include "imagery/band_statistics.h"

namespace delta::imagery {

// Keeps its reference to the scene.
class FillDetector {
 public:
  FillDetector(const Scene& scene, const NodataValue& nodata) : scene_(scene), nodata_(nodata) {}

  // `statistics` include these pixels, which are looked at only if a band's lowest or highest value is suspect.
  void add(const Pixels& pixels, const BandStatistics& statistics);
  // As they are stored, before any scale and offset.
  std::set<double> found() const;

 private:
  struct Suspect {
    bool is_held = false;
    bool has_neighbours = false;  // as the end of a range that is used in full has
  };

  void look_for(const Pixels& pixels, int band, float value);

  const Scene& scene_;
  NodataValue nodata_;
  std::map<std::pair<int, double>, Suspect> suspects_;  // by band and stored value
};

// With the digits that it takes to declare it.
std::string format_fill(double value);

}  // namespace delta::imagery
