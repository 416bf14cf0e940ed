#include "imagery/rasters/as_displayed.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/note_first.h"

namespace delta::imagery {
namespace {

bool is_grey(Color color) { return color == (color & 0xff) * 0x010101; }

bool shows_its_indices(const std::vector<Color>& palette) {
  for (size_t index = 0; index < palette.size(); ++index) {
    if (palette[index] != index * 0x010101) return false;
  }
  return true;
}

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

}  // namespace delta::imagery
