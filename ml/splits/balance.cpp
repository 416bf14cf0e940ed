#include "ml/splits/balance.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/interrupt.h"
#include "delta/tensor/random.h"

namespace delta::ml {
namespace {

// Large gains are taken first, so that one fitting unit is moved in place of many that help a little.
constexpr double kGains[] = {4, 1, 0.25, 0.06, 0.015, 0.004, 0.001};
constexpr int64_t kMostExchangesTried = 40'000;  // in one sweep

// All labels together are weighed as one more class.
class Scales {
 public:
  explicit Scales(const Quotas& quotas) : quotas_(quotas.classes), all_(quotas_.size()) {
    quotas_.push_back(quotas.all_labels);
    loads_.assign(quotas.parts(), std::vector<int64_t>(quotas_.size()));
  }

  void add(const SplitUnit& unit, int64_t sign = 1) {
    for (const auto& [label, pixels] : unit.pixels) {
      loads_[unit.part][label] += sign * pixels;
      loads_[unit.part][all_] += sign * pixels;
    }
  }

  // Gives by how much that lowers the cost.
  double move(SplitUnit& unit, int part) {
    const int from = unit.part;
    const double before = cost_of(unit, from) + cost_of(unit, part);
    add(unit, -1);
    unit.part = part;
    add(unit);
    return before - cost_of(unit, from) - cost_of(unit, part);
  }

  std::vector<SplitUnit*> of_uneven_classes(std::vector<SplitUnit*> units) const {
    std::vector<bool> is_uneven(quotas_.size());
    for (size_t part = 1; part < loads_.size(); ++part) {
      for (size_t label = 0; label <= all_; ++label) is_uneven[label] = is_uneven[label] || cost(part, label) > 0;
    }
    if (is_uneven[all_]) return units;
    std::erase_if(units, [&](const SplitUnit* unit) {
      return std::ranges::none_of(unit->pixels, [&](const auto& entry) -> bool { return is_uneven[entry.first]; });
    });
    return units;
  }

  double worst_factor() const {
    double worst = 0;
    for (size_t part = 1; part < loads_.size(); ++part) {
      for (size_t label = 0; label < all_; ++label)
        worst = std::max(worst, quotas_[label].error_of(loads_[part][label]));
    }
    return std::exp(worst);
  }

 private:
  // Nothing within the tolerance, so a class that is even moves no unit.
  double cost(size_t part, size_t label) const {
    constexpr double kOfTakingTooMuch = 1000;
    if (part == kTrainingPart) return 0;
    const ClassQuota& quota = quotas_[label];
    const auto load = static_cast<double>(loads_[part][label]);
    if (load > quota.most) return kOfTakingTooMuch * (1 + std::log((load + 1) / (quota.most + 1)));
    const double excess = std::max(quota.error_of(loads_[part][label]) - std::log(quota.tolerance), 0.0);
    return excess * excess;
  }

  double cost_of(const SplitUnit& unit, size_t part) const {
    double sum = cost(part, all_);
    for (const auto& entry : unit.pixels) sum += cost(part, entry.first);
    return sum;
  }

  std::vector<ClassQuota> quotas_;
  size_t all_;
  std::vector<std::vector<int64_t>> loads_;  // by part and class
};

bool move_units(std::span<SplitUnit* const> units, const Quotas& quotas, Scales& scales, double least_gain) {
  const int first = quotas.folds > 0 ? 1 : kTrainingPart;
  const int choices = quotas.parts() - first;
  bool has_moved = false;
  for (SplitUnit* unit : units) {
    const int from = unit->part;
    for (int step = 1; step < choices; ++step) {
      if (scales.move(*unit, first + (from - first + step) % choices) >= least_gain) break;
      scales.move(*unit, from);
    }
    has_moved = has_moved || unit->part != from;
  }
  return has_moved;
}

// Stops at the first that helps, since a single move may do the rest.
bool exchange_units(std::span<SplitUnit* const> units, Scales& scales, double least_gain) {
  int64_t tried = 0;
  for (size_t later = 1; later < units.size(); ++later) {
    for (size_t earlier = 0; earlier < later; ++earlier) {
      if (++tried > kMostExchangesTried) return false;
      SplitUnit& one = *units[earlier];
      SplitUnit& other = *units[later];
      const int first = one.part;
      const int second = other.part;
      if (first == second) continue;
      const double gain = scales.move(one, second);
      if (gain + scales.move(other, first) >= least_gain) return true;
      scales.move(one, first);
      scales.move(other, second);
    }
  }
  return false;
}

}  // namespace

double ClassQuota::error_of(int64_t load) const {
  constexpr double kFloor = 0.05;
  return pixels == 0 ? 0 : std::abs(std::log((static_cast<double>(load) / pixels + kFloor) / (1 + kFloor)));
}

SplitUnit Quotas::unit_at(uint64_t seed, uint64_t place) const {
  const double lot = RandomStream(seed, 0, place, "split").uniform();
  if (folds > 0) return {.lot = lot, .part = 1 + static_cast<int>(lot * folds)};
  return {.lot = lot, .part = lot < share ? 1 : kTrainingPart};
}

double balance(std::vector<SplitUnit*> units, const Quotas& quotas) {
  std::ranges::stable_sort(units, {}, &SplitUnit::lot);
  Scales scales(quotas);
  for (const SplitUnit* unit : units) scales.add(*unit);
  for (const double gain : kGains) {
    for (bool has_changed = true; has_changed;) {
      throw_if_interrupted();
      const std::vector<SplitUnit*> movable = scales.of_uneven_classes(units);
      has_changed = move_units(movable, quotas, scales, gain) || exchange_units(movable, scales, gain);
    }
  }
  return scales.worst_factor();
}

}  // namespace delta::ml
