#include "imagery/rasters/vrt_layout.h"

#include <cpl_conv.h>
#include <cpl_minixml.h>
#include <gdal.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <set>
#include <string_view>
#include <tuple>
#include <vector>

#include "imagery/gdal/gdal_dataset.h"
#include "imagery/grids/window_index.h"

namespace delta::imagery {
namespace {

int64_t within(double value, int64_t length) {
  return value > 0 ? static_cast<int64_t>(std::min(value, static_cast<double>(length))) : 0;
}

double number_at(const CPLXMLNode* node, const char* path) { return CPLAtof(CPLGetXMLValue(node, path, "0")); }

Window place_of(const CPLXMLNode* source, Size size) {
  if (CPLGetXMLNode(source, "DstRect") == nullptr) return whole(size);
  const double top = number_at(source, "DstRect.yOff");
  const double left = number_at(source, "DstRect.xOff");
  const int64_t row = within(top, size.rows);
  const int64_t column = within(left, size.columns);
  return {row, column, within(std::ceil(top + number_at(source, "DstRect.ySize")), size.rows) - row,
          within(std::ceil(left + number_at(source, "DstRect.xSize")), size.columns) - column};
}

// Empty unless the source's pixels are the VRT's.
Size block_of(const CPLXMLNode* source, Size size) {
  if (number_at(source, "SrcRect.xSize") != number_at(source, "DstRect.xSize")) return {};
  return {within(number_at(source, "SourceProperties.BlockYSize"), size.rows),
          within(number_at(source, "SourceProperties.BlockXSize"), size.columns)};
}

bool is_aligned(const CPLXMLNode* source, Size block) {
  const auto fits = [&](const char* to, const char* from, int64_t side) {
    return std::fmod(number_at(source, to) - number_at(source, from), static_cast<double>(side)) == 0;
  };
  return fits("DstRect.yOff", "SrcRect.yOff", block.rows) && fits("DstRect.xOff", "SrcRect.xOff", block.columns);
}

}  // namespace

// GDAL's own test for empty ground passes over a source whose file is missing, which must be an error.
void read_vrt_layout(GDALDatasetH dataset, RasterInfo& info) {
  const GdalFailures silenced;
  const CPLXMLTreeCloser tree(CPLParseXMLFile(GDALGetDescription(dataset)));
  const CPLXMLNode* root = tree ? CPLGetXMLNode(tree.get(), "=VRTDataset") : nullptr;
  // Warped, derived and raw bands have pixels where they have no source.
  const auto is_plain = [](const CPLXMLNode* node) {
    const std::string_view kind = CPLGetXMLValue(node, "subClass", "");
    return kind.empty() || kind == "VRTSourcedRasterBand";
  };
  if (root == nullptr || !is_plain(root)) return;
  std::vector<Window> places;
  std::set<std::tuple<int64_t, int64_t, int64_t, int64_t>> seen;
  Size block;
  bool are_aligned = true;
  for (const CPLXMLNode* band = root->psChild; band != nullptr; band = band->psNext) {
    if (!EQUAL(band->pszValue, "VRTRasterBand")) continue;
    if (!is_plain(band)) return;
    for (const CPLXMLNode* source = band->psChild; source != nullptr; source = source->psNext) {
      if (!std::string_view(source->pszValue).ends_with("Source")) continue;
      const Window place = place_of(source, info.size);
      if (!place.empty() && seen.emplace(place.row, place.column, place.rows, place.columns).second)
        places.push_back(place);
      if (block.area() == 0) block = block_of(source, info.size);
      are_aligned = are_aligned && block_of(source, info.size) == block && is_aligned(source, block);
    }
  }
  info.sources = std::make_shared<const WindowIndex>(std::move(places));
  // The VRT's own blocks are small, and each would have a whole block of its source decoded again.
  constexpr int64_t kMostSamples = 128 << 20;
  if (block.area() == 0 || block.area() > kMostSamples / std::ssize(info.bands)) return;
  info.stored_block = block;
  info.has_aligned_sources = are_aligned;
}

}  // namespace delta::imagery
