#include "ml/survey/seen_imagery.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/interrupt.h"
#include "base/log.h"
#include "base/wording.h"
#include "ml/novelty/scene_sample.h"
#include "ml/survey/spot_checks.h"

namespace delta::ml {
namespace {

// Keeps `capacity` of every `stride`th pixel that it is offered, each as likely as any other.
struct PixelReservoir {
  int64_t capacity = 0;
  int64_t stride = 1;
  int64_t to_skip = 0;
  int64_t considered = 0;
  PixelGroup values;

  void offer(std::span<const float> pixel, RandomStream& random) {
    if (to_skip-- > 0) return;
    to_skip = stride - 1;
    if (++considered <= capacity) {
      values.insert(values.end(), pixel.begin(), pixel.end());
    } else if (const int64_t place = random.below(considered); place < capacity) {
      std::ranges::copy(pixel, &values[place * pixel.size()]);
    }
  }
};

// Drawing a number for each of millions of pixels would take longer than reading them. An odd stride does not keep to
// a few columns.
PixelReservoir reservoir_for(int64_t capacity, int64_t pixels) {
  constexpr int64_t kLongestStride = 61;
  return {capacity, std::min(pixels / (8 * capacity) | 1, kLongestStride)};
}

// A group for each of some windows, and one for each class. A rare class has as many pixels as a common one.
std::vector<PixelGroup> sample_labelled_ground(const Dataset& training) {
  constexpr int64_t kPixelsOfWindows = 6000;
  constexpr int64_t kPixelsOfClasses = 2000;
  constexpr int64_t kLeastOfClass = 50;
  const size_t bands = training.inputs.bands.size();
  const int64_t classes = std::ssize(training.classes);
  std::vector<PixelReservoir> by_class;
  for (int64_t index = 0; index < classes; ++index)
    by_class.push_back(
        reservoir_for(std::max(kLeastOfClass, kPixelsOfClasses / classes), training.class_pixels.at(index)));
  RandomStream random(0, 0, 0, "seen pixels");
  std::vector<PixelGroup> groups;
  imagery::Pixels pixels;
  std::vector<int32_t> truth;
  const std::vector<Piece> windows = choose_windows(training);
  for (const auto& [scene, window] : windows) {
    throw_if_interrupted();
    training.scenes[scene].image->read(window, pixels);
    if (classes > 0) training.scenes[scene].read_truth(window, truth);
    PixelReservoir own = reservoir_for(kPixelsOfWindows / std::ssize(windows), std::ranges::count(pixels.valid, 1));
    for (int64_t index = 0; index < window.area(); ++index) {
      if (pixels.valid[index] == 0) continue;
      const std::span<const float> pixel(&pixels.values[index * bands], bands);
      own.offer(pixel, random);
      if (classes > 0 && truth[index] != imagery::kNoClass) by_class[truth[index]].offer(pixel, random);
    }
    groups.push_back(std::move(own.values));
  }
  for (PixelReservoir& own : by_class) groups.push_back(std::move(own.values));
  return groups;
}

// A model is made to map the scenes that it was trained on, also far from their labels.
void add_whole_scenes(const Dataset& training, std::vector<PixelGroup>& groups) {
  constexpr int64_t kMostScenes = 256;
  constexpr int64_t kPlaces = 256;
  constexpr int64_t kLeastPlaces = 4;
  constexpr int64_t kMostPlaces = 64;  // each may cost a block
  constexpr int64_t kPixels = 4096;
  const int64_t scenes = std::ssize(training.scenes);
  const int64_t taken = std::min(scenes, kMostScenes);
  const int64_t places = std::clamp(kPlaces / taken, kLeastPlaces, kMostPlaces);
  for (int64_t index = 0; index < taken; ++index) {
    groups.push_back(sample_scene(*training.scenes[index * scenes / taken].image,
                                  {.places = places, .pixels_in_place = kPixels / taken / places}));
  }
}

}  // namespace

SeenPixels describe_imagery(const Dataset& training, EarlierTraining earlier) {
  std::vector<PixelGroup> groups = sample_labelled_ground(training);
  add_whole_scenes(training, groups);
  return describe_pixels(training.inputs, groups, earlier);
}

UnfamiliarScenes::UnfamiliarScenes(const InputDescription& inputs, std::string section)
    : inputs_(inputs), section_(std::move(section)) {}

std::optional<double> UnfamiliarScenes::look(const OpenedScene& scene) {
  const SceneToJudge subject{*scene.image, inputs_, scene.area ? &*scene.area : nullptr};
  const FirstLook found = look_at(subject);
  ++scenes_;
  const bool is_first = found.verdict == Familiarity::unfamiliar
                            ? ++unfamiliar_ == 1
                            : found.verdict == Familiarity::doubtful && ++doubtful_ + unfamiliar_ == 1;
  if (is_first) first_ = diagnose(subject, found, section_);
  return found.unfamiliar_share;
}

void UnfamiliarScenes::warn(const std::string& purpose, bool is_training) const {
  if ((unfamiliar_ == 0 && 2 * doubtful_ <= scenes_) || (is_training && !first_.is_correctable)) return;
  const int64_t others = unfamiliar_ + doubtful_ - 1;
  const std::string more = fmt::format(
      " (and {} unfamiliar too)", count_of(others, "more " + purpose + " image is", "more " + purpose + " images are"));
  log::warning(first_.problem + (others > 0 ? more : ""), first_.remedy);
}

}  // namespace delta::ml
