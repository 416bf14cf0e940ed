#include "delta/backends/cpu/kernels/fused_ops.h"

#include <algorithm>

namespace delta::cpu {

std::vector<Types> Chain::slot_types(const Types& inputs) const {
  std::vector<Types> slots;
  for (const TensorType& input : inputs) slots.push_back({input});
  for (const Step& step : steps) {
    Types operands;
    for (const int64_t slot : step.operands) operands.push_back(slots[slot][0]);
    slots.push_back(step.op.output_types(operands));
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
