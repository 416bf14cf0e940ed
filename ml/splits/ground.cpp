#include "ml/splits/ground.h"

#include <algorithm>
#include <bit>
#include <map>

#include "delta/tensor/random.h"
#include "imagery/scenes/scene.h"

namespace delta::ml {
namespace {

using imagery::Window;

std::vector<std::vector<size_t>> group_by_grid(const Dataset& dataset) {
  std::map<std::pair<imagery::Transform, std::string>, size_t> place_of_grid;
  std::vector<std::vector<size_t>> places;
  for (size_t index = 0; index < dataset.scenes.size(); ++index) {
    const imagery::Georeference& where = dataset.scenes[index].image->info().georeference;
    size_t place = places.size();
    if (where.transform) place = place_of_grid.try_emplace({*where.transform, where.crs_code}, place).first->second;
    if (place == places.size()) places.emplace_back();
    places[place].push_back(index);
  }
  return places;
}

}  // namespace

bool is_on_earth(const LabelledScene& scene) {
  const imagery::Georeference& where = scene.image->info().georeference;
  return is_placed(where) && !where.crs.empty();
}

uint64_t digest_of_picture(const LabelledScene& scene) {
  constexpr imagery::Size kStrip{32, 1024};
  imagery::Pixels pixels;
  for (const Window& strip : cut_into_windows(whole(scene.size), kStrip)) {
    scene.image->read(strip, pixels);
    const std::vector<float>& values = pixels.values;
    if (!std::equal(values.begin() + scene.image->band_count(), values.end(), values.begin())) break;
  }
  const std::array where = {scene.size.rows, scene.size.columns, pixels.window.row, pixels.window.column};
  return hash_text(Fingerprint().add(where).add(pixels.values).text());
}

uint64_t digest_of_grid(const LabelledScene& scene) {
  const std::optional<imagery::Transform>& transform = scene.image->info().georeference.transform;
  if (!transform) return digest_of_picture(scene);
  uint64_t digest = 0;
  // In single precision, since formats round a transform differently. Adding zero makes -0 the same as 0.
  for (const double term : *transform)
    digest = combine_bits(digest, std::bit_cast<uint32_t>(static_cast<float>(term) + 0.0F));
  return digest;
}

Ground::Ground(const Dataset& dataset, int64_t reach)
    : reach_(reach), scenes_(group_by_grid(dataset)), common_(widened_grids(dataset)) {}

// So that places which only come near each other are neighbours too.
std::vector<imagery::Grid> Ground::widened_grids(const Dataset& dataset) {
  std::vector<imagery::Grid> grids;
  for (const std::vector<size_t>& scenes : scenes_) {
    imagery::Size& size = sizes_.emplace_back();
    for (const size_t scene : scenes) {
      size.rows = std::max(size.rows, dataset.scenes[scene].size.rows);
      size.columns = std::max(size.columns, dataset.scenes[scene].size.columns);
    }
    imagery::Grid& grid = grids.emplace_back(grid_of(dataset.scenes[scenes[0]].image->info()));
    auto& transform = grid.georeference.transform;
    const int64_t margin = margins_.emplace_back(transform ? reach_ : 0);
    grid.size = with_margin(whole(size), margin).size();
    if (!transform) continue;
    (*transform)[0] -= static_cast<double>(margin) * ((*transform)[1] + (*transform)[2]);
    (*transform)[3] -= static_cast<double>(margin) * ((*transform)[4] + (*transform)[5]);
  }
  return grids;
}

std::vector<Piece> Ground::here(size_t place, const Window& window) const {
  std::vector<Piece> pieces;
  for (const size_t scene : scenes_[place]) pieces.push_back({scene, window});
  return pieces;
}

std::vector<Piece> Ground::elsewhere(size_t place, const Window& window) const {
  const auto moved = [](const Window& from, int64_t by) {
    return Window{from.row + by, from.column + by, from.rows, from.columns};
  };
  std::vector<Piece> pieces;
  for (const auto& [other, there] : common_.elsewhere(place, moved(window, margins_[place]))) {
    for (const size_t scene : scenes_[other]) pieces.push_back({scene, moved(there, -margins_[other])});
  }
  return pieces;
}

}  // namespace delta::ml
