#include "imagery/scenes/tile_masks.h"

#include <algorithm>
#include <cctype>
#include <set>
#include <string>

#include "base/interrupt.h"

namespace delta::imagery {
namespace {

// Files at different resolutions differ a little at their edges.
constexpr double kNearlyAll = 0.9;

// One that is not placed can only have the grid's own pixels.
Window outline_on(const Grid& grid, const RasterInfo& raster) {
  throw_if_interrupted();
  if (!is_placed(raster.georeference) || !is_placed(grid.georeference)) return whole(grid.size);
  return GridMapping(grid_of(raster), grid).target_window(whole(raster.size));
}

// A world map has no sensible outline in a UTM zone, but the part of it in use has.
Window part_on(const Grid& grid, const RasterInfo& raster) {
  if (!is_placed(raster.georeference) || !is_placed(grid.georeference)) return whole(grid.size);
  const GridMapping mapping(grid_of(raster), grid);
  const Window used = mapping.source_window(whole(grid.size));
  return used.empty() ? Window() : mapping.target_window(used);
}

double share_of(const Window& window, const Window& cover) {
  const Window shared = intersection(window, cover);
  return shared.empty() ? 0 : static_cast<double>(shared.area()) / static_cast<double>(window.area());
}

std::multiset<std::string> words_of(const RasterInfo& raster) {
  std::multiset<std::string> words;
  std::string word;
  for (const char letter : raster.path.string() + "/") {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0) {
      word += letter;
    } else if (!word.empty()) {
      words.insert(word);
      word.clear();
    }
  }
  return words;
}

double words_in_common(const RasterInfo& first, const RasterInfo& second) {
  std::vector<std::string> common;
  std::ranges::set_intersection(words_of(first), words_of(second), std::back_inserter(common));
  return static_cast<double>(common.size());
}

template <class Score>
void keep_best(std::vector<size_t>& candidates, double tolerance, Score score) {
  double best = 0;
  for (const size_t candidate : candidates) best = std::max(best, score(candidate));
  std::erase_if(candidates, [&](size_t candidate) { return score(candidate) < best - tolerance; });
}

// The tiles that a mask belongs to, if any.
std::vector<size_t> owners_of(const RasterInfo& mask, const Window& ground, const std::vector<RasterInfo>& tiles,
                              const std::vector<Window>& outlines, bool is_one_for_each) {
  const auto fit = [&](size_t tile) {
    return std::min(share_of(outlines[tile], ground), share_of(ground, outlines[tile]));
  };
  std::vector<size_t> owners;
  for (size_t tile = 0; tile < tiles.size(); ++tile) {
    if (share_of(outlines[tile], ground) >= kNearlyAll) owners.push_back(tile);
  }
  if (std::ranges::any_of(owners, [&](size_t tile) { return fit(tile) >= kNearlyAll; })) {
    keep_best(owners, 0.01, fit);
  } else if (!is_one_for_each) {
    // Otherwise the tiles may have been cut from their products, and the masks left whole.
    return {};
  }
  keep_best(owners, 0, [&](size_t tile) { return words_in_common(mask, tiles[tile]); });
  return owners;
}

}  // namespace

std::vector<std::vector<RasterInfo>> masks_of_tiles(const std::vector<RasterInfo>& tiles,
                                                    const std::vector<RasterInfo>& masks, const Grid& grid) {
  if (tiles.size() == 1) return {masks};
  std::vector<Window> outlines;
  for (const RasterInfo& tile : tiles) outlines.push_back(outline_on(grid, tile));
  const bool is_one_for_each = masks.size() == tiles.size();
  std::vector<std::vector<RasterInfo>> own(tiles.size());
  std::vector<std::pair<size_t, Window>> shared;
  for (size_t mask = 0; mask < masks.size(); ++mask) {
    std::vector<size_t> owners =
        owners_of(masks[mask], outline_on(grid, masks[mask]), tiles, outlines, is_one_for_each);
    // Where neither ground nor names decide, the order does.
    if (is_one_for_each && std::ranges::count(owners, mask) > 0) owners = {mask};
    for (const size_t tile : owners) own[tile].push_back(masks[mask]);
    if (owners.empty()) shared.emplace_back(mask, part_on(grid, masks[mask]));
  }
  for (size_t tile = 0; tile < tiles.size(); ++tile) {
    if (!own[tile].empty()) continue;
    for (const auto& [mask, ground] : shared) {
      if (share_of(outlines[tile], ground) > 0) own[tile].push_back(masks[mask]);
    }
  }
  return own;
}

double share_covered(const Grid& grid, const std::vector<RasterInfo>& rasters) {
  std::vector<Window> parts;
  for (const RasterInfo& raster : rasters) parts.push_back(part_on(grid, raster));
  constexpr int64_t kSide = 50;  // of a lattice of points
  int64_t covered = 0;
  for (int64_t down = 0; down < kSide; ++down) {
    for (int64_t across = 0; across < kSide; ++across) {
      const Window point{(2 * down + 1) * grid.size.rows / (2 * kSide),
                         (2 * across + 1) * grid.size.columns / (2 * kSide), 1, 1};
      covered += std::ranges::any_of(parts, [&](const Window& part) { return share_of(point, part) > 0; }) ? 1 : 0;
    }
  }
  return static_cast<double>(covered) / (kSide * kSide);
}

}  // namespace delta::imagery
