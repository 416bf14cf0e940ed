#include "imagery/scenes/ground.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <string>
#include <utility>

#include "base/collect.h"
#include "base/error.h"
#include "base/interrupt.h"
#include "imagery/grids/georeference.h"
#include "imagery/grids/longitudes.h"
#include "imagery/rasters/spectrum.h"

namespace delta::imagery {
namespace {

constexpr int kLongitudeLatitude = 4326;

double area_of(const Box& box) { return std::max(box.width(), 0.0) * std::max(box.height(), 0.0); }

double shared_area(const Box& first, const Box& second) {
  return area_of({{std::max(first.low.x, second.low.x), std::max(first.low.y, second.low.y)},
                  {std::min(first.high.x, second.high.x), std::min(first.high.y, second.high.y)}});
}

// A grid whose pixels are the CRS's own coordinates.
Grid coordinates_of(Georeference georeference) {
  georeference.transform = kPixelSpace;
  georeference.control_points.clear();
  return {{1, 1}, std::move(georeference)};
}

using Relation = bool (*)(const Box&, const Box&);

bool share_ground(const Box& first, const Box& second) { return shared_area(first, second) > 0; }

// Sweeps from the west, so that only boxes of like longitude are compared. Each has `margin` pixels around it.
void for_each_pair(const std::vector<RasterInfo>& rasters, int64_t margin, Relation are_related,
                   const std::function<void(size_t, size_t)>& visit) {
  std::ranges::for_each(rasters, check_can_be_mosaicked);
  const bool have_one_crs = std::ranges::all_of(
      rasters, [&](const RasterInfo& each) { return have_same_crs(rasters[0].georeference, each.georeference); });
  const Grid coordinates =
      coordinates_of(have_one_crs ? rasters.at(0).georeference : north_up_grid(kLongitudeLatitude, 0, 0, 1));
  std::vector<Box> boxes;
  for (const RasterInfo& raster : rasters) {
    throw_if_interrupted();
    std::vector<Point> outline = mesh_over(grown(whole(raster.size), {margin, margin}), 2);
    GridMapping(grid_of(raster), coordinates).to_target(outline);
    boxes.push_back(box_around(outline));
  }
  // Each has a copy one turn to the east, so that boxes meet across the antimeridian.
  const double period = period_of(coordinates.georeference.crs);
  for (size_t index = 0; period > 0 && index < rasters.size(); ++index) boxes.push_back(boxes[index].shifted(period));
  std::set<std::pair<size_t, size_t>> visited;
  std::vector<size_t> from_the_west(boxes.size());
  std::iota(from_the_west.begin(), from_the_west.end(), 0);
  std::ranges::stable_sort(from_the_west, {}, [&](size_t index) { return boxes[index].low.x; });
  for (auto first = from_the_west.begin(); first != from_the_west.end(); ++first) {
    for (auto second = first + 1; second != from_the_west.end() && boxes[*second].low.x <= boxes[*first].high.x;
         ++second) {
      const auto [lower, higher] = std::minmax({*first % rasters.size(), *second % rasters.size()});
      if (lower == higher || !are_related(boxes[*first], boxes[*second])) continue;
      if (period == 0 || visited.emplace(lower, higher).second) visit(lower, higher);
    }
  }
}

Groups group(const std::vector<RasterInfo>& rasters, int64_t margin, Relation belong_together) {
  std::vector<size_t> leaders(rasters.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](size_t index) {
    while (leaders[index] != index) index = leaders[index] = leaders[leaders[index]];
    return index;
  };
  for_each_pair(rasters, margin, belong_together, [&](size_t first, size_t second) {
    const auto [earlier, later] = std::minmax({leader_of(first), leader_of(second)});
    leaders[later] = earlier;
  });
  std::map<size_t, std::vector<size_t>> members;
  for (size_t index = 0; index < rasters.size(); ++index) members[leader_of(index)].push_back(index);
  return collect(members, [](const auto& entry) { return entry.second; });
}

Grid reference_grid(const std::vector<RasterInfo>& rasters) {
  const auto crs_of = [](const RasterInfo& raster) {
    return raster.georeference.crs_code.empty() ? raster.georeference.crs : raster.georeference.crs_code;
  };
  std::map<std::string, int64_t> votes;
  for (const RasterInfo& raster : rasters) ++votes[crs_of(raster)];
  const RasterInfo* best = nullptr;
  for (const RasterInfo& raster : rasters) {
    if (!raster.georeference.transform) continue;
    // Tiles of one set differ a little by rounding, and then the first stands.
    const bool is_finer = best != nullptr && crs_of(raster) == crs_of(*best) &&
                          pixel_area(*raster.georeference.transform) < 0.99 * pixel_area(*best->georeference.transform);
    if (best == nullptr || is_finer || votes[crs_of(raster)] > votes[crs_of(*best)]) best = &raster;
  }
  return best != nullptr ? grid_of(*best) : utm_grid_around(grid_of(rasters[0]));
}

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
  return mapping.target_window(mapping.source_window(whole(grid.size)));
}

double share_of(const Window& window, const Window& cover) {
  const Window shared = intersection(window, cover);
  return shared.empty() ? 0 : static_cast<double>(shared.area()) / static_cast<double>(window.area());
}

std::vector<std::string> words_of(const RasterInfo& raster) {
  std::vector words =
      split_into_words(raster.path.native(), [](unsigned char letter) { return std::isalnum(letter) != 0; });
  std::ranges::sort(words);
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

void check_can_be_mosaicked(const RasterInfo& raster) {
  if (is_placed(raster.georeference)) return;
  throw Error(fmt::format("'{}' has no georeferencing, so it cannot be placed among other files", raster.path.string()),
              "georeference it, or set images.mosaic: false");
}

void for_each_overlap(const std::vector<RasterInfo>& rasters, const std::function<void(size_t, size_t)>& visit) {
  for_each_pair(rasters, 0, share_ground, visit);
}

Groups group_neighbours(const std::vector<RasterInfo>& rasters) { return group(rasters, 1, share_ground); }

Groups group_by_ground(const std::vector<RasterInfo>& rasters) {
  constexpr double kLeastShared = 0.9;
  return group(rasters, 0, [](const Box& first, const Box& second) {
    return shared_area(first, second) >= kLeastShared * std::max(area_of(first), area_of(second));
  });
}

Grid common_grid(const std::vector<RasterInfo>& rasters) {
  if (rasters.size() == 1) return grid_of(rasters[0]);
  std::ranges::for_each(rasters, check_can_be_mosaicked);
  const Grid reference = reference_grid(rasters);
  Window all;
  double covered = 0;
  for (const RasterInfo& raster : rasters) {
    throw_if_interrupted();
    const Window own = GridMapping(grid_of(raster), reference).target_window(whole(raster.size));
    all = all.empty() ? own : bounding_window(all, own);
    const double pixels = static_cast<double>(own.rows) * static_cast<double>(own.columns);
    covered += pixels;
    if (pixels > kMostEnlarged * kMostEnlarged * static_cast<double>(raster.size.area())) {
      throw Error(fmt::format("the pixels of '{}' are over {:g} times as wide as those of its mosaic",
                              raster.path.string(), kMostEnlarged),
                  "check its georeferencing, or set images.mosaic: false");
    }
    if (!own.empty()) continue;
    throw Error(
        fmt::format("'{}' lies too far from '{}' to be in one mosaic", raster.path.string(), rasters[0].path.string()),
        "check its CRS, or set images.mosaic: false");
  }
  // Work and memory are slight for empty ground, but not nothing.
  constexpr double kAlwaysAllowed = 4e9;
  constexpr double kMostEmptyRatio = 1000;
  const double area = static_cast<double>(all.rows) * static_cast<double>(all.columns);
  if (area > kAlwaysAllowed && area > kMostEmptyRatio * covered) {
    throw Error(fmt::format("the files with '{}' lie so far apart that their mosaic would be {}, and nearly empty",
                            rasters[0].path.string(), describe(all.size())),
                "check their CRS, or set images.mosaic: false to have a scene for each place");
  }
  check_raster_size("mosaic", all.size(), std::ssize(rasters[0].bands));
  return sub_grid(reference, all);
}

Grid utm_grid_around(const Grid& grid) {
  const std::array middle = unit_steps_from(centre_of(whole(grid.size)));
  std::array degrees = middle;
  GridMapping(grid, coordinates_of(north_up_grid(kLongitudeLatitude, 0, 0, 1))).to_target(degrees);
  if (grid.georeference.crs.empty() || !(std::abs(degrees[0].y) <= 90)) {
    throw Error("a file's control points do not say where on Earth it lies",
                "check them with gdalinfo, or place it with gdalwarp");
  }
  const int zone = 1 + static_cast<int>(std::fmod(std::fmod(degrees[0].x + 180, 360) + 360, 360) / 6);
  const int code = (degrees[0].y >= 0 ? 32600 : 32700) + zone;
  const Grid metres = coordinates_of(north_up_grid(code, 0, 0, 1));
  std::array steps = middle;
  GridMapping(grid, metres).to_target(steps);
  const double found = std::sqrt(std::abs((steps[1].x - steps[0].x) * (steps[2].y - steps[0].y) -
                                          (steps[2].x - steps[0].x) * (steps[1].y - steps[0].y)));
  if (!(found > 0)) throw Error("a file's control points give its pixels no size", "check them with gdalinfo");
  // Rounded as products are, so that all of one kind share their pixels: 10, 25 or 40 m.
  const double unit = std::pow(10, std::floor(std::log10(found * 1.05))) / 2;
  const Grid aligned{{1, 1}, north_up_grid(code, 0, 0, unit * std::round(found / unit))};
  return sub_grid(aligned, GridMapping(grid, aligned).target_window(whole(grid.size)));
}

std::vector<std::vector<RasterInfo>> masks_of_tiles(const std::vector<RasterInfo>& tiles,
                                                    const std::vector<RasterInfo>& masks, const Grid& grid) {
  if (tiles.size() == 1) return {masks};
  const std::vector<Window> outlines = collect(tiles, std::bind_front(outline_on, std::cref(grid)));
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
  const std::vector<Window> parts = collect(rasters, std::bind_front(part_on, std::cref(grid)));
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
