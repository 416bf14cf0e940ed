// Sentinel-2 at levels 1C and 2A, in the SAFE layout of one granule.
#include "imagery/products/sentinel2.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <mutex>
#include <regex>
#include <span>

#include "base/faults.h"
#include "base/files/buckets.h"
#include "base/files/places.h"
#include "base/log.h"
#include "base/wording.h"
#include "imagery/gdal/locations.h"
#include "imagery/products/readers.h"
#include "imagery/rasters/spectrum.h"
#include "imagery/scenes/value_samples.h"

namespace delta::imagery {
namespace {

// Those first that are dark on most ground. The atmospheric correction often takes too much from B01 and B09.
constexpr std::array kDarkBands = {"B10", "B04", "B12", "B02", "B03", "B11", "B05",
                                   "B08", "B8A", "B06", "B07", "B01", "B09"};

// With the offset, 900 is a reflectance of -0.01, which only a few pixels in deep shadows have.
bool are_too_dark_for_offset(std::vector<RasterInfo> files) {
  constexpr float kDark = 900;
  constexpr size_t kMostBands = 3;
  const auto rank = [](const RasterInfo& file) {
    return std::ranges::find(kDarkBands, file.bands[0].name) - kDarkBands.begin();
  };
  std::ranges::stable_sort(files, {}, rank);
  // A small crop costs nothing, and may be dark in only one band.
  const bool is_small = !files.empty() && files[0].size.area() <= 512 * 512;
  if (!is_small && files.size() > kMostBands) files.resize(kMostBands);
  // Without the offset the cirrus band is near 0 everywhere, so it settles the matter alone.
  if (!files.empty() && files[0].bands[0].name == "B10") files.resize(1);
  return std::ranges::any_of(files, [&](RasterInfo& file) {
    file.bands = {{.type = file.bands[0].type, .nodata = 0}};
    const std::vector<float> values = sorted_values(sample_windows(file, {0})[0]);
    return !values.empty() && values[values.size() / 50] < kDark;
  });
}

const std::regex& band_file_pattern() {
  static const std::regex pattern(R"((.*T\d\d[A-Z]{3}_(\d{8})T\d{6}_)(B[0-9][0-9A])([_.].*))");
  return pattern;
}

std::optional<bool> metadata_lists_offset(const fs::path& file) {
  // As in S2A_….SAFE/GRANULE/L2A_…/IMG_DATA/R10m.
  constexpr int kMostLevels = 5;
  std::error_code unreachable;
  fs::path folder = is_remote(file) ? fs::path() : fs::absolute(file, unreachable).parent_path();
  for (int level = 0; level < kMostLevels && folder.has_relative_path(); ++level, folder = folder.parent_path()) {
    for (const auto& [name, key] :
         {std::pair("MTD_MSIL2A.xml", "BOA_ADD_OFFSET"), {"MTD_MSIL1C.xml", "RADIO_ADD_OFFSET"}}) {
      if (fs::is_regular_file(folder / name, unreachable)) return !XmlFile(folder / name).elements(key).empty();
    }
  }
  return baseline_has_offset(public_name(file).string());
}

// Whichever bands are asked for, the same are looked at.
std::vector<RasterInfo> bands_beside(const fs::path& path, const std::smatch& parts) {
  std::vector<RasterInfo> files;
  for (const char* band : kDarkBands) {
    const std::string own = path.filename().string();
    const fs::path file =
        path.parent_path() / (parts.str(1) + band + own.substr(std::min<size_t>(parts.position(4), own.size())));
    survives([](const Error&) {}, [&] { files.emplace_back(read_raster_info(file)).bands[0].name = band; });
  }
  return files;
}

// Level 2A has most bands at several resolutions.
constexpr std::array kFinestFirst = {"", "_10m", "_20m", "_60m"};
constexpr std::array kCoarsestFirst = {"", "_60m", "_20m", "_10m"};

std::optional<fs::path> file_of(const ProductFiles& files, const char* band,
                                const std::array<const char*, 4>& resolutions = kFinestFirst) {
  for (const char* resolution : resolutions) {
    for (const char* extension : {".jp2", ".tif"}) {
      const std::vector<fs::path> found =
          files.find(lower_case(fmt::format("_{}{}{}", band, resolution, extension)), "img_data/");
      if (found.size() > 1) throw files.fault("has several granules, as before December 2016");
      if (!found.empty()) return found[0];
    }
  }
  return std::nullopt;
}

// Some providers remove the offset from the pixels, and leave the metadata as it is.
bool has_lost_offset(const ProductFiles& files) {
  std::vector<RasterInfo> samples;
  // Level 1C has a cirrus band, and level 2A has the others at 60 m, so little is decoded.
  for (const char* band : {"B10", "B04", "B12", "B02"}) {
    const std::optional<fs::path> file = file_of(files, band, kCoarsestFirst);
    if (file) samples.emplace_back(read_raster_info(*file)).bands[0].name = band;
  }
  return sentinel2_offset({files.name.string(), true}, std::move(samples)) == 0;
}

}  // namespace

RasterInfo read_sentinel2(const ProductFiles& files, const ProductRequest& request) {
  const XmlFile metadata(files.folder / files.metadata);
  const bool is_level_2 = lower_case(files.metadata.string()).ends_with("2a.xml");
  std::vector<const CPLXMLNode*> divisors;
  for (const char* key : {"BOA_QUANTIFICATION_VALUE", "L2A_BOA_QUANTIFICATION_VALUE", "QUANTIFICATION_VALUE"}) {
    if (divisors.empty()) divisors = metadata.elements(key);
  }
  const double divisor = number_in(files, divisors.empty() ? "" : text_of(divisors[0]), "QUANTIFICATION_VALUE");
  if (divisor <= 0) throw files.fault("has a QUANTIFICATION_VALUE that is not above 0");
  // Products before baseline 04.00 have none.
  const char* offset_key = is_level_2 ? "BOA_ADD_OFFSET" : "RADIO_ADD_OFFSET";
  std::map<std::string, double> offsets;
  for (const CPLXMLNode* offset : metadata.elements(offset_key)) {
    offsets[text_of(offset, "band_id")] = number_in(files, text_of(offset), offset_key);
  }

  const bool lists_offset = std::ranges::any_of(offsets, [](const auto& entry) { return entry.second != 0; });
  if (lists_offset && !request.has_own_offset && has_lost_offset(files)) offsets.clear();

  const std::span<const SensorBand> known = bands_of(Sensor::sentinel2);
  const std::vector<const CPLXMLNode*> listed = metadata.elements("IMAGE_FILE");
  std::vector<std::string> missing;
  std::vector<ProductBand> bands;
  for (size_t id = 0; id < known.size(); ++id) {
    const std::optional<fs::path> file = file_of(files, known[id].name);
    const auto is_its_file = [&](const CPLXMLNode* entry) {
      return fs::path(text_of(entry)).filename().string().find(std::string("_") + known[id].name) != std::string::npos;
    };
    if (!file && std::ranges::any_of(listed, is_its_file)) missing.emplace_back(known[id].name);
    if (!file) continue;
    if (!offsets.empty() && !offsets.contains(std::to_string(id))) {
      throw files.fault(fmt::format("has no {} for {}", offset_key, known[id].name));
    }
    bands.push_back({*file,
                     {.name = known[id].name,
                      .scale = 1 / divisor,
                      .offset = offsets.empty() ? 0 : offsets.at(std::to_string(id)) / divisor,
                      .common_name = known[id].common_name,
                      .units = is_level_2 ? kSurfaceReflectance : kToaReflectance,
                      .wavelength = known[id].wavelength}});
  }
  if (bands.empty()) throw files.fault("has no band files in IMG_DATA");
  files.warn_of_missing(missing);
  const std::optional<fs::path> classes = file_of(files, "SCL");
  if (request.quality_mask && !classes) refuse_quality_mask(files.name, "only level 2A has scene classes (SCL)");
  const auto mask = request.quality_mask ? std::optional(QualityMask{*classes, is_bad_scene_class}) : std::nullopt;
  return stack_product(files.name, bands, mask, request.resampling);
}

std::optional<bool> baseline_has_offset(const std::string& name) {
  static const std::regex baseline(R"(_N(0\d)\.?\d\d(?![0-9A-Za-z]))");
  std::smatch parts;
  return std::regex_search(name, parts, baseline) ? std::optional(parts.str(1) >= "04") : std::nullopt;
}

std::optional<double> sentinel2_offset(const Sentinel2Clues& clues, std::vector<RasterInfo> files) {
  if (clues.lists_offset == false) return 0;
  if (are_too_dark_for_offset(std::move(files))) {
    log::note_first<Sentinel2Clues>(
        fmt::format("The darkest pixels of '{}' show that its values lack Sentinel-2's offset of 1000 [images.offset]",
                    clues.name));
    return 0;
  }
  // Earlier scenes have been processed again with later baselines.
  constexpr const char* kFirstDayOfBaseline4 = "20220125";
  return clues.lists_offset || clues.date >= kFirstDayOfBaseline4 ? std::optional(kSentinel2Offset) : std::nullopt;
}

void refuse_unknown_offset(const std::string& name) {
  throw Error(
      fmt::format("neither the metadata nor the darkest pixels of '{}' tell whether its values hold Sentinel-2's "
                  "offset of 1000",
                  name),
      "name the .SAFE product; or set images.offset to -1000 for baseline 04.00 and later, and else to 0");
}

void check_trained_offset(const std::string& name, double needed, double applied) {
  if (std::abs(needed - applied) < 0.5) return;
  throw Error(fmt::format("the values of '{}' need an offset of {:g}, but for this model they would get {:g}", name,
                          needed, applied + 0.0),
              fmt::format("set images.offset: {:g} if its training values were free of Sentinel-2's offset, or {:g} if "
                          "its training images were like this one; or train it again",
                          needed, applied + 0.0));
}

bool is_sentinel2_band_file(const fs::path& path) {
  constexpr size_t kLongestName = 255;
  const std::string name = public_name(path).filename().string();
  return name.size() <= kLongestName && name.find("_B") != name.npos && std::regex_match(name, band_file_pattern());
}

std::optional<double> offset_of_band_file(const fs::path& path) {
  const std::string name = public_name(path).filename().string();
  std::smatch parts;
  DELTA_ASSERT(std::regex_match(name, parts, band_file_pattern()));
  // Level 2A keeps each resolution apart, and its coarse bands alone may be bright.
  static const std::regex resolution(R"(([_R])[126]0m)");
  const std::string finest = std::regex_replace(path.string(), resolution, "$0110m");
  const fs::path judged =
      finest != path.string() && !is_url(path) && is_folder(fs::path(finest).parent_path()) ? fs::path(finest) : path;
  const std::string scene = (judged.parent_path() / parts.str(1)).string();
  static std::mutex mutex;
  static std::map<std::string, std::optional<double>> known;
  const std::scoped_lock lock(mutex);
  if (!known.contains(scene)) {
    const std::optional<bool> lists_offset = metadata_lists_offset(path);
    std::vector<RasterInfo> files;
    if (lists_offset != false) files = bands_beside(judged, parts);
    if (lists_offset != false && judged != path)
      std::ranges::move(bands_beside(path, parts), std::back_inserter(files));
    known[scene] = sentinel2_offset({public_name(path).string(), lists_offset, parts.str(2)}, std::move(files));
  }
  return known.at(scene);
}

}  // namespace delta::imagery
