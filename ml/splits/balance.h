// Deals units of ground out so that each part holds every class in about its share, by changing as little as it can.
#pragma once

#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

namespace delta::ml {

// Part 0 is never validated on. Part 1 is the held-out ground, or else parts 1 to N are the folds.
inline constexpr int kTrainingPart = 0;

// A scene, a square or a feature, which lies in one part as a whole.
struct SplitUnit {
  // From 0 to 1. It is drawn from the seed and the unit's own place, so other units do not change it.
  double lot = 0;
  int part = kTrainingPart;
  std::vector<std::pair<int32_t, int64_t>> pixels;  // of each class that it has
};

struct ClassQuota {
  double pixels = 0;       // in each part but the training part; 0 if any number will do
  double most = INFINITY;  // that training can spare
  // A part may have so many times more or fewer. A closer fit would move more units whenever the labels change.
  double tolerance = 1.3;

  // The logarithm of how many times more or fewer that is. Having none is like having a twentieth.
  double error_of(int64_t load) const;
};

struct Quotas {
  int folds = 0;
  double share = 0;  // of the lots, which start out as held out
  std::vector<ClassQuota> classes;
  ClassQuota all_labels;

  int parts() const { return 1 + (folds > 0 ? folds : 1); }
  SplitUnit unit_at(uint64_t seed, uint64_t place) const;
};

// Moves and exchanges units until every class is within its tolerance, or nothing helps. Units are tried in the order
// of their lots. Gives how many times more or fewer than its quota the worst class then has in a part.
double balance(std::vector<SplitUnit*> units, const Quotas& quotas);

}  // namespace delta::ml
