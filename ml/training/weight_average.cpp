#include "ml/training/weight_average.h"

#include "base/rounding.h"

namespace delta::ml {

void add_to_average(Weights& average, const Weights& latest, int64_t step) {
  constexpr double kPower = 19;
  if (average.empty()) {
    average = latest;
    return;
  }
  const auto share =
      static_cast<float>((kPower + 1) / (kPower + static_cast<double>(ceil_div(step, kStepsBetweenAverages))));
  for (auto& [name, weight] : average) {
    const std::vector<float>& values = latest.at(name).values;
    for (size_t index = 0; index < values.size(); ++index)
      weight.values[index] += share * (values[index] - weight.values[index]);
  }
}

}  // namespace delta::ml
