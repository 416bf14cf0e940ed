#include "workflows/review/suspect_patches.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>

#include "workflows/review/residuals.h"

namespace delta::ml {
namespace {

using imagery::kNoClass;

// By how much the suggested class must be likelier than the labelled one.
constexpr float kLeastLead = 0.5F;
// Models and masks differ by a pixel or two along every border.
constexpr int64_t kSliverRadius = 2;
// A patch of this many pixels is half as urgent as a very large one.
constexpr double kNotablePixels = 256;
// More than anybody works through.
constexpr size_t kMostPatches = 10'000;
// What a cell of a ClassGrid can tell apart.
constexpr size_t kMostDisputes = 16'000;

double usual_error_of(const std::vector<Opinions>& sample, const Units& units) {
  std::vector<double> residuals;
  for (const Opinions& each : sample) {
    for (size_t pixel = 0; pixel < each.truth.size(); ++pixel) {
      if (each.truth[pixel] != kNoClass) residuals.push_back(each.outputs[pixel] - each.targets[pixel]);
    }
  }
  return usual_error(std::move(residuals), units);
}

// Without specks of holes, which would only clutter the map.
imagery::Shape shape_of(const imagery::Patch& patch) {
  imagery::Shape shape;
  const auto add = [&](const std::vector<imagery::GridPoint>& ring) {
    imagery::Path& path = shape.paths.emplace_back();
    for (const auto& [row, column] : ring) path.push_back({static_cast<double>(column), static_cast<double>(row)});
    path.push_back(path.front());
  };
  add(patch.shell);
  for (const std::vector<imagery::GridPoint>& hole : patch.holes) {
    add(hole);
    const imagery::Box box = imagery::box_around(shape.paths.back());
    if (box.width() * box.height() < kNotablePixels) shape.paths.pop_back();
  }
  return shape;
}

}  // namespace

PatchJudge::PatchJudge(Jury& jury, std::filesystem::path output)
    : data_(jury.data()),
      output_(std::move(output)),
      are_masks_(features_of(data_.scenes.front()) == nullptr),
      background_(background_class(data_)) {
  if (background_ != kNoClass) looks_ = measure_drawn(sample_opinions(jury, background_), background_);
  if (are_masks_ && !data_.task->has_classes)
    usual_error_ = usual_error_of(sample_opinions(jury), *data_.task->units());
}

int64_t PatchJudge::margin() const {
  int64_t margin = are_masks_ ? 2 * kSliverRadius : 0;
  for (const DrawnLook& look : looks_) margin = std::max(margin, look.reach());
  return margin;
}

int32_t PatchJudge::index_of(Dispute dispute) {
  if (const auto known = indices_.find(dispute); known != indices_.end()) return known->second;
  if (disputes_.size() == kMostDisputes) return kNoClass;
  disputes_.push_back(dispute);
  return indices_[dispute] = static_cast<int32_t>(disputes_.size() - 1);
}

void PatchJudge::mark_disputed(const Opinions& opinions, Marks& marks) {
  PixelMask disputed(opinions.truth.size());
  for (int64_t pixel = 0; pixel < std::ssize(disputed); ++pixel) {
    const int32_t label = opinions.truth[pixel];
    if (label == kNoClass || label == background_) continue;
    const std::span<const float> outputs = opinions.at(pixel);
    if (data_.task->has_classes) {
      const auto best = std::ranges::max_element(outputs);
      if (*best - outputs[label] < kLeastLead) continue;
      marks.strengths[pixel] = *best - outputs[label];
      marks.disputes[pixel] = index_of({label, static_cast<int32_t>(best - outputs.begin())});
    } else {
      const double errors = (outputs[0] - opinions.targets[pixel]) / usual_error_;
      if (std::abs(errors) < kSuspectErrors) continue;
      marks.strengths[pixel] = static_cast<float>(score_of_errors(std::abs(errors)));
      marks.disputes[pixel] = index_of({0, errors > 0 ? 1 : 0});
    }
    disputed[pixel] = 1;
  }
  disputed = opened(std::move(disputed), opinions.window.size(), kSliverRadius);
  for (size_t pixel = 0; pixel < disputed.size(); ++pixel) {
    if (disputed[pixel] == 0) marks.disputes[pixel] = kNoClass;
  }
}

void PatchJudge::mark_undrawn(const Opinions& opinions, Marks& marks) {
  for (const DrawnLook& look : looks_) {
    const PixelMask undrawn = undrawn_pixels(opinions, look);
    for (int64_t pixel = 0; pixel < std::ssize(undrawn); ++pixel) {
      const float probability = opinions.at(pixel)[look.label];
      if (undrawn[pixel] == 0 || (marks.disputes[pixel] != kNoClass && marks.strengths[pixel] > probability)) continue;
      marks.disputes[pixel] = index_of({background_, look.label});
      marks.strengths[pixel] = probability;
    }
  }
}

void PatchJudge::add(const Opinions& opinions) {
  if (!are_masks_ && looks_.empty()) return;
  const auto& [scene, piece] = opinions.piece;
  if (scene != scene_) end_scene();
  scene_ = scene;
  if (!grid_) grid_.emplace(data_.scenes[scene].size, output_);
  Marks marks{std::vector(opinions.truth.size(), kNoClass), std::vector<float>(opinions.truth.size())};
  if (are_masks_) mark_disputed(opinions, marks);
  mark_undrawn(opinions, marks);
  Marks own{std::vector<int32_t>(piece.area()), std::vector<float>(piece.area())};
  copy_window(marks.disputes.data(), opinions.window, own.disputes.data(), piece, 1);
  copy_window(marks.strengths.data(), opinions.window, own.strengths.data(), piece, 1);
  grid_->write(piece, own.disputes, own.strengths);
}

std::optional<Suspect> PatchJudge::judge(const imagery::Patch& patch) const {
  const auto [label, suggested] = disputes_[patch.class_index];
  const auto pixels = static_cast<double>(patch.pixels);
  const double strength = patch.mean_confidence;
  Suspect suspect{.kind = Suspect::Kind::patch,
                  .score = strength * pixels / (pixels + kNotablePixels),
                  .labelled = static_cast<double>(label),
                  .suggested = static_cast<double>(suggested),
                  .pixels = patch.pixels};
  if (label == background_) {
    const DrawnLook& look = *std::ranges::find(looks_, suggested, &DrawnLook::label);
    // A quarter of a typical object, unless they are regions rather than objects.
    const double smallest = std::clamp(look.thickness * look.thickness, 1.0, kNotablePixels);
    if (pixels < smallest) return std::nullopt;
    suspect.kind = Suspect::Kind::undrawn;
    suspect.score = std::min(strength / look.typical, 1.0) * pixels / (pixels + 4 * smallest);
    suspect.reason = fmt::format(
        "Nothing is drawn here, but models that did not see it give '{}' {:.0f}%, and a typical "
        "drawn one {:.0f}%.",
        data_.classes[suggested].name, 100 * strength, 100 * look.typical);
  } else if (patch.pixels < (2 * kSliverRadius + 1) * (2 * kSliverRadius + 1)) {
    return std::nullopt;
  } else if (data_.task->has_classes) {
    suspect.reason =
        fmt::format("Models that did not see it give '{}' {:.0f} percentage points more than its own class '{}'.",
                    data_.classes[suggested].name, 100 * strength, data_.classes[label].name);
  } else {
    suspect.labelled = suspect.suggested = NAN;
    suspect.reason = reason_of_errors(errors_of_score(std::min(strength, 0.999)), suggested == 1);
  }
  return suspect;
}

void PatchJudge::end_scene() {
  if (!grid_) return;
  const LabelledScene& scene = data_.scenes[scene_];
  const imagery::ImageGeometry on_image(grid_of(scene.image->info()));
  imagery::GroundAreas no_areas({scene.size});
  outline_patches(*grid_, no_areas, {}, [&](const imagery::Patch& patch) {
    std::optional<Suspect> suspect = judge(patch);
    if (!suspect) return;
    suspect->file = scene.labels->path();
    suspect->image = scene.image->path();
    suspect->geometry = on_image.shapes({shape_of(patch)});
    found_.push_back(std::move(*suspect));
    if (found_.size() == 2 * kMostPatches) keep_most_urgent();
  });
  grid_.reset();
}

void PatchJudge::keep_most_urgent() {
  if (found_.size() <= kMostPatches) return;
  std::ranges::stable_sort(found_, std::greater(), &Suspect::score);
  dropped_ += static_cast<int64_t>(found_.size() - kMostPatches);
  found_.resize(kMostPatches);
}

void PatchJudge::conclude(Suspects& suspects) {
  end_scene();
  keep_most_urgent();
  std::ranges::move(found_, std::back_inserter(suspects.list));
  suspects.unlisted_patches = dropped_;
  suspects.looks = looks_;
}

}  // namespace delta::ml
