#include "delta/graph/operation.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/collect.h"
#include "base/error.h"
#include "base/wording.h"

namespace delta {

void require(bool condition, std::string_view rule, const Types& inputs) {
  if (condition) return;
  const auto received = collect(inputs, [](const TensorType& type) { return to_string(type); });
  throw Error(fmt::format("needs {}, but gets {}", rule, received.empty() ? "nothing" : join(received)));
}

double largest_element_count(const Types& inputs, const Types& outputs) {
  if (inputs.empty()) return 0;
  int64_t count = 0;
  for (const Types* types : {&inputs, &outputs}) {
    for (const TensorType& type : *types) count = std::max(count, type.shape.elements());
  }
  return static_cast<double>(count);
}

std::string Operation::describe() const {
  const Attributes attributes = held_->attributes();
  return fmt::format("{}{}{}", name(), attributes.text().empty() ? "" : " ", attributes.text());
}

}  // namespace delta
