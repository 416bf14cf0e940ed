#include "ml/splits/overlap.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/interrupt.h"
#include "base/log.h"
#include "imagery/scenes/ground.h"
#include "ml/splits/ground.h"

namespace delta::ml {
namespace {

using imagery::GridMapping;
using imagery::Window;

// Sets those of the window's pixels in `shared` that `other` counts too.
void mark_shared(const GridMapping& mapping, const LabelledScene& other, const Window& window,
                 std::vector<uint8_t>& shared) {
  if (!other.coverage.any(mapping.source_window(window))) return;
  imagery::Positions places;
  mapping.source_positions(window, places);
  for (size_t pixel = 0; pixel < shared.size(); ++pixel) {
    if (shared[pixel] != 0 || !(places.rows[pixel] >= 0 && places.columns[pixel] >= 0)) continue;
    const Window place{static_cast<int64_t>(places.rows[pixel]), static_cast<int64_t>(places.columns[pixel]), 1, 1};
    shared[pixel] = other.coverage.any(place) ? 1 : 0;
  }
}

Overlap overlap_of(const LabelledScene& scene, const std::vector<const LabelledScene*>& others) {
  Overlap overlap{scene.image->path()};
  std::vector<GridMapping> mappings;
  for (const LabelledScene* other : others)
    mappings.emplace_back(grid_of(other->image->info()), grid_of(scene.image->info()));
  std::vector<uint8_t> shared;
  for (const Window& window : scene.coverage.windows(whole(scene.size), {256, 256})) {
    throw_if_interrupted();
    const std::vector<uint8_t> counted = scene.coverage.marks(window);
    shared.assign(window.area(), 0);
    int64_t pixels = 0;
    for (size_t index = 0; index < others.size(); ++index) {
      mark_shared(mappings[index], *others[index], window, shared);
      pixels = 0;
      for (size_t pixel = 0; pixel < shared.size(); ++pixel) pixels += counted[pixel] & shared[pixel];
      if (pixels > 0 && overlap.other_image.empty()) overlap.other_image = others[index]->image->path();
    }
    overlap.pixels += pixels;
  }
  return overlap;
}

}  // namespace

std::vector<Overlap> find_overlaps(const Dataset& scored, const Dataset& other) {
  std::map<std::string, const LabelledScene*> by_content;
  std::vector<const LabelledScene*> placed;
  std::vector<imagery::RasterInfo> rasters;
  const auto add = [&](const LabelledScene& scene) {
    placed.push_back(&scene);
    rasters.push_back(
        {.path = scene.image->path(), .size = scene.size, .georeference = scene.image->info().georeference});
  };
  for (const LabelledScene& scene : other.scenes) {
    by_content.emplace(scene.content.text(), &scene);
    if (is_on_earth(scene)) add(scene);
  }
  const size_t first_scored = placed.size();
  for (const LabelledScene& scene : scored.scenes) {
    if (is_on_earth(scene)) add(scene);
  }
  std::map<const LabelledScene*, std::vector<const LabelledScene*>> near;
  if (first_scored > 0 && placed.size() > first_scored) {
    for_each_overlap(rasters, [&](size_t earlier, size_t later) {
      if (earlier < first_scored && later >= first_scored) near[placed[later]].push_back(placed[earlier]);
    });
  }

  std::vector<Overlap> overlaps;
  for (const LabelledScene& scene : scored.scenes) {
    const auto copy = by_content.find(scene.content.text());
    Overlap overlap = near.contains(&scene) ? overlap_of(scene, near.at(&scene)) : Overlap();
    if (!is_on_earth(scene) && copy != by_content.end())
      overlap = {scene.image->path(), copy->second->image->path(), scene.coverage.count()};
    if (overlap.pixels > 0) overlaps.push_back(std::move(overlap));
  }
  return overlaps;
}

void warn_of_overlaps(const std::vector<Overlap>& overlaps, const Dataset& scored, const std::string& purpose,
                      const std::string& other_purpose) {
  if (overlaps.empty()) return;
  int64_t pixels = 0;
  for (const Overlap& overlap : overlaps) pixels += overlap.pixels;
  const Overlap& worst = *std::ranges::max_element(overlaps, {}, &Overlap::pixels);
  log::warning(
      fmt::format("{:.3g}% of the {} pixels are on ground that is both {} and {} data, so the scores will flatter the "
                  "model: most in '{}', which shares it with '{}'",
                  100 * static_cast<double>(pixels) / static_cast<double>(scored.labelled_pixels()), purpose,
                  other_purpose, purpose, worst.image.string(), worst.other_image.string()),
      "score on other ground, or keep the sets apart with labels.aoi");
}

}  // namespace delta::ml
