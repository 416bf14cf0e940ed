// Kernels that follow a map along each axis: remapping and depthwise convolution.
#include "delta/backends/cpu/context.h"
#include "delta/graph/ops/depthwise.h"
#include "delta/graph/ops/remapping.h"

namespace delta::cpu {
namespace {

using namespace ops;

// Rows first, taking a whole line for one pixel, and then columns.
Kernel remap_kernel(const Remap& op, const Request& request) {
  const Shape from = request.inputs[0].shape;
  const Shape to = request.outputs[0].shape;
  Workspace workspace;
  const Scratch between = workspace.reserve(line_size(from), request.context.pool.size());
  return {[=, rows = op.map(Axis::rows), columns = op.map(Axis::columns),
           &context = request.context](const KernelCall& call) {
            context.for_each(divide_by_size(line_count(to), line_size(to)), [&](int64_t line, int worker) {
              const std::vector<AxisTap>& taps = rows[line % to.extent().rows];
              const float* image = call.in(0) + line / to.extent().rows * from.extent().rows * line_size(from);
              const bool is_one_line = taps.size() == 1 && taps[0].weight == 1;
              if (!is_one_line)
                context.arrays.combine_pixels({&taps, 1}, image, line_size(from), between(call, worker));
              context.arrays.combine_pixels(
                  columns, is_one_line ? image + taps[0].source * line_size(from) : between(call, worker),
                  to.channels(), call.out() + line * line_size(to));
            });
          },
          workspace.bytes()};
}

class DepthwisePlan {
 public:
  DepthwisePlan(const Sliding& window, bool transposed, const Shape& read, const Shape& lines)
      : read_(read), filter_line_size_(window.size.columns * read.channels()) {
    for (const Axis axis : kAxes) {
      const int64_t sources = read.extent()[axis];
      const int64_t positions = lines.extent()[axis];
      (axis == Axis::rows ? rows_ : columns_) =
          transposed ? transpose(sliding_map(window, axis, positions, sources), positions)
                     : sliding_map(window, axis, sources, positions);
    }
  }

  DepthwiseRow row(const float* images, int64_t line) const {
    const float* image = images + line / std::ssize(rows_) * read_.extent().rows * line_size(read_);
    return {image, rows_[line % rows_.size()], columns_, read_.channels(), line_size(read_), filter_line_size_};
  }

 private:
  Shape read_;
  int64_t filter_line_size_;
  AxisMap rows_;
  AxisMap columns_;
};

Kernel depthwise_kernel(const Depthwise& op, const Request& request) {
  const Shape to = request.outputs[0].shape;
  const Division lines = divide_by_size(line_count(to), line_size(to) * op.window.size.rows);
  return {[=, plan = DepthwisePlan(op.window, op.transposed, request.inputs[0].shape, to),
           &context = request.context](const KernelCall& call) {
    context.for_each(lines, [&](int64_t line, int) {
      context.arrays.depthwise(plan.row(call.in(0), line), call.in(1), call.out() + line * line_size(to));
    });
  }};
}

Kernel depthwise_filter_kernel(const DepthwiseFilterGradient& op, const Request& request) {
  const Shape incoming = request.inputs[1].shape;
  const int64_t size = request.outputs[0].shape.elements();
  // Some thousands of pixels add up well in single precision.
  const Division lines{line_count(incoming),
                       std::min(ceil_div(4096, incoming.extent().columns), ceil_div(line_count(incoming), 8))};
  Workspace workspace;
  const Scratch sums = workspace.reserve(size, lines.tasks());
  return {[=, plan = DepthwisePlan(op.window, false, request.inputs[0].shape, incoming),
           &context = request.context](const KernelCall& call) {
            context.parallel(lines.tasks(), [&](int64_t task, int) {
              std::fill_n(sums(call, task), size, 0.0F);
              for (int64_t line = lines.first(task); line < lines.end(task); ++line) {
                context.arrays.depthwise_filter_gradient(plan.row(call.in(0), line),
                                                         call.in(1) + line * line_size(incoming), sums(call, task));
              }
            });
            std::copy_n(sums(call), size, call.out());
            for (int64_t task = 1; task < lines.tasks(); ++task) {
              context.arrays.binary(Binary::Kind::add, call.out(), sums(call, task), call.out(), size);
            }
          },
          workspace.bytes()};
}

}  // namespace

void add_tap_kernels(KernelTable& table) { table.add(remap_kernel, depthwise_kernel, depthwise_filter_kernel); }

}  // namespace delta::cpu
