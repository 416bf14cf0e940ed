// Kernels that see a tensor as a flat array: arithmetic, activations, batch norm, sums, dropout and updates.
#include <cmath>
#include <cstring>
#include <numeric>

#include "delta/backends/cpu/broadcasting.h"
#include "delta/backends/cpu/channel_sums.h"
#include "delta/backends/cpu/fused_ops.h"
#include "delta/graph/ops/all.h"

namespace delta::cpu {
namespace {

using namespace ops;

constexpr size_t kMostOperands = 6;

// A stretch of whole pixels, with each operand at its start.
struct Run {
  std::array<float*, kMostOperands> in;
  int64_t offset;
  int64_t count;

  Normalization normalization(size_t scale, bool relu) const { return {in[scale], in[scale + 1], relu}; }
};

// Cuts a tensor into runs. An operand with one value per channel, or just one, is written out once to a run's length,
// so the routines need not know about channels, and any number of them is as fast as any other.
class Runs {
 public:
  Runs(const Shape& shape, const Types& operands, Workspace& workspace) : elements_(shape.elements()) {
    // Long enough to hide a call, and short enough that several operands stay in the first cache.
    constexpr int64_t kLeast = 512;
    constexpr int64_t kMost = 4096;
    const int64_t aligned = std::lcm(shape.channels(), kBlock);
    length_ = std::min(elements_, round_up(kLeast, aligned <= kMost ? aligned : shape.channels()));
    DELTA_ASSERT(operands.size() <= kMostOperands);
    for (const TensorType& operand : operands) {
      const int64_t period = operand.shape.elements() == elements_ ? 0 : operand.shape.elements();
      patterns_.push_back({period, workspace.reserve(period == 0 ? 0 : length_)});
    }
  }

  int64_t count() const { return ceil_div(elements_, length_); }
  int64_t length() const { return length_; }

  // An operand beyond the call's inputs repeats the start of the first.
  void expand(const KernelCall& call) const {
    for (size_t i = 0; i < patterns_.size(); ++i) {
      const auto& [period, values] = patterns_[i];
      const float* from = call.in(i < call.inputs.size() ? i : 0);
      for (int64_t at = 0; period > 0 && at < length_; at += period) std::copy_n(from, period, values(call) + at);
    }
  }

  Run at(const KernelCall& call, int64_t index) const {
    Run run{{}, index * length_, std::min(length_, elements_ - index * length_)};
    for (size_t i = 0; i < patterns_.size(); ++i) {
      const float* whole = call.in(i < call.inputs.size() ? i : 0);
      run.in[i] = patterns_[i].period > 0 ? patterns_[i].values(call) : const_cast<float*>(whole) + run.offset;
    }
    return run;
  }

 private:
  struct Pattern {
    int64_t period;
    Scratch<float> values;
  };

  int64_t elements_;
  int64_t length_;
  std::vector<Pattern> patterns_;
};

// `body(routines, run, out)` fills one run of the output.
template <class Body>
Kernel map_runs(const Request& request, Body body) {
  Workspace workspace;
  const Runs runs(request.outputs[0].shape, request.inputs, workspace);
  return {[=, &context = request.context](const KernelCall& call) {
            runs.expand(call);
            context.for_each(divide_by_size(runs.count(), runs.length()), [&](int64_t index, int) {
              const Run run = runs.at(call, index);
              body(context.arrays, run, call.out() + run.offset);
            });
          },
          workspace.bytes()};
}

// `body(routines, run, first, second)` adds one run to two arrays; `finish(call, sums)` writes the outputs.
template <class Body, class Finish>
Kernel sum_runs(const Request& request, const Types& operands, Body body, Finish finish) {
  const Shape& shape = operands[0].shape;
  Workspace workspace;
  const Runs runs(shape, operands, workspace);
  // Up to 256 terms add up well in single precision, and make folding them into doubles cheap beside it.
  const Division division{runs.count(), std::clamp<int64_t>(runs.count() / 32, 32, 256)};
  const Scratch lanes = workspace.reserve(2 * runs.length(), request.context.pool.size());
  const ChannelSums sums(workspace, shape.channels(), division.tasks());
  return {[=, &context = request.context, channels = shape.channels()](const KernelCall& call) {
            runs.expand(call);
            context.parallel(division.tasks(), [&](int64_t task, int worker) {
              float* first = lanes(call, worker);
              float* second = first + runs.length();
              std::fill_n(first, 2 * runs.length(), 0.0F);
              for (int64_t index = division.first(task); index < division.end(task); ++index) {
                body(context.arrays, runs.at(call, index), first, second);
              }
              ChannelSums::Pair* own = sums.begin_task(call, task);
              for (int64_t pixel = 0; pixel < runs.length(); pixel += channels) {
                for (int64_t channel = 0; channel < channels; ++channel) {
                  own[channel].first += first[pixel + channel];
                  own[channel].second += second[pixel + channel];
                }
              }
            });
            finish(call, sums);
          },
          workspace.bytes()};
}

// `body(first, count)` does that stretch of the elements.
template <class Body>
void split_elements(Context& context, int64_t elements, const Body& body) {
  const Division division = divide_by_size(elements, 1);
  context.parallel(division.tasks(),
                   [&](int64_t task, int) { body(division.first(task), division.end(task) - division.first(task)); });
}

using Routines = const ArrayRoutines&;

// Whether it is one value, or one for each channel of the other.
bool is_pattern_of(const Shape& small, const Shape& large) {
  return small.elements() == 1 || (small.pixels() == 1 && small.channels() == large.channels());
}

bool suits_runs(const Request& request) {
  const Shape& whole = request.outputs[0].shape;
  return std::ranges::all_of(request.inputs, [&](const TensorType& operand) {
    return operand.shape.elements() == whole.elements() || is_pattern_of(operand.shape, whole);
  });
}

Kernel reshape_kernel(const Reshape&, const Request&) {
  return {[](const KernelCall& call) {
    if (call.out() != call.in(0)) std::memcpy(call.out(), call.in(0), call.inputs[0].type.bytes());
  }};
}

Kernel constant_kernel(const Constant& op, const Request&) {
  return {[op](const KernelCall& call) { call.outputs[0].assign(op.values); }};
}

Kernel binary_kernel(const Binary& op, const Request& request) {
  if (!suits_runs(request)) return binary_by_lines(op, request);
  return map_runs(request, [op](Routines simd, const Run& run, float* out) {
    simd.binary(op.kind, run.in[0], run.in[1], out, run.count);
  });
}

Kernel broadcast_kernel(const Broadcast&, const Request& request) {
  if (!suits_runs(request)) return broadcast_by_lines(request);
  return map_runs(request, [](Routines, const Run& run, float* out) { std::copy_n(run.in[0], run.count, out); });
}

Kernel unary_kernel(const Unary& op, const Request& request) {
  return map_runs(request, [op](Routines simd, const Run& run, float* out) {
    simd.unary(op.function, static_cast<float>(op.parameter), run.in[0], out, run.count);
  });
}

Kernel unary_gradient_kernel(const UnaryGradient& op, const Request& request) {
  return map_runs(request, [op](Routines simd, const Run& run, float* out) {
    simd.unary_gradient(op.function, static_cast<float>(op.parameter), run.in[0], run.in[1], out, run.count);
  });
}

template <class Op>
Kernel affine_kernel(const Op&, const Request& request) {
  return map_runs(request, [](Routines simd, const Run& run, float* out) {
    simd.normalize(run.in[0], run.normalization(1, std::is_same_v<Op, AffineRelu>), out, run.count);
  });
}

Kernel norm_gradient_kernel(const NormGradient& op, const Request& request) {
  return map_runs(request, [op](Routines simd, const Run& run, float* out) {
    simd.norm_gradient(run.in[0], run.in[1], run.normalization(2, op.relu), run.in[4], run.in[5], out, run.count);
  });
}

template <class Op>
Kernel affine_sums_kernel(const Op&, const Request& request) {
  return sum_runs(
      request, request.inputs,
      [](Routines simd, const Run& run, float* products, float* sums) {
        const Normalization gate = run.normalization(2, std::is_same_v<Op, GatedSums>);
        simd.add_gated(run.in[0], run.in[1], gate, products, sums, run.count);
      },
      [](const KernelCall& call, const ChannelSums& sums) {
        const auto totals = sums.totals(call);
        for (size_t channel = 0; channel < totals.size(); ++channel) {
          call.out(0)[channel] = static_cast<float>(totals[channel].first);
          call.out(1)[channel] = static_cast<float>(totals[channel].second);
        }
      });
}

// Deviations from the first pixel keep the variance exact when the mean is large.
Kernel moments_kernel(const Moments&, const Request& request) {
  return sum_runs(
      request, {request.inputs[0], request.outputs[0]},
      [](Routines simd, const Run& run, float* sums, float* squares) {
        simd.add_deviations(run.in[0], run.in[1], sums, squares, run.count);
      },
      [](const KernelCall& call, const ChannelSums& sums) {
        sums.write_moments(call, call.inputs[0].shape().pixels(), call.in(0), call.out(0), call.out(1));
      });
}

Kernel sum_kernel(const Sum& op, const Request& request) {
  if (!is_pattern_of(op.shape, request.inputs[0].shape)) return sum_by_lines(request);
  return sum_runs(
      request, request.inputs,
      [](Routines simd, const Run& run, float* sums, float*) {
        simd.binary(Binary::Kind::add, sums, run.in[0], sums, run.count);
      },
      [to_scalar = op.shape.elements() == 1](const KernelCall& call, const ChannelSums& sums) {
        double all = 0;
        float* out = call.out();
        for (const ChannelSums::Pair& total : sums.totals(call)) {
          all += total.first;
          if (!to_scalar) *out++ = static_cast<float>(total.first);
        }
        if (to_scalar) *out = static_cast<float>(all);
      });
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

Kernel assign_kernel(const Assign&, const Request&) {
  return {[](const KernelCall& call) { std::memmove(call.in(0), call.in(1), call.inputs[0].type.bytes()); }};
}

Kernel sgd_kernel(const SgdUpdate& op, const Request& request) {
  return {[op, &context = request.context](const KernelCall& call) {
    split_elements(context, call.inputs[0].shape().elements(), [&](int64_t first, int64_t count) {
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
    split_elements(context, call.inputs[0].shape().elements(), [&](int64_t first, int64_t count) {
      context.arrays.adam(step, call.in(3) + first, call.in(1) + first, call.in(2) + first, call.in(0) + first, count);
    });
  }};
}

}  // namespace

void add_elementwise_kernels(KernelTable& table) {
  table.add(constant_kernel, binary_kernel, broadcast_kernel, sum_kernel, unary_kernel, unary_gradient_kernel);
  table.add(moments_kernel, &affine_kernel<Affine>, &affine_kernel<AffineRelu>, norm_gradient_kernel);
  table.add(&affine_sums_kernel<AffineSums>, &affine_sums_kernel<GatedSums>);
  table.add(reshape_kernel, &random_kernel<Dropout>, &random_kernel<Noise>, assign_kernel, sgd_kernel, adam_kernel);
}

}  // namespace delta::cpu
