#include "ml/data/batch_description.h"

#include <fmt/core.h>

#include <span>

#include "base/wording.h"

namespace delta::ml {
namespace {

std::string describe_changes(Orientation orientation, const Distortion& distortion) {
  std::string text;
  if (orientation.transposed) text += ", transposed";
  if (orientation.flipped_left_right) text += ", flipped left-right";
  if (orientation.flipped_up_down) text += ", flipped up-down";
  if (distortion.angle != 0) text += fmt::format(", turned by {:.1f} degrees", distortion.angle);
  if (distortion.down != 0 || distortion.right != 0) {
    text += fmt::format(", moved {} down and {} right", distortion.down, distortion.right);
  }
  if (distortion.zoom != 1) text += fmt::format(", zoomed by {:.2f}", distortion.zoom);
  if (distortion.color_strength > 0) text += ", recoloured";
  if (distortion.brightness != 1) text += fmt::format(", brightness {:.2f}", distortion.brightness);
  return text;
}

std::string describe_shares(std::span<const int32_t> labels, const imagery::ClassTable& classes) {
  std::vector<int64_t> pixels(classes.size() + 1);
  for (const int32_t label : labels) ++pixels[label == imagery::kNoClass ? classes.size() : label];
  std::vector<std::string> shares;
  for (size_t index = 0; index < pixels.size(); ++index) {
    if (pixels[index] == 0) continue;
    shares.push_back(fmt::format("{} {:.1f}%", index < classes.size() ? classes[index].name : "unlabelled",
                                 100.0 * static_cast<double>(pixels[index]) / static_cast<double>(labels.size())));
  }
  return join(shares);
}

}  // namespace

std::string describe_place(const imagery::Scene& scene, const imagery::Window& window) {
  return fmt::format("{} at row {}, column {}", scene.path().filename().string(), window.row, window.column);
}

std::string describe_samples(const Batch& batch, const Dataset& dataset) {
  std::string text;
  const size_t labels_each = batch.labels.size() / batch.samples.size();
  for (size_t index = 0; index < batch.samples.size(); ++index) {
    const Sample& sample = batch.samples[index];
    text +=
        fmt::format("\n  sample {}: {}{}", index, describe_place(*dataset.scenes[sample.scene].image, sample.window),
                    describe_changes(sample.orientation, sample.distortion));
    if (labels_each == 0 || !dataset.task->has_classes) continue;
    text += ": " + describe_shares(std::span(batch.labels).subspan(index * labels_each, labels_each), dataset.classes);
  }
  return text;
}

}  // namespace delta::ml
