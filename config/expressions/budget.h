// Bounds the time, memory and stack that expanding one config can take.
#pragma once

#include <cstdint>

#include "config/value.h"

namespace delta::config {

class Budget {
 public:
  // Every value that is computed or copied counts, also one that is then dropped.
  static constexpr int64_t kMostValues = 1'000'000;
  static constexpr int64_t kMostBytes = 64'000'000;
  static constexpr int kMostLevels = 200;

  // Holds one level of recursion for as long as it lives.
  class Level {
   public:
    explicit Level(Budget& budget);
    ~Level() { --budget_.levels_; }
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;

   private:
    Budget& budget_;
  };

  // These throw an Error without a place. Doubles let a caller ask for a product that could overflow.
  void spend(double values, double bytes = 0);
  void spend_on(const Value& value, double copies = 1);

  bool is_spent() const { return values_ > kMostValues || bytes_ > kMostBytes; }

 private:
  double values_ = 0;
  double bytes_ = 0;
  int levels_ = 0;
};

}  // namespace delta::config
