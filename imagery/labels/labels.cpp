#include "imagery/labels/labels.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <type_traits>
#include <utility>

#include "base/collect.h"
#include "base/error.h"
#include "base/log.h"
#include "base/wording.h"
#include "imagery/gdal/gdal_dataset.h"
#include "imagery/rasters/band_choice.h"
#include "imagery/rasters/raster.h"

namespace delta::imagery {
namespace {

constexpr LabelCode kGrey = 0x010101;

int count_label_bands(const RasterInfo& info) {
  return static_cast<int>(info.bands.size()) - (info.alpha_band() ? 1 : 0);
}

void check_label_bands(const RasterInfo& info) {
  const int bands = count_label_bands(info);
  const PixelType type = info.bands[0].type;
  if (bands == 1 ? type < PixelType::complex64 : bands == 3 && type == PixelType::uint8) return;
  throw Error(fmt::format("'{}' cannot be labels: it has {}, where one band of class values or three of 8-bit colour "
                          "are expected",
                          info.path.string(), count_of(bands, "band")),
              "check that images and labels are not swapped");
}

// GeoTIFF pads its palettes with black, so black says nothing.
bool palettes_agree(const std::vector<Color>& first, const std::vector<Color>& second) {
  for (size_t index = 0; index < std::min(first.size(), second.size()); ++index) {
    if (first[index] != second[index] && first[index] != 0 && second[index] != 0) return false;
  }
  return true;
}

std::optional<LabelCode> nodata_code(const RasterInfo& info, const NodataValue& setting) {
  LabelCode code = 0;
  for (int band = 0; band < count_label_bands(info); ++band) {
    const std::optional<long double> nodata = nodata_of(info.bands[band], setting);
    // A float's extreme nodata values are unlabelled anyway, as they are no class value.
    if (!nodata || std::abs(*nodata) > 1e18 || *nodata != std::trunc(*nodata)) return std::nullopt;
    code = code * 256 + static_cast<LabelCode>(*nodata);
  }
  return code;
}

}  // namespace

LabelCode code_of_value(double value) {
  // Adding zero makes one code of both zeros.
  return std::abs(value) < 1e18 ? std::bit_cast<uint32_t>(static_cast<float>(value) + 0.0F) : kNoCode;
}

float value_of_code(LabelCode code) {
  return code == kNoCode ? std::numeric_limits<float>::quiet_NaN() : std::bit_cast<float>(static_cast<uint32_t>(code));
}

std::vector<LabelCode> label_codes_of(const ClassTable& classes, LabelEncoding encoding) {
  return collect(with_label_values(classes), [&](const MapClass& each) -> LabelCode {
    return encoding == LabelEncoding::color ? each.label_color.value_or(each.color) : each.value;
  });
}

int64_t LabelLevels::distance(LabelCode first, LabelCode second) const {
  if (!are_colours) return std::abs(first - second);
  const auto in_channel = [&](int shift) { return std::abs((first >> shift & 0xff) - (second >> shift & 0xff)); };
  return std::max({in_channel(0), in_channel(8), in_channel(16)});
}

LabelCode LabelLevels::nearest(LabelCode code) const {
  LabelCode best = kNoCode;
  int64_t least = INT64_MAX;
  int64_t second = INT64_MAX;
  for (const LabelCode level : codes) {
    const int64_t own = distance(code, level);
    second = std::min(second, std::max(least, own));
    if (own < least) best = level;
    least = std::min(least, own);
  }
  return least <= second / 2 ? best : kNoCode;
}

RasterInfo read_label_info(const std::filesystem::path& path) {
  try {
    RasterInfo info = read_raster_info(path);
    check_label_bands(info);
    return info;
  } catch (const Error&) {
    if (!is_vector_file(path)) throw;
    throw Error(fmt::format("'{}' is a vector file, but other labels of its set are rasters", path.string()),
                "choose one kind with labels.extension, or list the files");
  }
}

void check_sizes(const RasterInfo& image, const RasterInfo& labels, SizeMismatch size_mismatch) {
  if (image.size == labels.size) return;
  const std::string message = fmt::format("the labels '{}' are {}, but their image '{}' is {}", labels.path.string(),
                                          describe(labels.size), image.path.string(), describe(image.size));
  if (size_mismatch == SizeMismatch::error) {
    throw Error(message, "if both start at the same top left pixel, set labels.size_mismatch: crop");
  }
  const int64_t common = intersection(whole(image.size), whole(labels.size)).area();
  if (10 * common < 9 * std::max(image.size.area(), labels.size.area())) {
    log::warning(message, "they are cropped, not stretched: check that their pixels are of one size");
  } else {
    log::note("Cropping, as " + message + " [labels.size_mismatch]");
  }
}

LabelEncoding choose_encoding(const std::vector<RasterInfo>& files) {
  const std::vector<Color>* first_palette = nullptr;
  for (const RasterInfo& file : files) {
    if (count_label_bands(file) == 3) return LabelEncoding::color;
    if (file.palette.empty()) continue;
    if (first_palette == nullptr) first_palette = &file.palette;
    if (!palettes_agree(*first_palette, file.palette)) return LabelEncoding::color;
  }
  return LabelEncoding::index;
}

ClassLookup::ClassLookup(const ClassTable& classes, LabelEncoding encoding, const std::vector<int64_t>& ignored) {
  const std::vector<LabelCode> codes = label_codes_of(classes, encoding);
  for (size_t index = 0; index < classes.size(); ++index) {
    const MapClass& entry = classes[index];
    const LabelCode code = codes[index];
    if (const auto [earlier, is_new] = indices_.emplace(code, index); !is_new) {
      throw Error(fmt::format("the classes '{}' and '{}' both have the colour {}", classes[earlier->second].name,
                              entry.name, format_color(static_cast<Color>(code))),
                  "give each class its colour in the labels as label_color");
    }
  }
  for (const LabelCode code : ignored) indices_.erase(code);
}

ClassLookup ClassLookup::of_quantity() {
  ClassLookup lookup;
  lookup.is_of_quantity_ = true;
  return lookup;
}

int32_t ClassLookup::operator()(LabelCode code) const {
  if (is_of_quantity_) return code == kNoCode ? kNoClass : 0;
  const auto found = indices_.find(code);
  return found == indices_.end() ? kNoClass : found->second;
}

LabelRaster::LabelRaster(RasterInfo info, LabelEncoding encoding, const NodataValue& nodata, ClassLookup lookup,
                         const std::shared_ptr<RasterCache>& cache)
    : Labels(std::move(lookup)),
      info_(std::make_shared<const RasterInfo>(std::move(info))),
      encoding_(encoding),
      is_rgb_(count_label_bands(*info_) == 3),
      has_alpha_(info_->alpha_band().has_value()),
      nodata_(nodata_code(*info_, nodata)),
      raw_nodata_(nodata_) {
  DELTA_ASSERT(encoding != LabelEncoding::automatic);
  if (holds_quantity()) {
    if (is_rgb_) {
      throw Error(fmt::format("the labels '{}' are colours, but a quantity needs one band of values", path().string()),
                  "check that images and labels are not swapped, and that these are the values and not their picture");
    }
    if (const auto value = nodata_of(info_->bands[0], nodata)) missing_values_.push_back(static_cast<double>(*value));
  } else if (nodata_ && nodata.source == NodataValue::Source::file) {
    LabelCode code = *nodata_;
    if (is_rgb_ && encoding == LabelEncoding::index) code &= 0xff;
    if (!is_rgb_ && encoding == LabelEncoding::color) {
      code = code >= 0 && code < std::ssize(info_->palette) ? info_->palette[code] : code * kGrey;
    }
    if (class_of(code) != kNoClass) nodata_.reset();
  }
  raster_ = std::make_shared<const Raster>(info_, all_bands(*info_, Alpha::data), cache);
  if (info_->has_mask) mask_ = std::make_shared<const Raster>(info_, std::vector<int>{}, cache);
}

void LabelRaster::set_preprocessing(PreprocessingSteps steps) {
  if (!steps.empty() && encoding_ == LabelEncoding::color) {
    throw Error(fmt::format("the labels '{}' are read as colours, which cannot be preprocessed", path().string()),
                "remove labels.preprocess, or set labels.encoding: index");
  }
  steps_ = std::move(steps);
}

void LabelRaster::ignore_values(const std::vector<int64_t>& values) {
  for (const int64_t value : values) missing_values_.push_back(static_cast<double>(value));
}

template <class Sample>
LabelCode LabelRaster::code_of_quantity(Sample stored) const {
  const auto raw = static_cast<double>(stored);
  if (code_of_value(raw) == kNoCode) return kNoCode;
  for (const double missing : missing_values_) {
    // A nodata value such as -9999.9 was rounded when it was stored.
    if (std::is_same_v<Sample, float> ? code_of_value(missing) == code_of_value(raw) : missing == raw) return kNoCode;
  }
  return code_of_value(apply_steps(steps_, raw * info_->bands[0].scale + info_->bands[0].offset));
}

LabelCode LabelRaster::preprocessed(double raw) const {
  const bool substituted = has_step(steps_, PreprocessingStep::Kind::substitute);
  const double value = apply_steps(steps_, raw);
  if (raw_nodata_ && raw == static_cast<double>(*raw_nodata_) && (!substituted || std::isnan(value))) return kNoCode;
  if (std::isnan(value)) {
    throw Error(fmt::format("the labels '{}' hold {}, for which 'substitute' has no entry", path().string(), raw),
                "its mapping is indexed by the label's value, from 0; lengthen it, or set labels.nodata_value");
  }
  if (std::abs(value) >= 1e18) return kNoCode;
  if (std::abs(value - std::round(value)) > 1e-6) {
    throw Error(fmt::format("preprocessing turns the label {} of '{}' into {:g}, which is not a whole number", raw,
                            path().string(), value),
                "labels.preprocess must give the classes' values; for other targets, use a mapped loss");
  }
  const LabelCode code = std::llround(value);
  return code == nodata_ && (substituted || class_of(code) == kNoClass) ? kNoCode : code;
}

LabelCode LabelRaster::without_noise(LabelCode code) const {
  if (levels_.codes.empty() || code == kNoCode) return code;
  const LabelCode level = levels_.nearest(code);
  return level == nodata() ? kNoCode : level;
}

template <class Sample>
LabelCode LabelRaster::code_of(const Sample* pixel) const {
  if (has_alpha_ && pixel[is_rgb_ ? 3 : 1] == 0) return kNoCode;
  if (holds_quantity()) return code_of_quantity(pixel[0]);
  if constexpr (std::is_floating_point_v<Sample>) {
    if (!(std::abs(pixel[0]) < 1e18)) return kNoCode;
    if (steps_.empty() && pixel[0] != std::trunc(pixel[0])) {
      throw Error(fmt::format("the labels '{}' hold {}, which is not a whole number", path().string(), pixel[0]),
                  "if they hold a quantity, such as height, train with --quantity NAME (dataset.quantity); if they are "
                  "classes that were resampled, do that again with nearest neighbour");
    }
  }
  const auto channel = [&](int band) { return static_cast<LabelCode>(pixel[band]); };
  const LabelCode raw = is_rgb_ ? channel(0) << 16 | channel(1) << 8 | channel(2) : channel(0);
  if (!steps_.empty() && (!is_rgb_ || raw == channel(0) * kGrey)) return preprocessed(static_cast<double>(pixel[0]));
  if (raw == nodata_) return kNoCode;
  if (is_rgb_ == (encoding_ == LabelEncoding::color)) return raw;
  if (is_rgb_) {
    if (raw == channel(0) * kGrey) return channel(0);
    throw Error(fmt::format("the labels '{}' hold the colour {}, but are read as indices", path().string(),
                            format_color(static_cast<Color>(raw))),
                "set labels.encoding: color");
  }
  if (raw >= 0 && raw < std::ssize(info_->palette)) return info_->palette[raw];
  if (raw >= 0 && raw <= 255 && info_->palette.empty()) return raw * kGrey;
  throw Error(fmt::format("the labels '{}' hold {}, which has no colour", path().string(), raw),
              "use one kind of labels for the whole set, and say which with labels.encoding");
}

template <class Value, class Translate>
void LabelRaster::read(const Window& window, std::vector<Value>& values, Translate translate) const {
  const Value unlabelled = translate(kNoCode);
  values.assign(window.area(), unlabelled);
  const int64_t bands = raster_->band_count();
  raster_->for_each_real_run(window, [&](const auto* pixel, int64_t first, int64_t count) {
    for (int64_t index = first; index < first + count; ++index, pixel += bands) {
      // Labels come in long runs of one value.
      bool repeated = index > first;
      for (int64_t band = 0; repeated && band < bands; ++band) repeated = pixel[band] == pixel[band - bands];
      values[index] = repeated ? values[index - 1] : translate(without_noise(code_of(pixel)));
    }
  });
  if (!mask_) return;
  mask_->for_each_run<uint8_t>(window, [&](const uint8_t* mask, int64_t first, int64_t count) {
    for (int64_t index = 0; index < count; ++index) {
      if (mask[index] == 0) values[first + index] = unlabelled;
    }
  });
}

void LabelRaster::read_codes(const Window& window, std::vector<LabelCode>& codes) const {
  read(window, codes, [](LabelCode code) { return code; });
}

bool LabelRaster::surely_unlabelled(const Window& window) const {
  if (!raster_->stores_nothing_in(window)) return false;
  const Window inside = intersection(window, whole(size()));
  if (inside.empty()) return true;
  // All that is not stored reads alike.
  std::call_once(has_read_empty_, [&] {
    std::vector<LabelCode> codes;
    read_codes({inside.row, inside.column, 1, 1}, codes);
    is_empty_unlabelled_ = codes[0] == kNoCode;
  });
  return is_empty_unlabelled_;
}

void LabelRaster::read_classes(const Window& window, std::vector<int32_t>& classes) const {
  read(window, classes, [this](LabelCode code) { return class_of(code); });
}

}  // namespace delta::imagery
