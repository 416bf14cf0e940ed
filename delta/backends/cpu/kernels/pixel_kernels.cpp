// Kernels that move whole pixels, row by row: pooling, up-sampling, concatenation and splitting.
#include "delta/backends/cpu/kernels/context.h"
#include "delta/backends/cpu/kernels/fused_ops.h"
#include "delta/graph/ops/channels.h"
#include "delta/graph/ops/resampling.h"

namespace delta::cpu {
namespace {

using namespace ops;

// `body(routines, call, line)` does one line of `shape`.
template <class Body>
Kernel map_lines(const Request& request, const Shape& shape, Body body) {
  const int64_t work = std::max(request.inputs[0].shape.elements(), request.outputs[0].shape.elements());
  const Division lines = divide_by_size(line_count(shape), work / line_count(shape));
  return {[=, &context = request.context](const KernelCall& call) {
    context.for_each(lines, [&](int64_t line, int) { body(context.arrays, call, line); });
  }};
}

// Between a joined image and its parts.
template <class Op>
Kernel channel_kernel(const Op&, const Request& request) {
  constexpr bool kJoins = std::is_same_v<Op, Concatenate>;
  const Shape whole = (kJoins ? request.outputs : request.inputs)[0].shape;
  return map_lines(request, whole, [whole](const ArrayRoutines& simd, const KernelCall& call, int64_t line) {
    float* joined = (kJoins ? call.out() : call.in(0)) + line * line_size(whole);
    for (const TensorView& view : kJoins ? call.inputs : call.outputs) {
      const int64_t channels = view.shape().channels();
      float* part = static_cast<float*>(view.data) + line * line_size(view.shape());
      if constexpr (kJoins) {
        simd.move_pixels(part, channels, joined, whole.channels(), channels, false, whole.extent().columns);
      } else {
        simd.move_pixels(joined, whole.channels(), part, channels, channels, false, whole.extent().columns);
      }
      joined += channels;
    }
  });
}

template <class Op>
Kernel up_sample_kernel(const Op& op, const Request& request) {
  constexpr bool kForward = std::is_same_v<Op, UpSample>;
  const Shape small = (kForward ? request.inputs : request.outputs)[0].shape;
  return map_lines(request, small, [=](const ArrayRoutines& simd, const KernelCall& call, int64_t line) {
    const auto [rows, columns] = op.factor;
    const int64_t channels = small.channels();
    float* coarse = (kForward ? call.in(0) : call.out()) + line * line_size(small);
    for (int64_t copy = 0; copy < op.factor.area(); ++copy) {
      float* fine = (kForward ? call.out() : call.in(0)) + (line * rows + copy / columns) * line_size(small) * columns +
                    copy % columns * channels;
      if constexpr (kForward) {
        simd.move_pixels(coarse, channels, fine, channels * columns, channels, false, small.extent().columns);
      } else {
        simd.move_pixels(fine, channels * columns, coarse, channels, channels, copy > 0, small.extent().columns);
      }
    }
  });
}

struct PoolPlan {
  FusedPool op;
  Shape image;
  Shape pooled;
  size_t image_input;

  // The image's row at which an output row's window starts, or would if it did not reach outside.
  int64_t window_start(int64_t row) const {
    return std::clamp<int64_t>(op.window.position(Axis::rows, row, 0), 0, image.extent().rows);
  }
  int64_t offset(int64_t sample, int64_t row) const { return (sample * image.extent().rows + row) * line_size(image); }

  PoolRow row(const KernelCall& call, int64_t sample, int64_t row) const {
    const int64_t end = std::min(op.window.position(Axis::rows, row, op.window.size.rows), image.extent().rows);
    return {call.in(image_input) + offset(sample, window_start(row)),
            end - window_start(row),
            image.extent().columns,
            image.channels(),
            pooled.extent().columns,
            op.window,
            normalization_of(op.prelude, call, image_input)};
  }
};

Kernel pool_kernel(const FusedPool& op, const Request& request) {
  const PoolPlan plan{op, request.inputs[0].shape, request.outputs[0].shape, 0};
  return map_lines(request, plan.pooled, [plan](const ArrayRoutines& simd, const KernelCall& call, int64_t line) {
    const int64_t rows = plan.pooled.extent().rows;
    simd.max_pool(plan.row(call, line / rows, line % rows), call.out() + line * line_size(plan.pooled));
  });
}

Kernel pool_gradient_kernel(const FusedPoolGradient& op, const Request& request) {
  const PoolPlan plan{op.pool, request.inputs[1].shape, request.inputs[0].shape, 1};
  const int64_t rows = plan.pooled.extent().rows;
  // A band adds only to its own rows of the image, so it also goes through the windows above that reach into them.
  const int64_t overlap = ceil_div(op.pool.window.size.rows, op.pool.window.stride.rows) - 1;
  Division bands = divide_by_size(rows, 4 * line_size(plan.pooled));
  bands.per_task = std::max(bands.per_task, 4 * overlap);
  return {[=, &context = request.context](const KernelCall& call) {
    const float* addend = op.accumulates ? call.in(call.inputs.size() - 1) : nullptr;
    context.parallel(plan.image.batch() * bands.tasks(), [&](int64_t task, int) {
      const int64_t sample = task / bands.tasks();
      const int64_t first = bands.first(task % bands.tasks());
      const int64_t end = bands.end(task % bands.tasks());
      const int64_t from = plan.offset(sample, plan.window_start(first));
      const int64_t to = plan.offset(sample, end == rows ? plan.image.extent().rows : plan.window_start(end));
      if (addend == nullptr) {
        std::fill(call.out() + from, call.out() + to, 0.0F);
      } else if (addend != call.out()) {
        std::copy(addend + from, addend + to, call.out() + from);
      }
      for (int64_t row = std::max<int64_t>(first - overlap, 0); row < end; ++row) {
        const int64_t start = plan.offset(sample, plan.window_start(row));
        context.arrays.max_pool_gradient(plan.row(call, sample, row),
                                         call.in(0) + (sample * rows + row) * line_size(plan.pooled),
                                         call.out() + start, from - start, to - start);
      }
    });
  }};
}

}  // namespace

void add_pixel_kernels(KernelTable& table) {
  table.add(&channel_kernel<Concatenate>, &channel_kernel<Split>);
  table.add(&up_sample_kernel<UpSample>, &up_sample_kernel<UpSampleGradient>);
  table.add(pool_kernel, pool_gradient_kernel);
}

}  // namespace delta::cpu
