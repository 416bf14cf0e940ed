// Runs a Chain, and so every pointwise operation and most sums.
#include <algorithm>
#include <numeric>

#include "base/collect.h"
#include "delta/backends/cpu/kernels/fused_ops.h"
#include "delta/backends/cpu/kernels/runs.h"

namespace delta::cpu {
namespace {

using namespace ops;

// One step's arrays for one run.
struct Operands {
  const ArrayRoutines& simd;
  const float* const* slots;
  const int64_t* numbers;
  float* out;
  // Where a summing step adds its second sum.
  float* second;
  int64_t count;
  Upcoming upcoming;

  const float* operator[](size_t operand) const { return slots[numbers[operand]]; }
};

using Routine = std::function<void(const Operands&)>;

Routine routine_for(const Operation& op) {
  if (const auto* binary = op.as<Binary>()) {
    return [kind = binary->kind](const Operands& in) { in.simd.binary(kind, in[0], in[1], in.out, in.count); };
  }
  if (const auto* unary = op.as<Unary>()) {
    return [function = unary->function, parameter = static_cast<float>(unary->parameter)](const Operands& in) {
      in.simd.unary(function, parameter, in[0], in.out, in.count, in.upcoming);
    };
  }
  if (const auto* slope = op.as<UnaryGradient>()) {
    return [function = slope->function, parameter = static_cast<float>(slope->parameter)](const Operands& in) {
      in.simd.unary_gradient(function, parameter, in[0], in[1], in.out, in.count, in.upcoming);
    };
  }
  if (op.is<Affine>() || op.is<AffineRelu>()) {
    return [relu = op.is<AffineRelu>()](const Operands& in) {
      in.simd.normalize(in[0], {in[1], in[2], relu}, in.out, in.count);
    };
  }
  if (const auto* gradient = op.as<NormGradient>()) {
    return [relu = gradient->relu](const Operands& in) {
      in.simd.norm_gradient(in[0], in[1], {in[2], in[3], relu}, in[4], in[5], in.out, in.count, in.upcoming);
    };
  }
  if (op.is<AffineSums>() || op.is<GatedSums>()) {
    return [gated = op.is<GatedSums>()](const Operands& in) {
      const Normalization gate = gated ? Normalization{in[2], in[3], true} : Normalization{};
      in.simd.add_gated(in[0], in[1], gate, in.out, in.second, in.count, in.upcoming);
    };
  }
  if (op.is<Sum>()) {
    return [](const Operands& in) { in.simd.binary(Binary::Kind::add, in.out, in[0], in.out, in.count); };
  }
  DELTA_ASSERT(op.is<Broadcast>());
  return [](const Operands& in) {
    if (in[0] != in.out) std::copy_n(in[0], in.count, in.out);
  };
}

Shape shape_of(const Chain& chain, const Types& inputs) {
  const Chain::Step& step = chain.steps[0];
  return chain.slot_types(inputs)[is_summing(step.op) ? step.operands[0] : chain.input_count][0].shape;
}

class ChainRunner {
 public:
  ChainRunner(const Chain& chain, Request& request)
      : context_(request.device), runs_(shape_of(chain, request.inputs), request) {
    const Shape shape = shape_of(chain, request.inputs);
    for (const TensorType& type : request.inputs) {
      const Pattern pattern = pattern_of(type.shape, shape).value();
      const bool is_expanded = pattern.period > 0 && pattern.period < runs_.length();
      inputs_.push_back({pattern, is_expanded ? per_worker(request, runs_.length()) : Scratch<float>{}});
    }

    const std::vector<Types> types = chain.slot_types(request.inputs);
    int64_t outputs = 0;
    for (int64_t index = 0; index < std::ssize(chain.steps); ++index) {
      const auto& [op, operands] = chain.steps[index];
      const Types& results = types[chain.input_count + index];
      Step step{routine_for(op), operands};
      if (std::ranges::count(chain.results, index) > 0) {
        step.output = std::exchange(outputs, outputs + std::ssize(results));
        step.has_second = results.size() > 1;
        if (is_summing(op)) step.sums.emplace(runs_, results[0].shape, request);
      } else {
        const Step* donor = dying_operand(chain, index);
        step.spare = donor != nullptr ? donor->spare : per_worker(request, runs_.length());
      }
      steps_.push_back(std::move(step));
    }
  }

  void run(const KernelCall& call) const {
    context_.for_each(runs_.bundles(), [&](int64_t task, int worker) { run_task(call, task, worker); });
    for (const Step& step : steps_) {
      if (!step.sums) continue;
      step.sums->write(call, call.out(*step.output), step.has_second ? call.out(*step.output + 1) : nullptr);
    }
  }

 private:
  struct Input {
    Pattern pattern;
    Scratch<float> spare;
  };

  struct Step {
    Routine routine;
    std::vector<int64_t> operands;
    // Without an output, its values go to `spare`.
    std::optional<size_t> output;
    bool has_second = false;
    Scratch<float> spare;
    std::optional<RunSums> sums;
  };

  // A step whose spare array this one is the last to read, and so can work in.
  const Step* dying_operand(const Chain& chain, int64_t index) const {
    for (const int64_t slot : chain.steps[index].operands) {
      if (slot < chain.input_count || chain.last_reader(slot) != index) continue;
      if (const Step& source = steps_[slot - chain.input_count]; !source.output) return &source;
    }
    return nullptr;
  }

  // The first two that are gone through from end to end.
  Upcoming streamed_tensors(const KernelCall& call) const {
    Upcoming streams{};
    const auto add = [&](const float* tensor) {
      if (streams[0] == nullptr) streams[0] = tensor;
      if (streams[1] == nullptr || streams[1] == streams[0]) streams[1] = tensor;
    };
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i].pattern.period == 0) add(call.in(i));
    }
    for (const Step& step : steps_) {
      if (step.output && !step.sums) add(call.out(*step.output));
    }
    // A chain may sum what it makes from patterns alone.
    if (streams[0] == nullptr) add(call.in(0));
    return streams;
  }

  void run_task(const KernelCall& call, int64_t task, int worker) const {
    std::array<const float*, Chain::kMostSlots> slots;
    std::array<float*, Chain::kMostSlots> targets;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const auto& [pattern, spare] = inputs_[i];
      if (pattern.period > 0) slots[i] = runs_.expand(call.in(i), pattern, task, spare(call, worker));
    }
    for (size_t i = 0; i < steps_.size(); ++i) {
      targets[i] = steps_[i].sums ? steps_[i].sums->begin_task(call, worker) : steps_[i].spare(call, worker);
    }
    const Upcoming streams = streamed_tensors(call);
    runs_.in_task(task, [&](Run run) {
      const Upcoming next{streams[0] + run.offset + run.count, streams[1] + run.offset + run.count};
      for (size_t i = 0; i < inputs_.size(); ++i) {
        if (inputs_[i].pattern.period == 0) slots[i] = call.in(i) + run.offset;
      }
      for (size_t i = 0; i < steps_.size(); ++i) {
        const Step& step = steps_[i];
        float* out = step.output && !step.sums ? call.out(*step.output) + run.offset : targets[i];
        step.routine({context_.arrays, slots.data(), step.operands.data(), out,
                      step.sums ? out + runs_.length() : nullptr, run.count, next});
        slots[inputs_.size() + i] = out;
      }
    });
    for (const Step& step : steps_) {
      if (step.sums) step.sums->end_task(call, task, worker);
    }
  }

  Context& context_;
  Runs runs_;
  std::vector<Input> inputs_;
  std::vector<Step> steps_;
};

}  // namespace

std::optional<Shape> chained_shape(const Operation& op, const Types& inputs, const Types& outputs) {
  if (op.is<ops::Sum>() && pattern_of(outputs[0].shape, inputs[0].shape).value_or(Pattern{}).period == 0) {
    return std::nullopt;
  }
  if (is_summing(op)) return inputs[0].shape;
  const bool is_pointwise = op.is<ops::Binary>() || op.is<ops::Broadcast>() || op.is<ops::Unary>() ||
                            op.is<ops::UnaryGradient>() || op.is<ops::Affine>() || op.is<AffineRelu>() ||
                            op.is<NormGradient>();
  const auto fits = [&](const TensorType& input) { return pattern_of(input.shape, outputs[0].shape).has_value(); };
  return is_pointwise && std::ranges::all_of(inputs, fits) ? std::optional(outputs[0].shape) : std::nullopt;
}

Launch chain_kernel(const Operation& op, Request& request) {
  if (op.is<Chain>()) return planned<ChainRunner>(*op.as<Chain>(), request);
  std::vector<int64_t> operands(request.inputs.size());
  std::iota(operands.begin(), operands.end(), 0);
  return planned<ChainRunner>(Chain{std::ssize(operands), {{op, operands}}, {0}}, request);
}

std::vector<Types> Chain::slot_types(const Types& inputs) const {
  std::vector<Types> slots = collect(inputs, [](const TensorType& input) { return Types{input}; });
  for (const Step& step : steps) {
    slots.push_back(step.op.output_types(collect(step.operands, [&](int64_t slot) { return slots[slot][0]; })));
  }
  return slots;
}

int64_t Chain::last_reader(int64_t slot) const {
  int64_t step = std::ssize(steps) - 1;
  while (step >= 0 && std::ranges::count(steps[step].operands, slot) == 0) --step;
  return step;
}

Attributes Chain::attributes() const {
  Attributes all;
  for (const Step& step : steps) {
    std::string text = step.op.describe();
    std::ranges::replace(text, ' ', ',');
    all += {{"step", text}, {"of", step.operands}};
  }
  return {all, {"results", results}};
}

Types Chain::output_types(const Types& inputs) const {
  const std::vector<Types> slots = slot_types(inputs);
  Types outputs;
  for (const int64_t step : results) {
    outputs.insert(outputs.end(), slots[input_count + step].begin(), slots[input_count + step].end());
  }
  return outputs;
}

bool Chain::may_overwrite(size_t input) const {
  return !is_summing(steps[results[0]].op) && last_reader(static_cast<int64_t>(input)) <= results[0];
}

}  // namespace delta::cpu
