// Kernels that see a tensor as a flat array: arithmetic, activations, batch norm, sums, copies, dropout and updates.
#include <cmath>
#include <cstring>

#include "delta/backends/cpu/kernels/broadcasting.h"
#include "delta/backends/cpu/kernels/chain.h"
#include "delta/backends/cpu/kernels/fused_ops.h"
#include "delta/backends/cpu/kernels/runs.h"
#include "delta/graph/ops/all.h"

namespace delta::cpu {
namespace {

using namespace ops;

// `body(first, count)` does that stretch of the elements, each of which is as much work as `weight` floats.
template <class Body>
void split_elements(Context& context, int64_t elements, int64_t weight, const Body& body) {
  const Division division = divide_by_size(elements, weight);
  context.parallel(division.tasks(),
                   [&](int64_t task, int) { body(division.first(task), division.end(task) - division.first(task)); });
}

void copy_elements(Context& context, const TensorView& from, float* to) {
  if (from.data == to) return;
  // Whole numbers are as large as floats.
  split_elements(context, from.shape().elements(), 1, [&](int64_t first, int64_t count) {
    std::memcpy(to + first, static_cast<const float*>(from.data) + first, count * sizeof(float));
  });
}

Kernel reshape_kernel(const Reshape&, const Request& request) {
  return {[&context = request.context](const KernelCall& call) { copy_elements(context, call.inputs[0], call.out()); }};
}

Kernel constant_kernel(const Constant& op, const Request&) {
  return {[op](const KernelCall& call) { call.outputs[0].assign(op.values); }};
}

bool suits_runs(const Operation& op, const Request& request) {
  return chained_shape(op, request.inputs, request.outputs).has_value();
}

template <class Op>
Kernel step_kernel(const Op& op, const Request& request) {
  return single_step_kernel(op, request);
}

Kernel binary_kernel(const Binary& op, const Request& request) {
  return suits_runs(op, request) ? single_step_kernel(op, request) : binary_by_lines(op, request);
}

Kernel broadcast_kernel(const Broadcast& op, const Request& request) {
  return suits_runs(op, request) ? single_step_kernel(op, request) : broadcast_by_lines(request);
}

Kernel sum_kernel(const Sum& op, const Request& request) {
  return suits_runs(op, request) ? single_step_kernel(op, request) : sum_by_lines(request);
}

// Deviations from the first pixel keep the variance exact when the mean is large.
Kernel moments_kernel(const Moments&, const Request& request) {
  const Shape shape = request.inputs[0].shape;
  const Runs runs(shape, request);
  Workspace workspace;
  const Scratch spare = workspace.reserve(runs.length(), request.context.pool.size());
  const RunSums sums(runs, request.outputs[0].shape, request.context, workspace);
  return {[=, &context = request.context](const KernelCall& call) {
            context.parallel(runs.tasks(), [&](int64_t task, int worker) {
              const float* pivot = runs.expand(call.in(0), {shape.channels()}, task, spare(call, worker));
              float* lanes = sums.begin_task(call, worker);
              runs.in_task(task, [&](Run run) {
                context.arrays.add_deviations(call.in(0) + run.offset, pivot, lanes, lanes + runs.length(), run.count);
              });
              sums.end_task(call, task, worker);
            });
            sums.of_batch().write_moments(call, shape.pixels(), call.in(0), call.out(0), call.out(1));
          },
          workspace.bytes()};
}

template <class Op>
Kernel random_kernel(const Op& op, const Request& request) {
  const Shape shape = request.outputs[0].shape;
  const Division sample = divide_by_size(shape.elements() / shape.batch(), 1);
  return {[=, &context = request.context](const KernelCall& call) {
    context.parallel(shape.batch() * sample.tasks(), [&](int64_t task, int) {
      const int64_t first = sample.first(task % sample.tasks());
      const int64_t count = sample.end(task % sample.tasks()) - first;
      const int64_t offset = task / sample.tasks() * sample.items + first;
      const DropoutMask mask = op.mask(call.inputs.back().as<int32_t>().data(), task / sample.tasks());
      if constexpr (std::is_same_v<Op, Noise>) {
        context.arrays.noise(mask, static_cast<uint32_t>(first), call.out() + offset, count);
      } else {
        context.arrays.dropout(mask, static_cast<float>(1 / (1 - op.rate)), static_cast<uint32_t>(first),
                               call.in(0) + offset, call.out() + offset, count);
      }
    });
  }};
}

Kernel assign_kernel(const Assign&, const Request& request) {
  return {[&context = request.context](const KernelCall& call) { copy_elements(context, call.inputs[1], call.in(0)); }};
}

Kernel sgd_kernel(const SgdUpdate& op, const Request& request) {
  return {[op, &context = request.context](const KernelCall& call) {
    split_elements(context, call.inputs[0].shape().elements(), 2, [&](int64_t first, int64_t count) {
      context.arrays.sgd(static_cast<float>(op.momentum), op.nesterov, *call.in(3), call.in(2) + first,
                         call.in(1) + first, call.in(0) + first, count);
    });
  }};
}

Kernel adam_kernel(const AdamUpdate& op, const Request& request) {
  return {[op, &context = request.context](const KernelCall& call) {
    const double rate = *call.in(4);
    const double number = *call.in(5);
    const double corrected = rate * std::sqrt(1 - std::pow(op.beta2, number)) / (1 - std::pow(op.beta1, number));
    const auto single = [](double value) { return static_cast<float>(value); };
    const AdamStep step{single(op.beta1),   single(op.beta2),  single(1 - op.beta1),          single(1 - op.beta2),
                        single(op.epsilon), single(corrected), single(rate * op.weight_decay)};
    split_elements(context, call.inputs[0].shape().elements(), 4, [&](int64_t first, int64_t count) {
      context.arrays.adam(step, call.in(3) + first, call.in(1) + first, call.in(2) + first, call.in(0) + first, count);
    });
  }};
}

}  // namespace

void add_elementwise_kernels(KernelTable& table) {
  table.add(constant_kernel, binary_kernel, broadcast_kernel, sum_kernel, moments_kernel, chain_kernel);
  table.add(&step_kernel<Unary>, &step_kernel<UnaryGradient>, &step_kernel<Affine>, &step_kernel<AffineRelu>);
  table.add(&step_kernel<NormGradient>, &step_kernel<AffineSums>, &step_kernel<GatedSums>);
  table.add(reshape_kernel, &random_kernel<Dropout>, &random_kernel<Noise>, assign_kernel, sgd_kernel, adam_kernel);
}

}  // namespace delta::cpu
