// Opens a set's label rasters, each on its image's grid.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/wording.h"
#include "imagery/labels/label_noise.h"
#include "imagery/labels/label_sets.h"
#include "imagery/labels/placed_labels.h"

namespace delta::imagery {
namespace {

// Of a label raster that is much finer than its image, no more than this is read at a time.
constexpr int64_t kMostSourcePixels = 1 << 20;

struct LabelSource {
  std::shared_ptr<const LabelRaster> raster;
  GridMapping mapping;  // from the raster to the image
  Window reach;         // in the image
  int64_t points = 1;   // along a pixel's side; `mapping` is then to a grid that is so many times finer
};

// Copies labels into a block from the raster's pixels under its centres.
void read_nearest(const LabelSource& source, const Window& block, std::span<LabelCode> codes) {
  Positions positions;
  source.mapping.source_positions(block, positions);
  // A centre on an edge goes right and down, as in gdalwarp, also if rounding put it just short.
  for (auto* places : {&positions.columns, &positions.rows}) {
    for (double& place : *places) place = std::floor(place + 1e-7);
  }
  const auto rows = static_cast<double>(source.raster->size().rows);
  const auto columns = static_cast<double>(source.raster->size().columns);
  const auto for_each_inside = [&](const Window& part, auto visit) {
    for (int64_t row = part.row; row < part.end_row(); ++row) {
      for (int64_t index = block.index_of(row, part.column), end = index + part.columns; index < end; ++index) {
        const Point place{positions.columns[index], positions.rows[index]};
        if (place.x >= 0 && place.x < columns && place.y >= 0 && place.y < rows) visit(index, place);
      }
    }
  };
  std::vector<LabelCode> found;
  for (std::vector<Window> waiting = {block}; !waiting.empty();) {
    const Window part = waiting.back();
    waiting.pop_back();
    Box box;
    for_each_inside(part, [&](int64_t, Point place) { box.add(place); });
    if (box.empty()) continue;
    const Window under{static_cast<int64_t>(box.low.y), static_cast<int64_t>(box.low.x),
                       static_cast<int64_t>(box.height()) + 1, static_cast<int64_t>(box.width()) + 1};
    if (under.area() > kMostSourcePixels) {
      const std::vector<Window> quarters = cut_into_windows(part, {(part.rows + 1) / 2, (part.columns + 1) / 2});
      waiting.insert(waiting.end(), quarters.rbegin(), quarters.rend());
      continue;
    }
    source.raster->read_codes(under, found);
    for_each_inside(part, [&](int64_t index, Point place) {
      const LabelCode code = found[under.index_of(static_cast<int64_t>(place.y), static_cast<int64_t>(place.x))];
      if (code != kNoCode) codes[index] = code;
    });
  }
}

// Points without a value are left out of the mean, as in gdalwarp.
void read_means(const LabelSource& source, const Window& block, std::span<LabelCode> codes) {
  constexpr int64_t kPointsAlongPart = 512;
  const int64_t points = source.points;
  const int64_t side = kPointsAlongPart / points;
  std::vector<LabelCode> found;
  for (const Window& part : cut_into_windows(intersection(block, source.reach), {side, side})) {
    const Window fine{part.row * points, part.column * points, part.rows * points, part.columns * points};
    found.assign(fine.area(), kNoCode);
    read_nearest(source, fine, found);
    std::vector<double> sums(part.area());
    std::vector<int> counts(part.area());
    for (int64_t point = 0; point < fine.area(); ++point) {
      if (found[point] == kNoCode) continue;
      const int64_t pixel = point / fine.columns / points * part.columns + point % fine.columns / points;
      sums[pixel] += value_of_code(found[point]);
      ++counts[pixel];
    }
    for (int64_t pixel = 0; pixel < part.area(); ++pixel) {
      if (counts[pixel] == 0) continue;
      codes[block.index_of(part.row + pixel / part.columns, part.column + pixel % part.columns)] =
          code_of_value(sums[pixel] / counts[pixel]);
    }
  }
}

// Each pixel gets the label under its centre, from the last of the rasters that has one there. From finer rasters of a
// quantity, it gets the mean of the values under a square of evenly spaced points.
class ResampledLabels final : public PlacedLabels {
 public:
  ResampledLabels(std::vector<LabelSource> sources, Size size, std::shared_ptr<RasterCache> cache)
      : PlacedLabels(size, std::move(cache)), sources_(std::move(sources)) {}

  const std::filesystem::path& path() const override { return sources_.at(0).raster->path(); }

  const std::filesystem::path& path_holding(LabelCode code) const override {
    if (sources_.size() == 1) return path();
    std::vector<LabelCode> codes;
    for (const LabelSource& source : sources_) {
      for (const Window& block : blocks_under(source.reach, size())) {
        codes.assign(block.area(), kNoCode);
        read_nearest(source, block, codes);
        if (std::ranges::count(codes, code) > 0) return source.raster->path();
      }
    }
    return path();
  }

  bool surely_unlabelled(const Window& window) const override {
    return std::ranges::all_of(sources_,
                               [&](const LabelSource& source) { return intersection(source.reach, window).empty(); });
  }

 private:
  void fill(const Window& block, std::vector<LabelCode>& codes) const override {
    for (const LabelSource& source : sources_) {
      if (intersection(source.reach, block).empty()) continue;
      source.points > 1 ? read_means(source, block, codes) : read_nearest(source, block, codes);
    }
  }

  std::vector<LabelSource> sources_;
};

void note_vector_options(const LabelSettings& settings) {
  const VectorSettings& vectors = settings.vectors;
  for (const auto& [key, is_set] : {std::pair("field", !vectors.field.empty()),
                                    {"layer", !vectors.layer.empty()},
                                    {"where", !vectors.where.empty()},
                                    {"buffer", vectors.buffer != 0},
                                    {"crs", !vectors.crs.empty()},
                                    {"background", !settings.background.empty()}}) {
    if (is_set) log::note(fmt::format("labels.{} has no effect on raster labels", key));
  }
  if (!settings.ignored_names.empty())
    log::note(fmt::format("'{}' in labels.ignore has no effect on raster labels", settings.ignored_names[0]));
}

// The codes that the user or a model vouches for.
std::vector<LabelCode> trusted_codes(const LabelRequest& request, LabelEncoding encoding) {
  std::vector<LabelCode> codes = label_codes_of(request.classes(), encoding);
  codes.insert(codes.end(), request.settings.ignore.begin(), request.settings.ignore.end());
  return codes;
}

// Control points that came along with a copy of the image say no more than its size does.
bool needs_resampling(const RasterInfo& image, const RasterInfo& labels) {
  const Georeference& first = image.georeference;
  const Georeference& second = labels.georeference;
  if (!is_placed(first) || !is_placed(second)) return false;
  if (image.size != labels.size) return true;
  if (first.transform && second.transform) return !on_same_grid(first, second, image.size);
  const auto same_point = [](const ControlPoint& a, const ControlPoint& b) {
    return a.column == b.column && a.row == b.row && a.x == b.x && a.y == b.y;
  };
  return !std::ranges::equal(first.control_points, second.control_points, same_point);
}

std::string describe_both(const RasterInfo& image, const RasterInfo& labels) {
  return fmt::format("'{}' spans {}, and '{}' spans {}", labels.path.string(), describe_extent(grid_of(labels)),
                     image.path.string(), describe_extent(grid_of(image)));
}

void check_placed(const RasterInfo& file) {
  if (is_placed(file.georeference)) return;
  throw Error(
      fmt::format("'{}' is not georeferenced, so images and labels cannot be paired by place", file.path.string()),
      "look for its world file or .aux.xml, or give one label file for each image and set labels.pair_by: name");
}

// How many of the labels' pixels lie along the side of one of the image's.
int64_t points_along_pixel(const GridMapping& mapping) {
  constexpr double kMostPoints = 32;
  // Another CRS changes the size of a pixel a little.
  constexpr double kSlack = 0.05;
  const double points = std::ceil(1 / std::ranges::min(mapping.target_pixels_per_source_pixel()) - kSlack);
  return points > 1 ? static_cast<int64_t>(std::min(points, kMostPoints)) : 1;
}

class RasterLabelOpener {
 public:
  RasterLabelOpener(const LabelRequest& request, std::vector<RasterInfo> files, LabelEncoding encoding)
      : request_(request) {
    const ClassLookup lookup = request.of_quantity ? ClassLookup::of_quantity()
                                                   : ClassLookup(request.declared, encoding, request.settings.ignore);
    for (RasterInfo& file : files) {
      if (request.pairing.by_place) {
        check_placed(file);
        extents_.add(rasters_.size(), extent_of(grid_of(file)), file.georeference.crs);
      }
      rasters_.push_back(std::make_shared<LabelRaster>(std::move(file), encoding, request.settings.nodata_value, lookup,
                                                       request.cache));
      rasters_.back()->set_preprocessing(request.settings.preprocess);
      if (request.of_quantity) rasters_.back()->ignore_values(request.settings.ignore);
    }
    const bool drops_strays = request.settings.unknown == UnknownLabels::ignore;
    if (!request.of_quantity && request.settings.preprocess.empty() && !drops_strays)
      clean_if_noisy(rasters_, encoding, trusted_codes(request, encoding));
  }

  std::vector<std::shared_ptr<Labels>> open() {
    std::vector<std::shared_ptr<Labels>> labels;
    for (size_t index = 0; index < request_.images.size(); ++index) {
      throw_if_interrupted();
      const RasterInfo& image = *request_.images[index];
      labels.emplace_back();
      survives(request_.on_fault,
               [&] { labels.back() = request_.pairing.by_place ? open_by_place(image) : open_own(image, index); });
    }
    if (request_.pairing.by_place) report_unpaired(labels);
    if (resampled_ > 0) {
      log::note(fmt::format("The labels of {} are on another grid, so each pixel takes {}",
                            count_of(resampled_, "image"),
                            any_averaged_ ? "the mean of the finer labels on it" : "the label under its centre"));
    }
    return labels;
  }

 private:
  std::shared_ptr<Labels> open_own(const RasterInfo& image, size_t index) {
    const RasterInfo& file = rasters_[index]->info();
    if (!needs_resampling(image, file)) {
      check_sizes(image, file, request_.settings.size_mismatch);
      return rasters_[index];
    }
    if (std::shared_ptr<Labels> labels = resample(image, {index})) return labels;
    throw Error("labels lie elsewhere than their image: " + describe_both(image, file),
                "check both files' georeferencing, and that they are paired as meant [labels.pair_by]");
  }

  std::shared_ptr<Labels> open_by_place(const RasterInfo& image) {
    check_placed(image);
    return resample(image, extents_.near(grid_of(image)));
  }

  // Null if none of the rasters reaches the image.
  std::shared_ptr<Labels> resample(const RasterInfo& image, const std::vector<size_t>& indices) {
    std::vector<LabelSource> sources;
    bool only_shifted = true;
    for (const size_t index : indices) {
      const GridMapping mapping(grid_of(rasters_[index]->info()), grid_of(image));
      const Window under = mapping.source_window(whole(image.size));
      if (under.empty()) continue;
      // A little more than the mesh shows, as edges bend between its points.
      const Window found = mapping.target_window(under);
      const Size room = mapping.shift() ? Size() : Size{1 + found.rows / 100, 1 + found.columns / 100};
      sources.push_back({rasters_[index], mapping, intersection(grown(found, room), whole(image.size))});
      only_shifted = only_shifted && mapping.shift();
      if (request_.of_quantity && image.georeference.transform) average_if_finer(sources.back(), image);
    }
    if (sources.empty()) return nullptr;
    if (request_.settings.pair_by == PairBy::automatic) check_side_by_side(image, sources);
    resampled_ += only_shifted ? 0 : 1;
    return std::make_shared<ResampledLabels>(std::move(sources), image.size, request_.cache);
  }

  void average_if_finer(LabelSource& source, const RasterInfo& image) {
    source.points = points_along_pixel(source.mapping);
    if (source.points == 1) return;
    source.mapping =
        GridMapping(grid_of(source.raster->info()), coarsened(grid_of(image), 1 / static_cast<double>(source.points)));
    any_averaged_ = true;
  }

  // Rasters on top of each other are more likely the labels of other dates than tiles.
  static void check_side_by_side(const RasterInfo& image, const std::vector<LabelSource>& sources) {
    for (auto first = sources.begin(); first != sources.end(); ++first) {
      for (auto second = first + 1; second != sources.end(); ++second) {
        const int64_t common = intersection(first->reach, second->reach).area();
        if (10 * common < 9 * std::max(first->reach.area(), second->reach.area()) || 4 * common < image.size.area())
          continue;
        throw Error(fmt::format("both '{}' and '{}' could be the labels of '{}'", first->raster->path().string(),
                                second->raster->path().string(), image.path.string()),
                    "name images and labels alike, or set labels.pair_by: place to lay the later over the earlier");
      }
    }
  }

  void report_unpaired(const std::vector<std::shared_ptr<Labels>>& labels) const {
    const int64_t count = std::ranges::count(labels, nullptr);
    if (count == 0) return;
    const RasterInfo& example = *request_.images[std::ranges::find(labels, nullptr) - labels.begin()];
    if (count == std::ssize(labels)) {
      throw Error("no labels lie on any image: " + describe_both(example, rasters_[0]->info()),
                  "check the files' georeferencing");
    }
    report_images_without_labels(count, std::ssize(labels), example.path, request_.settings.unpaired);
  }

  const LabelRequest& request_;
  std::vector<std::shared_ptr<LabelRaster>> rasters_;
  Extents extents_;
  int64_t resampled_ = 0;
  bool any_averaged_ = false;
};

}  // namespace

LabelSet open_raster_labels(const LabelRequest& request, std::vector<RasterInfo> files, LabelEncoding encoding) {
  note_vector_options(request.settings);
  return {RasterLabelOpener(request, std::move(files), encoding).open(), encoding, request.declared};
}

}  // namespace delta::imagery
