#include "ml/survey/scan.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numbers>

#include "base/interrupt.h"
#include "base/progress.h"
#include "base/shared_work.h"

namespace delta::ml {
namespace {

constexpr int64_t kScanBytes = 128 << 20;  // for the windows that are read at a time
// Of unlabelled ground, about so much is read for the bands' statistics.
constexpr double kSampledMegapixels = 16;

struct Part {
  imagery::Window window;
  bool is_read = false;  // whether it has labels or not
  imagery::Pixels pixels;
  std::vector<imagery::LabelCode> codes;
};

struct Scanner {
  // Reads as many windows at a time as there are threads, and counts them in their order.
  void scan(const OpenedScene& opened) {
    LabelledScene scene{opened.image, opened.labels, opened.image->size(), Coverage(opened.image->size())};
    const int64_t pixel_bytes =
        scene.image->band_count() * int64_t{sizeof(float)} + int64_t{sizeof(imagery::LabelCode)};
    parts.resize(std::clamp<int64_t>(kScanBytes / (kSurveyWindow.area() * pixel_bytes), 1, sharing_threads()));
    int64_t waiting = 0;
    const auto read_waiting = [&] {
      share_out(waiting, [&](int64_t index) { read(scene, parts[index]); });
      for (int64_t index = 0; index < waiting; ++index) count(parts[index], opened.area, scene);
      waiting = 0;
    };
    for (const imagery::Window& window : cut_into_windows(whole(scene.size), kSurveyWindow)) {
      throw_if_interrupted();
      progress.advance(static_cast<double>(window.area()) / 1e6);
      if ((opened.area && !opened.area->touches(window)) || scene.image->surely_invalid(window)) continue;
      const bool is_in_sample = !scene.labels || samples_next_window();
      if (!is_in_sample && scene.labels->surely_unlabelled(window)) {
        scene.is_sampled = true;
        continue;
      }
      parts[waiting].window = window;
      parts[waiting].is_read = is_in_sample;
      if (++waiting == std::ssize(parts)) read_waiting();
    }
    read_waiting();
    if (census != nullptr) census->end_scene(*scene.labels);
    if (unfamiliar != nullptr) scene.unfamiliar_share = unfamiliar->look(opened);
    result.scenes.push_back(std::move(scene));
  }

  // Steps of the golden section spread evenly, however many windows a row has.
  bool samples_next_window() {
    return std::fmod(static_cast<double>(windows++) * (std::numbers::phi - 1), 1) < sampled_share;
  }

  void read(const LabelledScene& scene, Part& part) const {
    if (scene.labels) scene.labels->read_codes(part.window, part.codes);
    const auto is_label = [&](imagery::LabelCode code) {
      return code != imagery::kNoCode && std::ranges::count(ignored, code) == 0;
    };
    part.is_read = part.is_read || std::ranges::any_of(part.codes, is_label);
    if (part.is_read) scene.image->read(part.window, part.pixels);
  }

  void count(Part& part, const std::optional<imagery::AreaOnGrid>& area, LabelledScene& scene) {
    scene.is_sampled = scene.is_sampled || !part.is_read;
    if (!part.is_read) return;
    const imagery::Window& window = part.window;
    imagery::Pixels& pixels = part.pixels;
    if (area) {
      area->mask(window, inside);
      for (size_t pixel = 0; pixel < inside.size(); ++pixel) pixels.valid[pixel] &= inside[pixel];
    }
    const bool has_imagery = std::ranges::any_of(pixels.valid, std::identity());
    if (has_imagery) scene.content.add(std::array{window.row, window.column}).add(pixels.values).add(pixels.valid);
    result.statistics.add(pixels);
    result.not_finite += pixels.not_finite;
    if (!stepping.steps.empty()) {
      preprocess_steps(stepping, pixels.values, pixels.valid);
      result.statistics_after_steps.add(pixels);
    }
    if (census != nullptr) {
      census->add(*scene.labels, part.codes, pixels.valid, window.columns);
      if (has_imagery) scene.content.add(part.codes);
    }
    scene.coverage.record(window, pixels.valid);
  }

  Scan result;
  Census* census;
  UnfamiliarScenes* unfamiliar;
  const std::vector<int64_t>& ignored;
  InputDescription stepping;
  double sampled_share;
  Progress& progress;
  int64_t windows = 0;
  std::vector<Part> parts;
  std::vector<uint8_t> inside;
};

}  // namespace

Scan scan_set(const OpenedSet& set, const DatasetSettings& settings, Census* census,
              const imagery::PreprocessingSteps& steps, UnfamiliarScenes* unfamiliar, const std::string& purpose) {
  double megapixels = 0;
  for (const OpenedScene& scene : set.scenes) megapixels += static_cast<double>(scene.image->size().area()) / 1e6;
  Progress progress(fmt::format("checking the {} data", purpose), megapixels, "Mpx");
  const imagery::BandStatistics empty(set.scenes[0].image->band_count());
  Scanner scanner{.result = {{}, empty, empty},
                  .census = census,
                  .unfamiliar = unfamiliar,
                  .ignored = settings.labels.ignore,
                  .stepping = {.bands = std::vector<InputBand>(empty.band_count()), .steps = steps},
                  .sampled_share = settings.surveys_all_ground ? 1 : std::min(1.0, kSampledMegapixels / megapixels),
                  .progress = progress};
  for (const OpenedScene& scene : set.scenes) survives(settings.on_fault, [&] { scanner.scan(scene); });
  if (scanner.result.scenes.empty()) throw no_usable_image();
  return std::move(scanner.result);
}

}  // namespace delta::ml
