// The frame of a filter gradient, which is a sum over every pixel of the batch. A task adds up one share of the pixels
// for a group of input blocks and a group of output blocks; the shares are then added in their order.
#pragma once

#include "delta/backends/cpu/conv/images.h"

namespace delta::cpu {

class FilterSums {
 public:
  // What one task works on. Its sums are at [output block][tap][input block][16][16].
  struct Task {
    Blocks inputs;
    Blocks outputs;
    int64_t first_item;
    int64_t end_item;
    int worker;
    float* sums;
    int64_t tap_pitch;
    int64_t block_pitch;
  };

  // `taps` is the filter's, or the number of points.
  FilterSums(Request& request, const FusedFilterGradient& op, int64_t taps);

  const ImageReader& image() const { return image_; }
  const ImageReader& incoming() const { return incoming_; }
  // The most blocks of a task. divide() may lower them.
  int64_t input_group() const { return input_group_; }
  int64_t output_group() const { return output_group_; }

  // The pixels come as `items` of about `item_pixels` each.
  void divide(int64_t items, int64_t item_pixels, Request& request);

  // `body(task, item)` adds to the task's sums, or sets them for its first item.
  template <class Body>
  void run(const KernelCall& call, const Body& body) const {
    context_.parallel(shares_.tasks() * group_count(), [&](int64_t index, int worker) {
      const Task task = task_at(call, index, worker);
      for (int64_t item = task.first_item; item < task.end_item; ++item) body(task, item);
      unpack(task, shares_.tasks() == 1 ? call.out() : partials_(call, index / group_count()));
    });
    if (shares_.tasks() > 1) add_shares(call);
  }

 private:
  int64_t group_count() const;
  Task task_at(const KernelCall& call, int64_t index, int worker) const;
  void unpack(const Task& task, float* filter) const;
  void add_shares(const KernelCall& call) const;

  Context& context_;
  ImageReader image_;
  ImageReader incoming_;
  Shape filter_;
  Algorithm algorithm_;
  int64_t taps_;
  int64_t input_group_;
  int64_t output_group_;
  Partition shares_;
  Scratch<float> sums_;
  Scratch<float> partials_;
};

}  // namespace delta::cpu
