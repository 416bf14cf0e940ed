#include "delta/vm/watches.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace delta {

bool Watches::any() const {
  return nan || infinity || trace || !nodes.empty() || !layers.empty() || !registers.empty();
}

bool Watches::selects(const Instruction& instruction, const Node& node) const {
  const auto written = [&](Register at) {
    return std::find(instruction.writes.begin(), instruction.writes.end(), at) != instruction.writes.end();
  };
  const auto behind = [&](const std::string& layer) { return node.origin.has_layer(layer); };
  return trace == node.origin.phase || std::find(nodes.begin(), nodes.end(), instruction.node) != nodes.end() ||
         std::any_of(registers.begin(), registers.end(), written) || std::any_of(layers.begin(), layers.end(), behind);
}

std::optional<std::string> Watches::fault_in(const Tensor& tensor) const {
  if (!nan && !infinity) return std::nullopt;
  for (const double value : tensor.view().to_doubles()) {
    if (nan && std::isnan(value)) return "NaN";
    if (infinity && std::isinf(value)) return "infinity";
  }
  return std::nullopt;
}

std::string summarize(const Tensor& tensor) {
  const std::vector<double> values = tensor.view().to_doubles();
  const auto [least, most] = std::minmax_element(values.begin(), values.end());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  return fmt::format("{} min {:.5g} mean {:.5g} max {:.5g}", to_string(tensor.type()), *least, mean, *most);
}

}  // namespace delta
