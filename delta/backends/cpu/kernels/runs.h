// A tensor as runs of whole pixels, short enough for the first cache. An operand with one value, or one for each
// channel, is written out to a run's length, so the routines need not know about channels, and any number of them is as
// fast as any other.
#pragma once

#include <optional>

#include "delta/backends/cpu/kernels/channel_sums.h"

namespace delta::cpu {

// How a tensor repeats to fill a larger one.
struct Pattern {
  // In floats; 0 if it is just as large.
  int64_t period = 0;
  bool differs_by_sample = false;
};

// Unset if it differs from pixel to pixel, but is smaller.
std::optional<Pattern> pattern_of(const Shape& small, const Shape& whole);

struct Run {
  int64_t offset;
  int64_t count;
};

class Runs {
 public:
  // No run or task reaches across samples if any of the request's tensors differs by sample.
  Runs(const Shape& shape, const Request& request);

  int64_t channels() const { return channels_; }
  int64_t length() const { return length_; }
  int64_t tasks() const { return segments_ * partition_.tasks(); }

  // The tasks in bundles that are worth handing to a thread, however small a sample is.
  Partition bundles() const { return divide_by_size(tasks(), 2 * length_ * partition_.per_task); }

  // Calls `body(run)`.
  template <class Body>
  void in_task(int64_t task, const Body& body) const {
    const int64_t start = task / partition_.tasks() * segment_size_;
    const int64_t own = task % partition_.tasks();
    for (int64_t index = partition_.first(own); index < partition_.end(own); ++index) {
      body(Run{start + index * length_, std::min(length_, segment_size_ - index * length_)});
    }
  }

  // What each run of the task sees of a smaller tensor. `spare` has room for a run.
  const float* expand(const float* tensor, Pattern pattern, int64_t task, float* spare) const;

 private:
  int64_t channels_;
  int64_t segments_ = 1;
  int64_t segment_size_;
  int64_t length_;
  Partition partition_;
};

// One or two sums over the runs, for each channel or over all, and for each sample or over all.
class RunSums {
 public:
  RunSums(const Runs& runs, const Shape& result, Request& request);

  // Two arrays of a run's length, one after the other, to which the task adds its runs.
  float* begin_task(const KernelCall& call, int worker) const;
  void end_task(const KernelCall& call, int64_t task, int worker) const;

  // `second` may be null.
  void write(const KernelCall& call, float* first, float* second) const;
  const ChannelSums& of_batch() const { return samples_[0]; }

 private:
  Context& context_;
  int64_t channels_;
  int64_t length_;
  int64_t tasks_each_;
  bool over_channels_;
  Scratch<float> lanes_;
  // Just one, for sums over the batch.
  std::vector<ChannelSums> samples_;
};

// The shape that an operation goes through as a step of a Chain. Unset if it cannot be one.
std::optional<Shape> chained_shape(const Operation& op, const Types& inputs, const Types& outputs);
// For a Chain, or an operation that has such a shape.
Launch chain_kernel(const Operation& op, Request& request);

}  // namespace delta::cpu
