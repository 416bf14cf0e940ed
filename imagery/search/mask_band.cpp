#include "imagery/search/mask_band.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/wording.h"
#include "imagery/rasters/band_choice.h"
#include "imagery/scenes/composite.h"
#include "imagery/search/image_reading.h"

namespace delta::imagery {
namespace {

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

bool is_named_like_mask(const BandInfo& band) {
  const std::string name = lower_case(band.name);
  return name == "scl" || name.starts_with("qa") || name.ends_with("_qa") || name.find("mask") != std::string::npos ||
         name.starts_with("cloud");
}

}  // namespace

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
