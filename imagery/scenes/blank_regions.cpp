#include "imagery/scenes/blank_regions.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <iterator>
#include <limits>
#include <set>
#include <string>
#include <utility>

#include "base/collect.h"
#include "base/error.h"
#include "base/log.h"
#include "imagery/rasters/raster.h"
#include "imagery/scenes/value_samples.h"

namespace delta::imagery {
namespace {

// Regions are measured within this distance of a square.
constexpr int64_t kMargin = 64;
constexpr int64_t kLargeRegion = 256;
// The least size at the raster's edge, where a collar may be thin, and in rasters where blank is never a real value.
constexpr int64_t kSmallRegion = 16;
constexpr int64_t kCornerRegion = 1024;
// Larger than most white roofs, and than most shadows that compression has flattened.
constexpr int64_t kVeryLargeRegion = 2048;
// Lossy compression shifts a flat area by this much, and leaves a fringe of noise in the blocks that its rim crosses.
constexpr float kLossyShift = 2;
constexpr int64_t kFringeWidth = 20;
constexpr float kMostFringeNoise = 32;

int value_of(Blank blank) { return blank == Blank::white ? UINT8_MAX : 0; }

// Resampling mixes fill such as -9999 into the pixels along its rim, which then lie below this in every band.
constexpr float kMixedWithFill = -50;
// The distances from negative fill of pixels that are mixed with it, and of other negative ones.
constexpr float kMixedDistance = std::numeric_limits<float>::min();
constexpr float kLeastDistance = 2 * kMixedDistance;

// How far a pixel is from blank, in the band that is farthest. One that is blank by being negative gives its value.
template <class Sample>
float distance_from(Blank blank, const Sample* samples, int64_t bands) {
  const auto [lowest, highest] = std::minmax_element(samples, samples + bands);
  const auto low = static_cast<float>(*lowest);
  const auto high = static_cast<float>(*highest);
  if (blank == Blank::negative) {
    if (low == high && high < 0) return high;
    return high < kMixedWithFill ? kMixedDistance : std::max(kLeastDistance, high);
  }
  const auto value = static_cast<float>(value_of(blank));
  return std::max(std::max(0.0F, high - value), value - low);
}

bool may_be_negative(PixelType type) {
  return type == PixelType::int16 || type == PixelType::int32 || type == PixelType::float32 ||
         type == PixelType::float64;
}

// Whether a pixel has one negative value in its first three bands, or is mixed with one.
bool may_have_negative_fill(const Pixels& pixels) {
  const size_t bands = pixels.values.size() / std::max<size_t>(1, pixels.valid.size());
  for (size_t at = 0; at < pixels.values.size(); at += bands) {
    const float* values = &pixels.values[at];
    if (values[0] == values[1] && values[0] == values[2] && values[0] < 0) return true;
    if (std::max({values[0], values[1], values[2]}) < kMixedWithFill) return true;
  }
  return false;
}

}  // namespace

// The large blank regions in and around one square.
class BlankRegions::Neighbourhood {
 public:
  Neighbourhood(const BlankRegions& owner, const Window& square)
      : size_(owner.raster_->size()),
        window_(intersection(grown(square, {kMargin, kMargin}), whole(size_))),
        distances_(window_.area()),
        region_sizes_(window_.area()) {
    const int64_t bands = owner.raster_->band_count();
    owner.raster_->for_each_real_run(window_, [&](const auto* samples, int64_t first, int64_t count) {
      for (int64_t pixel = first; pixel < first + count; ++pixel, samples += bands)
        distances_[pixel] = distance_from(owner.blank_, samples, bands);
    });
    is_lossy_ = owner.raster_->is_lossy_picture();
    if (is_lossy_)
      std::ranges::replace_if(
          distances_, [](float distance) { return distance <= kLossyShift; }, 0.0F);
    const int64_t least = owner.is_never_a_value()                    ? kSmallRegion
                          : is_lossy_ || owner.blank_ == Blank::white ? kVeryLargeRegion
                                                                      : kLargeRegion;
    std::vector<uint8_t> is_seen(window_.area());
    for (int64_t pixel = 0; pixel < window_.area(); ++pixel) {
      if (distances_[pixel] <= 0 && is_seen[pixel] == 0) measure_region(pixel, least, is_seen);
    }
    if (has_regions_ && is_lossy_) add_fringes(std::min(usual_distance() / 3, kMostFringeNoise));
    if (has_regions_ && owner.blank_ == Blank::negative) add_fringes(kMixedDistance);
  }

  // 0 outside the large regions.
  int64_t region_size(int64_t row, int64_t column) const { return region_sizes_[window_.index_of(row, column)]; }

  struct Rims {
    int64_t pixels = 0;
    int64_t abrupt = 0;
    int64_t blank_inside = 0;
    int64_t blank_outside = 0;  // in specks that are too small to count
    bool has_many_values = false;
  };

  // Fill borders on ordinary pixels. Clipped shadows, clouds and a coast are reached by degrees. False if it has none.
  bool add_rims_to(Rims& rims) const {
    constexpr size_t kManyValues = 16;
    if (!has_regions_) return false;
    const float abrupt = usual_distance() / (is_lossy_ ? 2 : 3);
    // Where the ground is negative too, as in decibels, a flat region is a clipped one.
    if (abrupt <= kLeastDistance) return false;
    const int64_t earlier = rims.pixels;
    for (int64_t pixel = 0; pixel < window_.area(); ++pixel) {
      if (distances_[pixel] <= 0) ++(region_sizes_[pixel] > 0 ? rims.blank_inside : rims.blank_outside);
      if (region_sizes_[pixel] == 0) continue;
      for_each_neighbour(pixel, [&](int64_t next) {
        if (region_sizes_[next] > 0) return;
        float step = distances_[next];
        // Compression spreads a step over two pixels.
        if (is_lossy_) for_each_neighbour(next, [&](int64_t beyond) { step = std::max(step, distances_[beyond]); });
        ++rims.pixels;
        rims.abrupt += step >= abrupt ? 1 : 0;
      });
    }
    std::set<float> values;
    rims.has_many_values = rims.has_many_values || std::ranges::any_of(distances_, [&](float distance) {
                             if (distance > 0) values.insert(distance);
                             return values.size() > kManyValues;
                           });
    return rims.pixels > earlier;
  }

 private:
  template <class Visit>
  void for_each_neighbour(int64_t pixel, Visit visit) const {
    const int64_t column = pixel % window_.columns;
    if (column > 0) visit(pixel - 1);
    if (column + 1 < window_.columns) visit(pixel + 1);
    if (pixel >= window_.columns) visit(pixel - window_.columns);
    if (pixel + window_.columns < window_.area()) visit(pixel + window_.columns);
  }

  // The median of the pixels that are not blank.
  float usual_distance() const {
    std::vector<float> others;
    std::ranges::copy_if(distances_, std::back_inserter(others), [](float distance) { return distance > 0; });
    if (others.empty()) return 0;
    const auto median = others.begin() + std::ssize(others) / 2;
    std::ranges::nth_element(others, median);
    return *median;
  }

  // Grows the regions through the pixels that are within `noise` of blank.
  void add_fringes(float noise) {
    std::vector<int64_t> front;
    for (int64_t pixel = 0; pixel < window_.area(); ++pixel) {
      if (region_sizes_[pixel] > 0) front.push_back(pixel);
    }
    for (int64_t step = 0; step < kFringeWidth; ++step) {
      for (const int64_t pixel : std::exchange(front, {})) {
        for_each_neighbour(pixel, [&](int64_t next) {
          if (region_sizes_[next] > 0 || distances_[next] > noise) return;
          region_sizes_[next] = region_sizes_[pixel];
          front.push_back(next);
        });
      }
    }
  }

  bool is_on_edge(int64_t pixel) const {
    const int64_t row = window_.row + pixel / window_.columns;
    const int64_t column = window_.column + pixel % window_.columns;
    return row == 0 || column == 0 || row == size_.rows - 1 || column == size_.columns - 1;
  }

  void measure_region(int64_t start, int64_t least, std::vector<uint8_t>& is_seen) {
    members_.assign(1, start);
    is_seen[start] = 1;
    for (size_t index = 0; index < members_.size(); ++index) {
      for_each_neighbour(members_[index], [&](int64_t next) {
        if (distances_[next] == distances_[start] && std::exchange(is_seen[next], 1) == 0) members_.push_back(next);
      });
    }
    const int64_t count = std::ssize(members_);
    if (count < (is_lossy_ ? kLargeRegion : kSmallRegion)) return;
    if (count < least && std::ranges::none_of(members_, [&](int64_t pixel) { return is_on_edge(pixel); })) return;
    has_regions_ = true;
    for (const int64_t pixel : members_) region_sizes_[pixel] = static_cast<int32_t>(count);
  }

  Size size_;
  Window window_;
  std::vector<float> distances_;
  std::vector<int32_t> region_sizes_;
  std::vector<int64_t> members_;
  bool is_lossy_ = false;
  bool has_regions_ = false;
};

BlankRegions::BlankRegions(Blank blank, std::shared_ptr<const Raster> raster, std::filesystem::path name,
                           std::shared_ptr<RasterCache> cache)
    : blank_(blank), raster_(std::move(raster)), name_(std::move(name)), cache_(std::move(cache)) {}

bool BlankRegions::hides_unstored(const Window& window) const {
  return blank_ == Blank::black && raster_->stores_nothing_in(window) && are_fill();
}

void BlankRegions::hide(Pixels& pixels, const RunFindings& found) const {
  if (!may_be_in(pixels, found)) return;
  const int64_t bands = std::ssize(pixels.values) / pixels.window.area();
  for (const Window& square : blocks_under(pixels.window, raster_->size(), {kSampleSide, kSampleSide})) {
    const Block is_large = large_regions_in(square);
    if (is_large->size() == 1 && is_large->front() == std::byte{0}) continue;
    if (!are_fill()) return;
    const Window part = intersection(square, pixels.window);
    for (int64_t row = part.row; row < part.end_row(); ++row) {
      for (int64_t column = part.column; column < part.end_column(); ++column) {
        if ((*is_large)[square.index_of(row, column)] != std::byte{0})
          pixels.hide(pixels.window.index_of(row, column), bands);
      }
    }
  }
}

// Far quicker than measuring regions, and false for most windows.
bool BlankRegions::may_be_in(const Pixels& pixels, const RunFindings& found) const {
  // Compression leaves a collar only nearly blank.
  const bool is_lossy = raster_->is_lossy_picture();
  if (!is_lossy && !(blank_ == Blank::black   ? found.has_black
                     : blank_ == Blank::white ? found.has_white
                                              : may_have_negative_fill(pixels)))
    return false;
  if (const std::lock_guard lock(mutex_); verdict_ == false) return false;
  if (!is_lossy) return true;
  const int64_t bands = raster_->band_count();
  const auto is_blank = [value = value_of(blank_)](uint8_t sample) { return std::abs(sample - value) <= kLossyShift; };
  bool is_near = false;
  const Window around = grown(pixels.window, {kFringeWidth, kFringeWidth});
  raster_->for_each_run<uint8_t>(around, [&](const uint8_t* samples, int64_t, int64_t count) {
    for (int64_t pixel = 0; pixel < count && !is_near; ++pixel, samples += bands)
      is_near = std::all_of(samples, samples + bands, is_blank);
  });
  return is_near;
}

// A flag for each pixel, or a single zero if there is no such region.
Block BlankRegions::large_regions_in(const Window& square) const {
  const BlockKey key{id_, square.row, square.column};
  if (Block found = cache_->find(key)) return found;
  const Neighbourhood around(*this, square);
  std::vector<std::byte> flags;
  flags.reserve(square.area());
  for (int64_t row = square.row; row < square.end_row(); ++row) {
    for (int64_t column = square.column; column < square.end_column(); ++column)
      flags.push_back(std::byte{around.region_size(row, column) > 0});
  }
  const bool has_any = std::ranges::count(flags, std::byte{1}) > 0;
  return cache_->insert(key, has_any ? std::move(flags) : std::vector<std::byte>(1));
}

bool BlankRegions::are_fill() const {
  const std::lock_guard lock(mutex_);
  if (verdict_) return *verdict_;
  const bool looks_like_fill = look_like_fill();
  if (looks_like_fill && blank_ == Blank::black && raster_->band_count() == 1) {
    throw Error(fmt::format("'{}' has large regions of 0, which could be missing data or real values, and declares no "
                            "nodata value",
                            name_.string()),
                "if they are missing, add --set dataset.images.nodata_value=0; if they are real, as in a height above "
                "ground, set that to none. A source takes its own nodata_value");
  }
  if (looks_like_fill) {
    log::note_first<BlankRegions>(fmt::format(
        "Large regions that are {} in every band of '{}' are taken as nodata [images.nodata_value]",
        blank_ == Blank::negative ? "one negative value" : std::to_string(value_of(blank_)), name_.string()));
  }
  return verdict_.emplace(looks_like_fill);
}

// In 8-bit imagery a contrast stretch can make a shadow 0 in every band. In wider types nothing does.
bool BlankRegions::is_never_a_value() const {
  return blank_ == Blank::black && raster_->band_count() > 1 && raster_->type() != PixelType::uint8;
}

bool BlankRegions::look_like_fill() const {
  if (is_never_a_value()) return true;
  if (blank_ == Blank::negative) return has_abrupt_rims(Rim::mostly);
  // A white roof has an abrupt rim too, but not all round, and it is seldom the only white in a picture.
  if (blank_ == Blank::white) return has_abrupt_rims(fills_a_corner() ? Rim::mostly : Rim::throughout);
  // Resampling blurs the rim of a collar.
  return (raster_->band_count() > 1 && fills_a_corner()) || has_abrupt_rims(Rim::mostly);
}

bool BlankRegions::fills_a_corner() const {
  const Size size = raster_->size();
  // Dark water in a lossy picture is nearly black too.
  const int64_t usual = raster_->is_lossy_picture() && blank_ == Blank::black ? 4 * kCornerRegion : kCornerRegion;
  // In a small picture, a sixteenth of it.
  const int64_t least = std::clamp(size.area() / 16, kSmallRegion, usual);
  for (const int64_t row : {int64_t{0}, size.rows - 1}) {
    for (const int64_t column : {int64_t{0}, size.columns - 1}) {
      const Window corner{row - kMargin, column - kMargin, 2 * kMargin, 2 * kMargin};
      if (Neighbourhood(*this, corner).region_size(row, column) >= least) return true;
    }
  }
  return false;
}

bool BlankRegions::has_abrupt_rims(Rim rim) const {
  Neighbourhood::Rims all;
  sample_squares(raster_->size(), [&](const Window& square) {
    return !raster_->stores_nothing_in(square) && Neighbourhood(*this, square).add_rims_to(all);
  });
  constexpr int64_t kRare = 20;
  if (rim == Rim::throughout &&
      ((all.pixels - all.abrupt) * kRare > all.pixels || all.blank_outside * kRare > all.blank_inside))
    return false;
  // A contrast stretch clips many specks, and the regions may be only the largest of them. A lossy picture's rims
  // tell less, so its regions must stand out more.
  const double least_share = raster_->is_lossy_picture() ? 8 : 1.0 / 3;
  if (all.blank_inside < least_share * all.blank_outside) return false;
  // A single band of few values holds codes, of which 0 is one.
  return 2 * all.abrupt > all.pixels && (all.has_many_values || raster_->band_count() > 1);
}

std::vector<std::shared_ptr<const BlankRegions>> blank_regions_of(const std::shared_ptr<const Raster>& raster,
                                                                  const BandInfo& first, bool is_nodata_given,
                                                                  const std::filesystem::path& name,
                                                                  const std::shared_ptr<RasterCache>& cache) {
  // A nodata value that is given ends the guessing, except at the one that the file declares. A single band is often a
  // measure that is 0 over wide ground, so its file is believed.
  const int64_t bands = raster->band_count();
  const auto may_be_fill = [&](int value) {
    return is_nodata_given ? first.nodata == value : bands > 1 || !first.nodata;
  };
  std::vector<Blank> kinds;
  if (raster->type() < PixelType::complex64 && may_be_fill(0)) kinds.push_back(Blank::black);
  if (raster->type() == PixelType::uint8 && may_be_fill(UINT8_MAX) && bands > 1) kinds.push_back(Blank::white);
  if (may_be_negative(raster->type()) && !is_nodata_given && bands > 2) kinds.push_back(Blank::negative);
  return collect(kinds, [&](Blank kind) { return std::make_shared<const BlankRegions>(kind, raster, name, cache); });
}

}  // namespace delta::imagery
