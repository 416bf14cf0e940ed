// Images paired with their labels, as a survey found them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/fingerprint.h"
#include "ml/data/coverage.h"
#include "ml/data/inputs.h"
#include "ml/tasks/task.h"

namespace delta::ml {

// How much of a scene is read at a time. Stored runs depend on it, through their fingerprints of the data.
inline constexpr imagery::Size kSurveyWindow{4 * Coverage::kCellSide, 16 * Coverage::kCellSide};

struct LabelledScene {
  std::shared_ptr<const imagery::Scene> image;
  std::shared_ptr<const imagery::Labels> labels;  // null in an unlabelled dataset
  imagery::Size size;                             // the image's
  Coverage coverage;                              // the pixels that count
  Fingerprint content;                            // of its pixels and labels, as they were surveyed
  bool is_sampled = false;                        // the survey passed over some of its unlabelled ground
  std::optional<double> unfamiliar_share;         // in a set that is scored, if the model can tell

  // Class indices, and kNoClass for the pixels that do not count. Without classes, those that count are 0.
  void read_truth(const imagery::Window& window, std::vector<int32_t>& classes) const;
  // As Task::read_targets(), with NaN for the pixels that do not count.
  void read_targets(const Task& task, const imagery::Window& window, std::vector<float>& targets) const;
  // Calls `visit` with the truth of each window of `area` in which a pixel counts, row by row.
  using TruthVisitor = std::function<void(const imagery::Window&, const std::vector<int32_t>&)>;
  void for_each_truth(const imagery::Window& area, const TruthVisitor& visit) const;
};

struct Dataset {
  std::vector<LabelledScene> scenes;
  imagery::ClassTable classes;
  InputDescription inputs;
  // Labelled valid pixels of each class, as surveyed. A dataset without classes has one count here.
  std::vector<int64_t> class_pixels;
  TaskPtr task = classes_task();  // with what the survey learnt for it, such as its units

  int64_t labelled_pixels() const;
};

inline imagery::Window with_margin(const imagery::Window& window, int64_t margin) {
  return {window.row - margin, window.column - margin, window.rows + 2 * margin, window.columns + 2 * margin};
}

// A window of one of a dataset's scenes.
struct Piece {
  size_t scene;
  imagery::Window window;
};

}  // namespace delta::ml
