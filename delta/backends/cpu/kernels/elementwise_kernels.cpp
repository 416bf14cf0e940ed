// Kernels that see a tensor as a flat array: copies, batch statistics, dropout, noise and updates.
#include <cmath>
#include <cstring>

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
  const Division sample = divide_by_size(shape.elements() / shape.batch(), 1);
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

}  // namespace

void add_elementwise_kernels(Kernels& table) {
  table.add(run_constant, run_reshape, moments_kernel, &run_random<Dropout>, &run_random<Noise>, run_assign, run_sgd,
            run_adam);
}

}  // namespace delta::cpu
