#include "imagery/search/image_reading.h"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <string>
#include <utility>

#include "base/collect.h"
#include "base/error.h"
#include "base/files/buckets.h"
#include "base/log.h"
#include "base/wording.h"
#include "imagery/gdal/files_behind.h"
#include "imagery/gdal/locations.h"
#include "imagery/products/products.h"
#include "imagery/products/sentinel2.h"
#include "imagery/rasters/as_displayed.h"
#include "imagery/rasters/band_choice.h"
#include "imagery/rasters/band_identity.h"
#include "imagery/rasters/band_matching.h"
#include "imagery/scenes/composite.h"

namespace delta::imagery {
namespace {

RasterInfo read_subdatasets(const HasSubdatasets& file, const fs::path& path, std::vector<std::string> names,
                            Resampling resampling) {
  const bool takes_all = names == std::vector<std::string>{"all"};
  const std::vector<std::string> known = collect(file.parts(), &Subdataset::name);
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
  identify_by_names(stack.bands, path);
  return stack;
}

bool has_stated_units(const BandInfo& band) {
  return band.is_scaled || band.scale != 1 || band.offset != 0 || !band.units.empty();
}

// A value is (raw + offset) * scale, and each of the two stays as the file has it unless it is given.
void rescale(BandInfo& band, const Reading& reading) {
  const double raw_offset = reading.offset.value_or(band.scale != 0 ? band.offset / band.scale : 0);
  const double scale = reading.scale.value_or(band.scale);
  // Ten thousand times a reflectance is none.
  if (is_reflectance(band.units) && (scale > 2 * band.scale || scale < band.scale / 2)) band.units.clear();
  band.scale = scale;
  band.offset = raw_offset * band.scale;
}

// Reflectance, as in the band's product.
void calibrate_sentinel2_band(BandInfo& band, const fs::path& path, const Reading& trained) {
  const std::string name = public_name(path).string();
  const std::optional<double> offset = offset_of_band_file(path);
  if (!offset && !trained.offset) refuse_unknown_offset(name);
  if (trained.offset || trained.calibration != Calibration::corrected) {
    if (offset) check_trained_offset(name, *offset, trained.offset.value_or(0));
    return;
  }
  band.scale = kSentinel2Scale;
  band.offset = offset.value_or(0) * kSentinel2Scale;
  band.units = kReflectance;
  log::note_first<struct Sentinel2BandFile>(fmt::format(
      "'{}' is a band of Sentinel-2, with an offset of {:g} and a scale of {:g} [images.offset, images.scale]", name,
      offset.value_or(0), trained.scale.value_or(kSentinel2Scale)));
}

// As from gdalbuildvrt -separate. Each band has its own file's offset, since a stack may span baselines.
void calibrate_sentinel2_stack(RasterInfo& info, const Reading& trained) {
  const auto may_be_one = [](const BandInfo& band) { return band.type == PixelType::uint16 && band.wavelength > 0; };
  if (lower_case(info.path.extension().string()) != ".vrt" || !std::ranges::all_of(info.bands, may_be_one)) return;
  const std::vector<VrtSource> sources = vrt_sources(info.source());
  const auto is_band_file = [](const VrtSource& source) {
    return source.is_copied && !is_bucket_url(source.file) && is_sentinel2_band_file(source.file);
  };
  if (sources.size() != info.bands.size() || !std::ranges::all_of(sources, is_band_file)) return;
  for (size_t index = 0; index < sources.size(); ++index)
    calibrate_sentinel2_band(info.bands[index], sources[index].file, trained);
}

// The sidecars of a TIFF or JPEG 2000 on a server are only asked for now, as that is slow. GDAL cannot name those of a
// URL with a query.
void look_for_sidecars(const fs::path& path, RasterInfo& info) {
  if (!is_url(path) || is_placed(info.georeference)) return;
  if (path.string().find('?') == std::string::npos) {
    const fs::path name = info.path;
    info = read_raster_info(gdal_name(path));
    info.location = std::exchange(info.path, name);
    return;
  }
  static std::once_flag warned;
  std::call_once(warned, [&] {
    log::warning(fmt::format("'{}' holds no georeferencing, and no .aux.xml or world file is read beside such a URL",
                             public_name(path).string()),
                 "if it has one, download both, or serve a GeoTIFF");
  });
}

int index_of_mask(const RasterInfo& file, const BandChoice& band) {
  const std::string* name = std::get_if<std::string>(&band);
  const int index = name != nullptr ? find_band(file, *name).value_or(-1) : std::get<int>(band) - 1;
  if (index >= 0 && index < std::ssize(file.bands)) return index;
  throw Error(fmt::format("'{}' has no band {} to be masked by: it has {}", file.path.string(),
                          name != nullptr ? "'" + *name + "'" : std::to_string(index + 1),
                          count_of(std::ssize(file.bands), "band")),
              "give the band's number or name as mask.band, or set that to none to do without; a mask in a file of its "
              "own is a source's mask.files");
}

bool hides_nothing(const MaskBand& mask) { return mask.values.empty() && mask.bits.empty(); }

// The image masked by its own band, if `given` or else the model's reading asks for that.
RasterInfo with_own_mask(RasterInfo image, const Reading& given, const Reading& trained) {
  const MaskBand usual = trained.mask.value_or(MaskBand());
  MaskBand mask = given.mask.value_or(usual);
  if (mask == MaskBand()) return image;
  if (!mask.band) mask.band = usual.band;
  if (hides_nothing(mask)) mask = {mask.band, usual.values, usual.bits};
  if (!mask.band || hides_nothing(mask)) {
    throw Error(mask.band ? "the images' mask hides nothing" : "the images' mask names no band",
                "give its band, and the 'values' or 'bits' that mark clouds, as in mask: {band: 8, values: [2, 4]}");
  }
  RasterInfo codes = image;
  name_bands(codes, given, trained, {});
  // Each code counts as it is stored.
  for (BandInfo& band : codes.bands) band = {.name = band.name, .type = band.type};
  return masked_by_codes(std::move(image), std::move(codes), mask.band, mask.values, mask.bits);
}

bool is_named_like_mask(const BandInfo& band) {
  const std::string name = lower_case(band.name);
  return name == "scl" || name.starts_with("qa") || name.ends_with("_qa") || name.find("mask") != std::string::npos ||
         name.starts_with("cloud");
}

}  // namespace

RasterInfo read_image(const fs::path& path, ImageType type, const Reading& given, const Reading& trained) {
  const Resampling resampling = resampling_for(given, trained);
  std::optional<RasterInfo> info =
      read_product(path, {type, given.quality_mask.value_or(trained.quality_mask.value_or(false)), resampling,
                          trained.calibration, given.offset.has_value(), trained.offset});
  if (!info) {
    try {
      info = read_raster_info(path);
      look_for_sidecars(path, *info);
      if (given.expand_palette.value_or(trained.expand_palette.value_or(true))) expand_palette(*info);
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
  const bool lacks_units = std::ranges::none_of(info->bands, has_stated_units);
  if (lacks_units && !given.offset && trained.calibration != Calibration::none && info->bands.size() == 1 &&
      info->bands[0].type == PixelType::uint16 && is_sentinel2_band_file(path))
    calibrate_sentinel2_band(info->bands[0], path, trained);
  if (lacks_units && !given.offset && !trained.offset && trained.calibration == Calibration::corrected)
    calibrate_sentinel2_stack(*info, trained);
  for (const int index : all_bands(*info, Alpha::mask)) {
    BandInfo& band = info->bands[index];
    if (lacks_units && (trained.scale || trained.offset)) rescale(band, trained);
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
  RasterInfo renamed = scene;
  rename_bands(renamed, bands, names);
  // A model's names give way to what the file says of itself.
  const auto agree = [](const BandInfo& own, const BandInfo& named) {
    return !is_identified(own) || !measure_differently(own, named);
  };
  if (!given.band_names.empty() || std::ranges::equal(scene.bands, renamed.bands, agree)) scene = std::move(renamed);
}

RasterInfo masked_by_codes(RasterInfo raster, RasterInfo mask, const std::optional<BandChoice>& band,
                           const std::vector<int64_t>& values, const std::vector<int64_t>& bits) {
  const int index = band ? index_of_mask(mask, *band) : 0;
  return masked(
      std::move(raster), std::move(mask),
      [values, bits](int64_t code) {
        return std::ranges::count(values, code) > 0 ||
               std::ranges::any_of(bits, [&](int64_t bit) { return (code >> bit & 1) != 0; });
      },
      index);
}

BandChoice plain_mask_band(const RasterInfo& image) {
  if (std::ranges::count_if(image.bands, is_named_like_mask) == 1)
    return std::ranges::find_if(image.bands, is_named_like_mask)->name;
  throw Error(
      fmt::format("'{}' is named as its own mask, but nothing says which of its {} bands that is", image.path.string(),
                  image.bands.size()),
      fmt::format("name the band in place of the files, as in mask: {{band: {}, values: [...]}}", image.bands.size()));
}

std::vector<BandChoice> excluding_mask(std::vector<BandChoice> excluded, const std::vector<BandChoice>& chosen,
                                       const Reading& reading) {
  if (chosen.empty() && reading.mask && reading.mask->band) excluded.push_back(*reading.mask->band);
  return excluded;
}

}  // namespace delta::imagery
