#include "imagery/rasters/orientation_tag.h"

#include <fmt/core.h>
#include <gdal.h>

#include <array>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "base/note_first.h"
#include "imagery/gdal/gdal_dataset.h"
#include "imagery/rasters/tiff_decoder.h"

namespace delta::imagery {
namespace {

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

void read_orientation(GDALDatasetH dataset, RasterInfo& info) {
  const Georeference& where = info.georeference;
  if (where.transform || !where.control_points.empty() || !where.rpc.empty()) return;
  const bool is_tiff = std::string_view(GDALGetDriverShortName(GDALGetDatasetDriver(dataset))) == "GTiff";
  // GDAL copies EXIF tags into a TIFF's own metadata, where no viewer looks.
  const int tag = is_tiff ? tiff_orientation(info.source())
                          : std::atoi(text_of(GDALGetMetadataItem(dataset, "EXIF_Orientation", nullptr)).c_str());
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
