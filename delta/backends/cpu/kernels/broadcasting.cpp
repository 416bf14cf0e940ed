// Arithmetic, repetition and sums. Shapes that no chain can take differ along other axes, and are done line by line.
#include <numeric>

#include "delta/backends/cpu/kernels/runs.h"
#include "delta/graph/ops/reduction.h"

namespace delta::cpu {
namespace {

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
  const Division lines = divide_by_size(line_count(whole), size);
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

template <class Op, auto kByLines>
Launch by_runs_or_lines(const Op& op, Request& request) {
  return chained_shape(op, request.inputs, request.outputs) ? single_step_kernel(op, request) : kByLines(op, request);
}

}  // namespace

void add_broadcasting_kernels(Kernels& table) {
  table.add(&by_runs_or_lines<ops::Binary, binary_by_lines>, &by_runs_or_lines<ops::Broadcast, broadcast_by_lines>,
            &by_runs_or_lines<ops::Sum, sum_by_lines>);
}

}  // namespace delta::cpu
