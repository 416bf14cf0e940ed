// The part of a batch that one member of a team computes.
#pragma once

#include <algorithm>
#include <cstdint>

namespace delta {

struct BatchShare {
  int members = 1;
  int64_t whole = 1;
  int64_t first = 0;
  int64_t count = 1;

  // The first members take one sample more than the others.
  static BatchShare of(int64_t whole, int member, int members) {
    const auto start = [&](int64_t index) { return index * (whole / members) + std::min(index, whole % members); };
    return {members, whole, start(member), start(member + 1) - start(member)};
  }

  bool is_all() const { return members == 1; }
  // A member without a sample still takes part in every sum, so it computes a blank one, whose weight is 0.
  int64_t computed() const { return std::max<int64_t>(count, 1); }
  double weight() const { return static_cast<double>(count) / static_cast<double>(whole); }
};

}  // namespace delta
