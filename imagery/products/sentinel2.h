// Whether Sentinel-2's numbers hold the 1000 that ESA has added since baseline 04.00. Some providers remove it again,
// and their metadata does not always say so.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "imagery/rasters/raster_info.h"

namespace delta::imagery {

inline constexpr double kSentinel2Offset = -1000;
inline constexpr double kSentinel2Scale = 0.0001;

struct Sentinel2Clues {
  std::string name;  // for messages
  // Unset if the metadata does not say.
  std::optional<bool> lists_offset;
  std::string date;  // as 20240501, if known
};

// From a name such as S2A_MSIL2A_20240501T100031_N0510_R122. Unset if it has no baseline.
std::optional<bool> baseline_has_offset(const std::string& name);

// kSentinel2Offset or 0, to be added to the raw values. `files` are some of the scene's, of one band each, with its
// name. Unset if neither the clues nor the darkest pixels tell.
std::optional<double> sentinel2_offset(const Sentinel2Clues& clues, std::vector<RasterInfo> files);

[[noreturn]] void refuse_unknown_offset(const std::string& name);
// Throws if a model would have the offset `applied` to values that need another.
void check_trained_offset(const std::string& name, double needed, double applied);

// Whether the name is that of a band file of ESA's, such as T33TUL_20240501T100031_B04_10m.jp2.
bool is_sentinel2_band_file(const std::filesystem::path& path);
// As sentinel2_offset(), for such a file without its product. All bands of a scene get the same.
std::optional<double> offset_of_band_file(const std::filesystem::path& path);

}  // namespace delta::imagery
