// Makes a vector from a range, as std::views::transform and std::ranges::to will in C++23.
#pragma once

#include <functional>
#include <iterator>
#include <type_traits>
#include <vector>

namespace delta {

// What a function, or a pointer to a member, gives for each item, in order.
template <class Range, class Function>
auto collect(const Range& items, Function function) {
  std::vector<std::decay_t<std::invoke_result_t<Function&, decltype(*std::begin(items))>>> results;
  results.reserve(std::size(items));
  for (const auto& item : items) results.push_back(std::invoke(function, item));
  return results;
}

}  // namespace delta
