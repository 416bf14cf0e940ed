#include "runs/config/difference.h"

#include <fmt/core.h>

#include <algorithm>

#include "config/secrets.h"
#include "config/yaml.h"

namespace delta::ml {

using config::Value;

std::string describe_difference(const Value& before, const Value& now) {
  constexpr size_t kShown = 70;
  constexpr size_t kLeadIn = 30;
  const auto text_of = [](const Value& value) {
    return value.is_null() ? "unset" : config::to_yaml_line(config::with_secrets_hidden(value));
  };
  const std::string first = text_of(before);
  const std::string second = text_of(now);
  const size_t common = std::ranges::mismatch(first, second).in1 - first.begin();
  const size_t start =
      std::max(first.size(), second.size()) > kShown && common > kLeadIn ? first.rfind(' ', common - kLeadIn) + 1 : 0;
  const auto part_of = [&](const std::string& text) {
    const size_t end = text.find(' ', start + kShown);
    return (start > 0 ? "... " : "") + text.substr(start, end - start) + (end != std::string::npos ? " ..." : "");
  };
  return fmt::format("{} -> {}", part_of(first), part_of(second));
}

}  // namespace delta::ml
