// What the training loop tells those who watch it.
#pragma once

#include <filesystem>
#include <functional>
#include <string_view>
#include <vector>

namespace delta::ml {

class TrainingObserver {
 public:
  virtual ~TrainingObserver() = default;

  virtual void on_loop_start() {}
  // The weights have been updated. The plan's length may still be changed.
  virtual void on_step(double /*seconds*/) {}
  // The state's metrics have a new row.
  virtual void on_row(bool /*has_validation*/) {}
  // The step has had its validation, rows and callbacks, so the state is fit for a checkpoint.
  virtual void after_step() {}
  // Called however the loop ends, so it must not throw.
  virtual void on_loop_end() {}

  // One of train.callbacks wants the current model, or a text, in a file.
  virtual void on_model_wanted(const std::filesystem::path& /*path*/) {}
  virtual void on_file_wanted(const std::filesystem::path& /*path*/, std::string_view /*bytes*/) {}
};

using TrainingObservers = std::vector<TrainingObserver*>;

// Calls the member function `event` of each, in their order.
void tell(const auto& observers, auto event, const auto&... arguments) {
  for (const auto& observer : observers) std::invoke(event, *observer, arguments...);
}

}  // namespace delta::ml
