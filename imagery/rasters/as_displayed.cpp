#include "imagery/rasters/as_displayed.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "base/log.h"
#include "imagery/gdal/gdal_api.h"
#include "imagery/rasters/tiff_decoder.h"

namespace delta::imagery {
namespace {

bool shows_its_indices(const std::vector<Color>& palette) {
  for (size_t index = 0; index < palette.size(); ++index) {
    if (palette[index] != index * 0x010101) return false;
  }
  return true;
}

// By the tag's value, from 1.
constexpr std::array<OrientationTag, 8> kOrientations = {{{false, false, false},
                                                          {false, false, true},
                                                          {false, true, true},
                                                          {false, true, false},
                                                          {true, false, false},
                                                          {true, false, true},
                                                          {true, true, true},
                                                          {true, true, false}}};

}  // namespace

void expand_palette(RasterInfo& info) {
  const size_t bands = info.bands.size() - (info.alpha_band() ? 1 : 0);
  if (bands > 1 || shows_its_indices(info.palette)) return;
  const bool has_colors = !std::ranges::all_of(info.palette, is_grey);
  // A TIFF in which 0 is white gets a table from GDAL, whose colours have only 8 bits.
  if (!has_colors && info.palette.size() > 256 && info.palette.front() == 0xffffff && info.palette.back() == 0) {
    info.bands[0].scale = -1;
    info.bands[0].offset = static_cast<double>(info.palette.size() - 1);
    return;
  }
  log::note_first<struct ExpandedPalette>(
      fmt::format("'{}' is read as the {} of its colour table [images.expand_palette]", info.path.string(),
                  has_colors ? "red, green and blue" : "greys"));
  // GDAL's mask band stands for a nodata index and for alpha.
  info.has_mask = info.has_mask || info.bands[0].nodata || info.alpha_band() || !info.clear_colors.empty();
  const std::vector<BandInfo> colors = {{.common_name = "red"}, {.common_name = "green"}, {.common_name = "blue"}};
  info.bands = has_colors ? colors : std::vector<BandInfo>(1);
  for (BandInfo& band : info.bands) band.has_default_color = has_colors;
  info.is_expanded = true;
}

void look_up_colors(const RasterInfo& info, std::span<const uint16_t> indices, const std::vector<int>& channels,
                    std::byte* pixels) {
  for (const uint16_t index : indices) {
    const Color color = index < info.palette.size() ? info.palette[index] : 0;
    for (const int channel : channels) *pixels++ = static_cast<std::byte>(color >> (16 - 8 * channel));
  }
}

void mask_clear_colors(const RasterInfo& info, std::span<const uint16_t> indices, std::byte* mask) {
  for (size_t pixel = 0; pixel < indices.size(); ++pixel) {
    if (std::ranges::binary_search(info.clear_colors, indices[pixel])) mask[pixel] = std::byte{0};
  }
}

void read_orientation(GDALDatasetH dataset, RasterInfo& info) {
  const Georeference& where = info.georeference;
  if (where.transform || !where.control_points.empty() || !where.rpc.empty()) return;
  // GDAL copies EXIF tags into a TIFF's own metadata, where no viewer looks.
  const int tag = driver_of(dataset) == "GTiff" ? tiff_orientation(info.source())
                                                : std::atoi(metadata_of(dataset, "EXIF_Orientation").c_str());
  if (tag < 2 || tag > std::ssize(kOrientations)) return;
  info.orientation = kOrientations.at(tag - 1);
  if (info.orientation.is_transposed) std::swap(info.size.rows, info.size.columns);
  log::note_first<OrientationTag>(
      fmt::format("'{}' is turned as its orientation tag says, as a picture viewer shows it", info.path.string()));
}

Window as_stored(const Window& shown, const RasterInfo& info) {
  const OrientationTag& turn = info.orientation;
  const int64_t row = turn.has_rows_reversed ? info.size.rows - shown.end_row() : shown.row;
  const int64_t column = turn.has_columns_reversed ? info.size.columns - shown.end_column() : shown.column;
  return turn.is_transposed ? Window{column, row, shown.columns, shown.rows}
                            : Window{row, column, shown.rows, shown.columns};
}

}  // namespace delta::imagery
