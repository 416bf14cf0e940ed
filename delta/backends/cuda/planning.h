// What the kernels are planned with.
#pragma once

#include "delta/backends/cuda/stream.h"
#include "delta/vm/kernel_table.h"

namespace delta::cuda {

struct Request {
  Stream& stream;
  const Types& inputs;
  const Types& outputs;
};

using Planners = PlannerTable<Request>;
void add_chain_kernels(Planners& table);
void add_window_kernels(Planners& table);
void add_pixel_kernels(Planners& table);

inline Index narrow(int64_t count) { return static_cast<Index>(count); }
inline Floats floats(const TensorView& view) { return {view.data, view.type.dtype}; }

inline Box box_of(const Shape& shape) {
  const Shape all = shape.with_four_axes();
  return {narrow(all[0]), narrow(all[1]), narrow(all[2]), narrow(all[3])};
}

// Starts Work<kWide> if `multiple` allows, and else Work<1>, on so many elements.
template <template <int> class Work, class... Fields>
void launch_widest(Stream& stream, int64_t multiple, int64_t elements, const Fields&... fields) {
  if (multiple % kWide == 0) return stream.launch(Work<kWide>{fields...}, elements / kWide);
  stream.launch(Work<1>{fields...}, elements);
}

// Rows of partial sums in a kernel's workspace, and the tree that adds them up in a fixed order.
class RowSums {
 public:
  RowSums(int64_t rows, int64_t length) : rows_(rows), length_(length) {}
  // As many rows as keep a large GPU busy, for sums of so many terms.
  static RowSums for_terms(int64_t terms, int64_t length);

  int64_t rows() const { return rows_; }
  int64_t workspace_bytes() const { return offset_of(rows_) + offset_of(next_level(rows_)) + 2 * offset_of(1); }
  Floats partials(const KernelCall& call) const { return {call.workspace}; }
  // Room for one row each, which the tree leaves alone.
  Floats spare_row(const KernelCall& call, int which) const {
    return {call.workspace + workspace_bytes() - (which + 1) * offset_of(1)};
  }
  void add_up(Stream& stream, const KernelCall& call, Floats total) const;

 private:
  static int64_t next_level(int64_t rows);
  int64_t offset_of(int64_t rows) const;

  int64_t rows_;
  int64_t length_;
};

}  // namespace delta::cuda
