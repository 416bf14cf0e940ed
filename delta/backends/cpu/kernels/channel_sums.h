// Two sums per channel, kept apart for each task and added in the tasks' order, in double precision.
#pragma once

#include "delta/backends/cpu/kernels/context.h"

namespace delta::cpu {

class ChannelSums {
 public:
  struct Pair {
    double first = 0;
    double second = 0;
  };

  ChannelSums() = default;
  ChannelSums(Request& request, int64_t channels, int64_t tasks)
      : context_(&request.device), channels_(channels), tasks_(tasks), sums_(request.reserve<Pair>(channels, tasks)) {}

  Pair* of_task(const KernelCall& call, int64_t task) const { return sums_(call, task); }
  // The same, as zeros.
  Pair* begin_task(const KernelCall& call, int64_t task) const {
    std::fill_n(sums_(call, task), channels_, Pair{});
    return sums_(call, task);
  }

  std::span<const Pair> totals(const KernelCall& call) const {
    // Groups of tasks first, so that what is left for one thread is a small share of any amount of work.
    const Partition groups{tasks_, std::max<int64_t>(32, 8192 / channels_)};
    context_->parallel(groups.tasks(),
                       [&](int64_t group, int) { add_to_first(call, groups.first(group), groups.end(group), 1); });
    add_to_first(call, 0, tasks_, groups.per_task);
    return {sums_(call, 0), static_cast<size_t>(channels_)};
  }

  // For sums of values and of their squares, both less `pivot` if there is one.
  void write_moments(const KernelCall& call, int64_t count, const float* pivot,
                     std::span<const TensorView> moments) const {
    const std::span<const Pair> total = totals(call);
    const std::array results{moments[0].floats(), moments[1].floats()};
    for (int64_t channel = 0; channel < channels_; ++channel) {
      const double mean = total[channel].first / static_cast<double>(count);
      const double variance = total[channel].second / static_cast<double>(count) - mean * mean;
      results[0][channel] = static_cast<float>(pivot != nullptr ? mean + pivot[channel] : mean);
      results[1][channel] = static_cast<float>(std::max(variance, 0.0));
    }
  }

 private:
  void add_to_first(const KernelCall& call, int64_t first, int64_t end, int64_t step) const {
    Pair* total = sums_(call, first);
    for (int64_t task = first + step; task < end; task += step) {
      const Pair* part = sums_(call, task);
      for (int64_t channel = 0; channel < channels_; ++channel) {
        total[channel].first += part[channel].first;
        total[channel].second += part[channel].second;
      }
    }
  }

  Context* context_ = nullptr;
  int64_t channels_ = 0;
  int64_t tasks_ = 0;
  Scratch<Pair> sums_;
};

}  // namespace delta::cpu
