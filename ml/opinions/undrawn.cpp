#include "ml/opinions/undrawn.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "base/log.h"
#include "base/wording.h"

namespace delta::ml {
namespace {

using imagery::kNoClass;

// With complete labels, a model's surest objects are drawn ones even early in training. With a third of them drawn,
// 0.6 to 0.7 of that ground is undrawn however long it trains.
constexpr double kLargeUndrawnShare = 0.5;
// A model that knows nothing rates half of the background above the median of the drawn pixels.
constexpr double kMostBackgroundAboveMedian = 0.38;
// A model that has yet to learn a class also finds it in background. But it gives little probability even to drawn
// objects, or it is much more often right where it is surer. Being surer does not tell drawn objects from undrawn ones.
constexpr float kLeastSureProbability = 0.1F;
constexpr double kMostGainWhenSurer = 1.35;
// Fewer objects than this, drawn or undrawn, may be chance. A point or a line counts as this thick.
constexpr double kFewestObjects = 5;
constexpr double kLeastThickness = 2;

int64_t sliver_radius(const DrawnLook& look) { return std::min<int64_t>(static_cast<int64_t>(look.thickness / 4), 4); }

// Outlines are drawn a few pixels off. A point or a thin line marks only the middle of its object.
int64_t rim_width(const DrawnLook& look) {
  constexpr double kThickestMark = 3;
  constexpr int64_t kWidestRim = 8;
  if (look.thickness < kThickestMark) return kWidestRim;
  return std::clamp<int64_t>(std::llround(look.thickness / 4), kWidestRim / 2, kWidestRim);
}

float quantile_of(std::vector<float>& values, double share) {
  const auto place = values.begin() + static_cast<int64_t>(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

PixelMask pixels_above(const Opinions& opinions, const DrawnLook& look, float least) {
  PixelMask above(opinions.truth.size());
  for (size_t pixel = 0; pixel < above.size(); ++pixel) {
    const int32_t label = opinions.truth[pixel];
    above[pixel] = (label == look.label || label == look.background) &&
                   opinions.outputs[pixel * opinions.channels + look.label] >= least;
  }
  return above;
}

// Objects of other classes and unlabelled ground have rims too.
PixelMask drawn_with_rims(const Opinions& opinions, const DrawnLook& look) {
  PixelMask drawn(opinions.truth.size());
  for (size_t pixel = 0; pixel < drawn.size(); ++pixel) drawn[pixel] = opinions.truth[pixel] != look.background;
  return dilated(std::move(drawn), opinions.window.size(), rim_width(look));
}

// The ground in objects to which the class is given at least some probability.
struct GroundAbove {
  float least = 0;
  double all = 0;
  double drawn = 0;

  void add(float probability, bool is_drawn) {
    all += probability >= least ? 1 : 0;
    drawn += probability >= least && is_drawn ? 1 : 0;
  }
  double drawn_share() const { return drawn / all; }
};

double undrawn_share(std::span<const Opinions> sample, const DrawnLook& look, float sure, double drawn_pixels) {
  GroundAbove typical{look.typical};
  GroundAbove surest{sure};
  for (const Opinions& each : sample) {
    const PixelMask objects = opened(pixels_above(each, look, look.likely), each.window.size(), sliver_radius(look));
    const PixelMask drawn = drawn_with_rims(each, look);
    for (int64_t pixel = 0; pixel < std::ssize(objects); ++pixel) {
      if (objects[pixel] == 0) continue;
      for (GroundAbove* ground : {&typical, &surest}) ground->add(each.at(pixel)[look.label], drawn[pixel] != 0);
    }
  }
  const double fewest = kFewestObjects * std::pow(2 * std::max(look.thickness, kLeastThickness), 2);
  if (sure < kLeastSureProbability || std::min(surest.all - surest.drawn, drawn_pixels) < fewest) return 0;
  return surest.drawn_share() > kMostGainWhenSurer * typical.drawn_share() ? 0 : 1 - surest.drawn_share();
}

struct ClassSample {
  // The class's probability at its own pixels, and at some of the background's.
  std::vector<float> drawn, background;
  double border = 0;  // the sides of its pixels that face another class

  void add(const Opinions& opinions, const DrawnLook& look) {
    constexpr size_t kBackgroundStep = 7;
    const std::vector<int32_t>& truth = opinions.truth;
    const auto columns = static_cast<size_t>(opinions.window.columns);
    for (size_t pixel = 0; pixel < truth.size(); ++pixel) {
      const float probability = opinions.outputs[pixel * opinions.channels + look.label];
      if (truth[pixel] == look.background && pixel % kBackgroundStep == 0) background.push_back(probability);
      if (truth[pixel] != look.label) continue;
      drawn.push_back(probability);
      for (const size_t beside : {pixel - 1, pixel + 1, pixel - columns, pixel + columns})
        border += beside < truth.size() && truth[beside] != look.label && truth[beside] != kNoClass ? 1 : 0;
    }
  }
};

std::optional<DrawnLook> measure_class(std::span<const Opinions> sample, DrawnLook look) {
  ClassSample found;
  for (const Opinions& each : sample) found.add(each, look);
  if (found.border == 0 || found.background.empty()) return std::nullopt;
  look.thickness = 2 * static_cast<double>(found.drawn.size()) / found.border;
  look.typical = quantile_of(found.drawn, 0.5);
  const auto above = std::ranges::count_if(found.background, [&](float each) { return each >= look.typical; });
  if (static_cast<double>(above) > kMostBackgroundAboveMedian * static_cast<double>(found.background.size()))
    return std::nullopt;
  const float plain = quantile_of(found.background, 0.5);
  look.likely = std::lerp(plain, look.typical, 0.75F);
  look.undrawn_share =
      undrawn_share(sample, look, quantile_of(found.drawn, 0.75), static_cast<double>(found.drawn.size()));
  // Ground in doubt is then more often an object than not.
  if (look.is_largely_undrawn()) look.likely = std::lerp(plain, look.typical, 0.5F);
  return look;
}

}  // namespace

const imagery::BurntLabels* features_of(const LabelledScene& scene) {
  return dynamic_cast<const imagery::BurntLabels*>(scene.labels.get());
}

int32_t background_class(const Dataset& data) {
  if (!data.task->has_classes) return kNoClass;
  if (const imagery::BurntLabels* features = features_of(data.scenes.front()))
    return features->has_background() ? features->background_class() : kNoClass;
  const auto named =
      std::ranges::find(data.classes, "background", [](const auto& each) { return lower_case(each.name); });
  if (named != data.classes.end()) return static_cast<int32_t>(named - data.classes.begin());
  return data.classes.size() == 2 && data.classes[0].value == 0 ? 0 : kNoClass;
}

int64_t DrawnLook::reach() const { return rim_width(*this) + 2 * sliver_radius(*this); }

bool DrawnLook::is_largely_undrawn() const { return undrawn_share >= kLargeUndrawnShare; }

std::vector<DrawnLook> measure_drawn(std::span<const Opinions> sample, int32_t background) {
  std::vector<DrawnLook> looks;
  for (int32_t label = 0; !sample.empty() && label < sample.front().channels; ++label) {
    if (label == background) continue;
    if (const std::optional<DrawnLook> look = measure_class(sample, {label, background})) looks.push_back(*look);
  }
  return looks;
}

PixelMask undrawn_pixels(const Opinions& opinions, const DrawnLook& look) {
  PixelMask undrawn = pixels_above(opinions, look, look.likely);
  const PixelMask drawn = drawn_with_rims(opinions, look);
  for (size_t pixel = 0; pixel < undrawn.size(); ++pixel) undrawn[pixel] = undrawn[pixel] > drawn[pixel];
  return opened(std::move(undrawn), opinions.window.size(), sliver_radius(look));
}

bool warn_of_undrawn(std::span<const DrawnLook> looks, const Dataset& data) {
  if (looks.empty()) return false;
  const char* unlabel = features_of(data.scenes.front()) != nullptr
                            ? "draw some background as a class of its own and add --label-background ignore"
                            : "give the ground that nobody has looked at a value in labels.ignore";
  for (const DrawnLook& look : looks) {
    if (!look.is_largely_undrawn()) continue;
    log::warning(
        fmt::format("many objects of '{0}' seem to be undrawn: {1:.0f}% of the ground that looks most like them "
                    "is labelled '{2}'. A model learns to miss such objects, and validation rewards that",
                    data.classes[look.label].name, 100 * look.undrawn_share, data.classes[look.background].name),
        fmt::format("draw all of them in some areas and name those with --label-aoi, or {}. `delta review` "
                    "lists the undrawn ones. If all are drawn, train for longer",
                    unlabel));
  }
  return std::ranges::any_of(looks, &DrawnLook::is_largely_undrawn);
}

std::vector<DrawnLook> measure_drawn(Engine& engine, const Model& model, const Dataset& ground, int64_t pixels) {
  if (ground.scenes.empty() || !model.output.scores_classes()) return {};
  const int32_t background = background_class(ground);
  if (background == kNoClass || model.shape().output_channels != std::ssize(ground.classes)) return {};
  const std::vector<UnseenGround> alone = {{model, ground, ground.class_pixels}};
  Jury jury(engine, ground, alone);
  return measure_drawn(sample_opinions(jury, background, pixels), background);
}

}  // namespace delta::ml
