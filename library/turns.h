// What surrounds each call of the library: its turn, its progress, its cancelling and its errors.
#pragma once

#include <functional>
#include <optional>

namespace delta {

// Threads, caches and the log belong to the process, so calls cannot overlap. No internal exception leaves it.
void take_turn(const std::function<void()>& work);

template <class Work>
auto in_turn(const Work& work) {
  std::optional<decltype(work())> result;
  take_turn([&] { result.emplace(work()); });
  return std::move(*result);
}

}  // namespace delta
