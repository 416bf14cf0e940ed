#include "imagery/image_reading.h"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <regex>

#include "base/log.h"
#include "base/wording.h"
#include "imagery/composites/composite.h"
#include "imagery/locations.h"
#include "imagery/mask_band.h"
#include "imagery/products/products.h"

namespace delta::imagery {
namespace {

namespace fs = std::filesystem;

RasterInfo read_subdatasets(const HasSubdatasets& file, const fs::path& path, std::vector<std::string> names,
                            Resampling resampling) {
  const bool takes_all = names == std::vector<std::string>{"all"};
  std::vector<std::string> known;
  for (const Subdataset& part : file.parts()) known.push_back(part.name);
  std::vector<RasterInfo> parts;
  for (const std::string& name : takes_all ? known : names) {
    const auto part = std::ranges::find(file.parts(), name, &Subdataset::name);
    if (part == file.parts().end())
      throw Error(fmt::format("'{}' has no subdataset '{}'", path.string(), name), suggest_name(name, known));
    RasterInfo& info = parts.emplace_back(read_raster_info(part->location));
    for (size_t index = 0; index < info.bands.size(); ++index) {
      info.bands[index].name = info.bands.size() == 1 ? name : fmt::format("{}.{}", name, index + 1);
    }
  }
  const Grid grid =
      grid_of(*std::ranges::max_element(parts, {}, [](const RasterInfo& part) { return part.size.area(); }));
  // Such files also hold small tables, such as the bounds of their times.
  if (takes_all) std::erase_if(parts, [&](const RasterInfo& part) { return part.size != grid.size; });
  for (RasterInfo& part : parts) part = regridded(std::move(part), grid, resampling);
  RasterInfo stack = stacked_bands(std::move(parts));
  stack.path = path;
  return stack;
}

bool says_its_units(const BandInfo& band) {
  return band.is_scaled || band.scale != 1 || band.offset != 0 || !band.units.empty();
}

// A value is (raw + offset) * scale, and each of the two stays as the file has it unless it is given.
void rescale(BandInfo& band, const Reading& reading) {
  const double raw_offset = reading.offset.value_or(band.scale != 0 ? band.offset / band.scale : 0);
  band.scale = reading.scale.value_or(band.scale);
  band.offset = raw_offset * band.scale;
}

void warn_if_loose_sentinel2(const fs::path& path) {
  static const std::regex pattern(R"(T\d\d[A-Z]{3}_\d{8}T\d{6}_B[0-9A]{2}[_.])");
  if (!std::regex_search(path.filename().string(), pattern)) return;
  static std::once_flag warned;
  std::call_once(warned, [&] {
    log::warning(
        fmt::format(
            "'{}' is a Sentinel-2 band without its product's metadata, and since baseline 04.00 such values are "
            "1000 too high",
            path.string()),
        "name the .SAFE folder or zip; or set images.offset to -1000 or 0, and images.scale to 0.0001");
  });
}

// GDAL cannot name the sidecars of a URL with a query, and those of a TIFF or JPEG 2000 are not asked for.
void warn_if_sidecars_are_missed(const fs::path& path, const RasterInfo& info) {
  if (!is_url(path) || is_placed(info.georeference)) return;
  const std::string extension = lower_case(public_name(path).extension().string());
  const bool has_query = path.string().find('?') != std::string::npos;
  if (!has_query && extension != ".tif" && extension != ".tiff" && extension != ".jp2") return;
  static std::once_flag warned;
  std::call_once(warned, [&] {
    log::warning(fmt::format("'{}' holds no georeferencing, and no .aux.xml or world file is read beside such a URL",
                             public_name(path).string()),
                 "if it has one, download both, or serve a GeoTIFF");
  });
}

}  // namespace

RasterInfo read_image(const fs::path& path, ImageType type, const Reading& given, const Reading& trained) {
  const Resampling resampling = given.resampling.value_or(trained.resampling.value_or(Resampling::bilinear));
  std::optional<RasterInfo> info =
      read_product(path, {type, given.quality_mask.value_or(trained.quality_mask.value_or(false)), resampling});
  if (!info) {
    try {
      info = read_raster_info(path);
      warn_if_sidecars_are_missed(path, *info);
      if (!given.subdatasets.empty()) {
        throw Error(fmt::format("'{}' has no subdatasets to choose from", info->path.string()),
                    "remove images.subdatasets");
      }
    } catch (const HasSubdatasets& file) {
      if (given.subdatasets.empty() && trained.subdatasets.empty()) throw;
      info =
          read_subdatasets(file, path, given.subdatasets.empty() ? trained.subdatasets : given.subdatasets, resampling);
    }
    if (given.quality_mask == true) {
      throw Error(
          fmt::format("'{}' is no Landsat or Sentinel-2 product, so it has no quality mask", info->path.string()),
          "remove images.quality_mask, or give a mask of your own in images.sources");
    }
  }
  const bool is_bare = std::ranges::none_of(info->bands, says_its_units);
  if (is_bare && !given.offset && !trained.offset) warn_if_loose_sentinel2(path);
  for (const int index : all_bands(*info, Alpha::mask)) {
    BandInfo& band = info->bands[index];
    if (is_bare && (trained.scale || trained.offset)) rescale(band, trained);
    if (given.scale || given.offset) rescale(band, given);
    if (!given.units.empty()) band.units = given.units;
  }
  return with_own_mask(std::move(*info), given, trained);
}

void name_bands(RasterInfo& scene, const Reading& given, const Reading& trained,
                const std::vector<BandChoice>& chosen) {
  const bool has_names = std::ranges::any_of(scene.bands, [](const BandInfo& band) { return !band.name.empty(); });
  const std::vector<std::string>& names =
      !given.band_names.empty() || has_names ? given.band_names : trained.band_names;
  if (names.empty()) return;
  const auto has_count = [&](Alpha alpha) { return std::ssize(names) == count_data_bands(scene, alpha); };
  const bool names_all = has_count(Alpha::data) || has_count(Alpha::mask);
  const bool names_chosen = names.size() == chosen.size() &&
                            std::ranges::all_of(chosen, [](const BandChoice& band) { return band.index() == 0; });
  if (!names_all && !names_chosen) {
    if (given.band_names.empty()) return;
    throw Error(fmt::format("images.band_names has {}, but '{}' has {}", count_of(std::ssize(names), "name"),
                            scene.path.string(), count_of(count_data_bands(scene, Alpha::data), "band")),
                "give a name for each band of the file, or for each that images.bands chooses by number");
  }
  if (names_all && names_chosen && !std::ranges::is_sorted(chosen)) {
    throw Error("images.band_names could be in the order of the file's bands or of images.bands",
                "list the names in the file's order, and choose by them in images.bands");
  }
  const std::vector<int> bands = names_all ? all_bands(scene, Alpha::data) : choose_bands(scene, chosen, Alpha::data);
  for (size_t index = 0; index < names.size(); ++index) scene.bands[bands[index]].name = names[index];
}

}  // namespace delta::imagery
