// What the kernels are planned with.
#pragma once

#include "delta/backends/cuda/operations.h"
#include "delta/backends/cuda/stream.h"
#include "delta/vm/kernel_table.h"

namespace delta::cuda {

using Request = KernelRequest<Stream>;
using Kernels = KernelTable<Stream>;
void add_chain_kernels(Kernels& table);
void add_window_kernels(Kernels& table);
void add_pixel_kernels(Kernels& table);

// Convolutions are planned by the libraries. The planner keeps the reference, and must outlive its kernels.
using ConvPlanner = std::function<Kernel(const LibraryConv&, DType)>;
ConvPlanner make_conv_planner(Stream& stream);

inline Index narrow(int64_t count) { return static_cast<Index>(count); }
inline Floats floats(const TensorView& view) { return {view.data, view.type.dtype}; }
inline Floats input(const KernelCall& call, size_t index = 0) { return floats(call.inputs[index]); }
inline Floats output(const KernelCall& call, size_t index = 0) { return floats(call.outputs[index]); }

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
  RowSums(Request& request, int64_t rows, int64_t length);
  // As many rows as keep a large GPU busy, for sums of so many terms.
  static RowSums for_terms(Request& request, int64_t terms, int64_t length);

  int64_t rows() const { return rows_; }
  Floats partials(const KernelCall& call) const { return {levels_[0](call)}; }
  // Room for one row each, which the tree leaves alone.
  Floats spare_row(const KernelCall& call, int which) const { return {spare_rows_(call, which)}; }
  void add_up(Stream& stream, const KernelCall& call, Floats total) const;

 private:
  int64_t rows_;
  int64_t length_;
  // The tree's levels take turns in these.
  std::array<Scratch<float>, 2> levels_;
  Scratch<float> spare_rows_;
};

}  // namespace delta::cuda
