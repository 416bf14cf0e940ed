// Kernels that go element by element, but that no chain does: copies, batch statistics, random numbers and updates; and
// arithmetic, repetition and sums for shapes that differ along any axes, which go line by line.
#include <cmath>
#include <cstring>
#include <numeric>

#include "delta/backends/cpu/kernels/runs.h"
#include "delta/graph/ops/all.h"

namespace delta::cpu {
namespace {

using namespace ops;

void copy_elements(const Context& context, const TensorView& from, float* to) {
  if (from.data == to) return;
  // Whole numbers are as large as floats.
  context.for_ranges(divide_by_size(from.shape().elements(), 1), [&](int64_t first, int64_t count) {
    std::memcpy(to + first, static_cast<const float*>(from.data) + first, count * sizeof(float));
  });
}

void run_reshape(const Reshape&, Context& context, const KernelCall& call) {
  copy_elements(context, call.inputs[0], call.out());
}

void run_constant(const Constant& op, Context&, const KernelCall& call) { call.outputs[0].assign(op.values); }

// Deviations from the first pixel keep the variance exact when the mean is large.
Launch moments_kernel(const Moments&, Request& request) {
  const Shape shape = request.inputs[0].shape;
  const Runs runs(shape, request);
  const Scratch spare = per_worker(request, runs.length());
  const RunSums sums(runs, request.outputs[0].shape, request);
  return [=, &context = request.device](const KernelCall& call) {
    context.parallel(runs.tasks(), [&](int64_t task, int worker) {
      const float* pivot = runs.expand(call.in(0), {shape.channels()}, task, spare(call, worker));
      float* lanes = sums.begin_task(call, worker);
      runs.in_task(task, [&](Run run) {
        context.arrays.add_deviations(call.in(0) + run.offset, pivot, lanes, lanes + runs.length(), run.count);
      });
      sums.end_task(call, task, worker);
    });
    sums.of_batch().write_moments(call, shape.pixels(), call.in(0), call.outputs);
  };
}

template <class Op>
void run_random(const Op& op, Context& context, const KernelCall& call) {
  const Shape shape = call.outputs[0].shape();
  const Partition sample = divide_by_size(shape.elements() / shape.batch(), 1);
  context.parallel(shape.batch() * sample.tasks(), [&](int64_t task, int) {
    const auto first = static_cast<uint32_t>(sample.first(task % sample.tasks()));
    const int64_t count = sample.count(task % sample.tasks());
    const int64_t offset = task / sample.tasks() * sample.items + sample.first(task % sample.tasks());
    const DropoutMask mask = op.mask(call.integers(call.inputs.size() - 1), task / sample.tasks());
    if constexpr (std::is_same_v<Op, Noise>) {
      context.arrays.noise(mask, first, call.out() + offset, count);
    } else {
      context.arrays.dropout(mask, op.gain(), first, call.in(0) + offset, call.out() + offset, count);
    }
  });
}

bool is_shut(const float* gate) { return gate != nullptr && *gate == 0; }

void run_assign(const Assign& op, Context& context, const KernelCall& call) {
  if (!is_shut(call.gate(op.gated))) copy_elements(context, call.inputs[1], call.in(0));
}

void run_sgd(const SgdUpdate& op, Context& context, const KernelCall& call) {
  if (is_shut(call.gate(op.gated))) return;
  context.for_ranges(divide_by_size(call.inputs[0].shape().elements(), 2), [&](int64_t first, int64_t count) {
    context.arrays.sgd(static_cast<float>(op.momentum), op.nesterov, *call.in(3), call.in(2) + first,
                       call.in(1) + first, call.in(0) + first, count);
  });
}

void run_adam(const AdamUpdate& op, Context& context, const KernelCall& call) {
  if (is_shut(call.gate(op.gated))) return;
  const double rate = *call.in(4);
  const double number = *call.in(5);
  const double corrected = rate * std::sqrt(1 - std::pow(op.beta2, number)) / (1 - std::pow(op.beta1, number));
  const auto single = [](double value) { return static_cast<float>(value); };
  const AdamStep step{single(op.beta1),   single(op.beta2),  single(1 - op.beta1),          single(1 - op.beta2),
                      single(op.epsilon), single(corrected), single(rate * op.weight_decay)};
  context.for_ranges(divide_by_size(call.inputs[0].shape().elements(), 4), [&](int64_t first, int64_t count) {
    context.arrays.adam(step, call.in(3) + first, call.in(1) + first, call.in(2) + first, call.in(0) + first, count);
  });
}

// A tensor that stands for a larger one. Both shapes have four axes.
struct Repeated {
  Shape small;
  Shape large;

  int64_t own_line(int64_t line) const { return line / large[1] % small[0] * small[1] + line % large[1] % small[1]; }

  void write_line(const float* tensor, int64_t line, float* to) const {
    const float* from = tensor + own_line(line) * line_size(small);
    for (int64_t column = 0; column < large[2]; ++column, to += large[3]) {
      const float* pixel = from + column % small[2] * small[3];
      small[3] == large[3] ? std::copy_n(pixel, large[3], to) : std::fill_n(to, large[3], *pixel);
    }
  }

  // `held` is the line that `spare` holds already.
  const float* line(const float* tensor, int64_t index, float* spare, int64_t& held) const {
    if (line_size(small) == line_size(large)) return tensor + own_line(index) * line_size(small);
    if (held != own_line(index)) write_line(tensor, index, spare);
    held = own_line(index);
    return spare;
  }
};

Launch binary_by_lines(const ops::Binary& op, Request& request) {
  const Shape whole = request.outputs[0].shape.with_four_axes();
  const Repeated left{request.inputs[0].shape.with_four_axes(), whole};
  const Repeated right{request.inputs[1].shape.with_four_axes(), whole};
  const int64_t size = line_size(whole);
  const Partition lines = divide_by_size(line_count(whole), size);
  const Scratch spare = per_worker(request, 2 * size);
  return [=, &context = request.device](const KernelCall& call) {
    context.parallel(lines.tasks(), [&](int64_t task, int worker) {
      std::array<int64_t, 2> held{-1, -1};
      for (int64_t line = lines.first(task); line < lines.end(task); ++line) {
        context.arrays.binary(op.kind, left.line(call.in(0), line, spare(call, worker), held[0]),
                              right.line(call.in(1), line, spare(call, worker) + size, held[1]),
                              call.out() + line * size, size);
      }
    });
  };
}

Launch broadcast_by_lines(const ops::Broadcast&, Request& request) {
  const Repeated source{request.inputs[0].shape.with_four_axes(), request.outputs[0].shape.with_four_axes()};
  const int64_t size = line_size(source.large);
  return [=, &context = request.device](const KernelCall& call) {
    context.for_each(divide_by_size(line_count(source.large), size),
                     [&](int64_t line, int) { source.write_line(call.in(0), line, call.out() + line * size); });
  };
}

// Each line of the result adds up its lines of the input, and then folds their columns and channels.
Launch sum_by_lines(const ops::Sum&, Request& request) {
  const Shape large = request.inputs[0].shape.with_four_axes();
  const Shape small = request.outputs[0].shape.with_four_axes();
  const int64_t size = line_size(large);
  const int64_t terms = line_count(large) / line_count(small);
  const int64_t rows_summed = large[1] / small[1];
  const Scratch sums = per_worker(request, size);
  const Scratch folded = per_worker<double>(request, line_size(small));
  return [=, &context = request.device](const KernelCall& call) {
    context.for_each(divide_by_size(line_count(small), terms * size), [&](int64_t line, int worker) {
      const float* first = call.in(0) + (line / small[1] * large[1] + line % small[1]) * size;
      const float* total = first;
      for (int64_t term = 1; term < terms; ++term) {
        const float* next = first + (term / rows_summed * large[1] + term % rows_summed) * size;
        context.add(total, next, sums(call, worker), size);
        total = sums(call, worker);
      }
      double* result = folded(call, worker);
      std::fill_n(result, line_size(small), 0.0);
      for (int64_t column = 0; column < large[2]; ++column, total += large[3]) {
        double* pixel = result + column % small[2] * small[3];
        if (small[3] == 1) *pixel = std::accumulate(total, total + large[3], *pixel);
        for (int64_t channel = 0; small[3] > 1 && channel < small[3]; ++channel) pixel[channel] += total[channel];
      }
      std::copy_n(result, line_size(small), call.out() + line * line_size(small));
    });
  };
}

}  // namespace

void add_elementwise_kernels(Kernels& table) {
  table.add(run_constant, run_reshape, moments_kernel, &run_random<Dropout>, &run_random<Noise>, run_assign, run_sgd,
            run_adam);
  table.add(binary_by_lines, broadcast_by_lines, sum_by_lines);
}

}  // namespace delta::cpu
