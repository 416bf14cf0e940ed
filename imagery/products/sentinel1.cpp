// Sentinel-1 GRD: calibrated to sigma nought, and put on a UTM grid by its control points.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <sstream>
#include <utility>

#include "base/log.h"
#include "base/wording.h"
#include "imagery/products/readers.h"
#include "imagery/scenes/composite.h"
#include "imagery/scenes/ground.h"

namespace delta::imagery {
namespace {

namespace fs = std::filesystem;

// Between the two of the rising `places` around `place`: the first's index, and the share of the way to the next.
std::pair<size_t, double> locate(const std::vector<double>& places, double place) {
  const size_t after = std::ranges::upper_bound(places, place) - places.begin();
  if (after == 0 || after == places.size()) return {after == 0 ? 0 : after - 1, 0};
  return {after - 1, (place - places[after - 1]) / (places[after] - places[after - 1])};
}

double between(double first, double second, double share) { return first + share * (second - first); }

// The table of A, which is given at some pixels of some lines.
class CalibrationTable {
 public:
  CalibrationTable(const ProductFiles& files, const fs::path& path) {
    const auto numbers_in = [&](const CPLXMLNode* vector, const char* key) {
      std::vector<double> numbers;
      std::istringstream words(text_of(vector, key));
      for (std::string word; words >> word;) numbers.push_back(number_in(files, word, key));
      return numbers;
    };
    const XmlFile xml(path);
    for (const CPLXMLNode* vector : xml.elements("calibrationVector")) {
      lines_.push_back(number_in(files, text_of(vector, "line"), "line"));
      rows_.push_back({numbers_in(vector, "pixel"), numbers_in(vector, "sigmaNought")});
    }
    const auto is_whole = [](const Row& row) {
      return !row.pixels.empty() && row.pixels.size() == row.values.size() && std::ranges::is_sorted(row.pixels) &&
             std::ranges::min(row.values) > 0;
    };
    if (rows_.empty() || !std::ranges::is_sorted(lines_) || !std::ranges::all_of(rows_, is_whole)) {
      throw files.fault(fmt::format("has no usable table of sigmaNought in {}", path.filename().string()));
    }
  }

  void apply(const Window& window, std::span<float> values) const {
    std::optional<size_t> spread_for;
    std::vector<double> above;
    std::vector<double> below;
    for (int64_t row = 0; row < window.rows; ++row) {
      const auto [index, share] = locate(lines_, static_cast<double>(window.row + row));
      if (std::exchange(spread_for, index) != index) {
        above = spread(rows_[index], window);
        below = spread(rows_[std::min(index + 1, rows_.size() - 1)], window);
      }
      for (int64_t column = 0; column < window.columns; ++column) {
        float& value = values[row * window.columns + column];
        const double amplitude = value / between(above[column], below[column], share);
        value = static_cast<float>(amplitude * amplitude);
      }
    }
  }

 private:
  struct Row {
    std::vector<double> pixels;
    std::vector<double> values;
  };

  static std::vector<double> spread(const Row& row, const Window& window) {
    std::vector<double> values;
    for (int64_t column = window.column; column < window.end_column(); ++column) {
      const auto [index, share] = locate(row.pixels, static_cast<double>(column));
      values.push_back(between(row.values[index], row.values[std::min(index + 1, row.values.size() - 1)], share));
    }
    return values;
  }

  std::vector<double> lines_;
  std::vector<Row> rows_;
};

}  // namespace

RasterInfo read_sentinel1(const ProductFiles& files, const ProductRequest& request) {
  if (request.quality_mask) refuse_quality_mask(files.name, "radar products have none");
  if (!files.find(".tiff", "-slc-").empty()) {
    throw Error(fmt::format("'{}' is a Sentinel-1 SLC product, and delta reads GRD", files.name.string()),
                "download the GRD product, or process this one with ESA SNAP");
  }
  std::vector<RasterInfo> bands;
  std::optional<Grid> grid;
  for (const char* polarisation : {"VV", "VH", "HH", "HV"}) {
    const std::string tag = lower_case(fmt::format("-{}", polarisation));
    std::vector<fs::path> images = files.find(".tiff", "measurement/");
    std::erase_if(images, [&](const fs::path& image) {
      return lower_case(image.stem().string()).find(tag) == std::string::npos;
    });
    if (images.empty()) continue;
    const std::vector<fs::path> tables = files.find(lower_case("calibration-" + images[0].stem().string() + ".xml"));
    if (tables.empty()) throw files.fault(fmt::format("has no calibration table for {}", polarisation));
    RasterInfo band = read_raster_info(images[0]);
    if (!is_placed(band.georeference) || band.georeference.crs.empty()) throw files.fault("has no control points");
    band.bands = {
        {.name = polarisation, .type = band.bands[0].type, .nodata = 0, .common_name = lower_case(polarisation)}};
    if (!grid) grid = utm_grid_around(grid_of(band));
    const auto table = std::make_shared<const CalibrationTable>(files, tables[0]);
    RasterInfo calibrated = recomputed(
        std::move(band), [table](const Window& window, std::span<float> values) { table->apply(window, values); });
    calibrated.bands[0].units = kSigmaNought;
    bands.push_back(regridded(std::move(calibrated), *grid, request.resampling));
  }
  if (bands.empty()) throw files.fault("has no images in its measurement folder");
  log::note_first<CalibrationTable>(
      "Sentinel-1 is calibrated to sigma0 and placed by its control points. That is no terrain correction: "
      "hills stay displaced and brightened");
  RasterInfo product = stacked_bands(std::move(bands), NodataRule::any);
  product.path = files.name;
  return product;
}

}  // namespace delta::imagery
