#include "imagery/scenes/scene.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/shared_work.h"
#include "imagery/rasters/raster.h"
#include "imagery/scenes/band_gaps.h"
#include "imagery/scenes/blank_regions.h"
#include "imagery/scenes/composite.h"
#include "imagery/scenes/run_converter.h"

namespace delta::imagery {
namespace {

struct AlphaCensus {
  int64_t not_clear = 0;
  int64_t opaque = 0;
};

// Counts in a few windows along the diagonal. Opaque is the largest value met, as 16-bit files often use 255.
void count_alpha(const RasterInfo& info, const std::shared_ptr<RasterCache>& cache, AlphaCensus& census) {
  constexpr int64_t kWindows = 5;
  constexpr int64_t kSide = 128;
  const Scene alpha(info, {*info.alpha_band()}, {.nodata_value = {NodataValue::Source::none}}, cache);
  std::vector<float> values;
  Pixels pixels;
  for (int64_t index = 0; index < kWindows; ++index) {
    alpha.read({info.size.rows * index / kWindows, info.size.columns * index / kWindows, kSide, kSide}, pixels);
    values.insert(values.end(), pixels.values.begin(), pixels.values.end());
  }
  std::erase(values, 0.0F);
  if (values.empty()) return;
  census.not_clear += std::ssize(values);
  census.opaque += std::count(values.begin(), values.end(), *std::max_element(values.begin(), values.end()));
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

// As floats, these take half of the smallest usual second-level cache.
constexpr int64_t kValuesInSlice = 1 << 16;

// One task for each part that is decoded as a whole, so that no thread waits for another's decoding. Tasks that start
// together lie above one another, since the files behind a composite may be stored in strips.
std::vector<Window> tasks_for(const Scene& scene, const Window& window) {
  const Size unit = decoding_unit(scene.info(), scene.bands());
  std::vector<Window> tasks;
  for (int64_t left = round_down(window.column, unit.columns); left < window.end_column(); left += unit.columns) {
    for (int64_t top = round_down(window.row, unit.rows); top < window.end_row(); top += unit.rows) {
      tasks.push_back(intersection({top, left, unit.rows, unit.columns}, window));
    }
  }
  return tasks;
}

}  // namespace

Scene::Scene(RasterInfo info, std::vector<int> bands, const ValidityRules& rules,
             const std::shared_ptr<RasterCache>& cache)
    : info_(std::make_shared<const RasterInfo>(std::move(info))),
      bands_(std::move(bands)),
      rules_(rules),
      alpha_(rules.alpha == Alpha::mask ? info_->alpha_band() : std::nullopt),
      gaps_(std::make_shared<const BandGaps>()) {
  DELTA_ASSERT(!bands_.empty());
  if (info_->composite) {
    reader_ = info_->composite->open(bands_, rules_, cache);
    return;
  }
  std::vector<int> decoded = bands_;
  if (alpha_) decoded.push_back(*alpha_);
  raster_ = std::make_shared<const Raster>(info_, std::move(decoded), cache);
  if (info_->has_mask) mask_ = std::make_shared<const Raster>(info_, std::vector<int>{}, cache);

  const BandInfo& first = info_->bands[bands_[0]];
  const bool is_given = rules.nodata_value.source == NodataValue::Source::given;
  if (rules.nodata_value.source == NodataValue::Source::none) return;
  // Whoever has said what the nodata of 16-bit counts is, means 65535 to be saturation.
  if (!is_given || first.type != PixelType::uint16) fill_values_ = std::make_shared<const FillValues>(raster_, path());
  if (mask_ || alpha_ || raster_->type() >= PixelType::complex64) return;
  // A nodata value that is given ends the guessing, except at the one that the file declares. A single band is often a
  // measure that is 0 over wide ground, so its file is believed.
  const auto may_be_fill = [&](int value) {
    return is_given ? first.nodata == value : bands_.size() > 1 || !first.nodata;
  };
  if (may_be_fill(0)) black_regions_ = std::make_shared<const BlankRegions>(Blank::black, raster_, path(), cache);
  // Only bytes can be white. In signed types, negative fill takes its place.
  if (raster_->type() == PixelType::uint8 && may_be_fill(UINT8_MAX) && bands_.size() > 1) {
    other_regions_ = std::make_shared<const BlankRegions>(Blank::white, raster_, path(), cache);
  } else if (may_be_negative(raster_->type()) && !is_given && bands_.size() > 2) {
    other_regions_ = std::make_shared<const BlankRegions>(Blank::negative, raster_, path(), cache);
  }
}

void Scene::read(const Window& window, Pixels& pixels) const {
  read_with_gaps(window, pixels);
  if (pixels.has_gaps) {
    const auto read_sample = [this](const Window& part, Pixels& sample) {
      if (surely_invalid(part)) return false;
      read_with_gaps(part, sample);
      return true;
    };
    gaps_->settle(*this, read_sample, pixels);
  }
  for (int64_t pixel = 0; (reader_ || fill_ != 0) && pixel < window.area(); ++pixel) {
    if (pixels.valid[pixel] == 0) std::fill_n(&pixels.values[pixel * band_count()], band_count(), fill_);
  }
}

void Scene::read_with_gaps(const Window& window, Pixels& pixels) const {
  reader_ ? read_composite(window, pixels) : read_file(window, pixels);
}

void Scene::read_composite(const Window& window, Pixels& pixels) const {
  reader_->read(window, pixels);
  for (size_t place = 0; place < bands_.size(); ++place) {
    const BandInfo& band = info_->bands[bands_[place]];
    if (band.scale == 1 && band.offset == 0) continue;
    for (size_t at = place; at < pixels.values.size(); at += bands_.size()) {
      pixels.values[at] = static_cast<float>(pixels.values[at] * band.scale + band.offset);
    }
  }
}

void Scene::read_file(const Window& window, Pixels& pixels) const {
  pixels.window = window;
  RunFindings found;
  if (intersection(window, whole(size())) != window) {
    pixels.values.clear();
    pixels.valid.clear();
  }
  pixels.values.resize(window.area() * band_count());
  pixels.valid.resize(window.area());
  with_pixel_type(raster_->type(), [&](auto zero) {
    using Sample = decltype(zero);
    const RunConverter<Sample> converter(*info_, bands_, rules_, alpha_.has_value(), fill_values_.get());
    raster_->for_each_run<Sample>(window, [&](const Sample* samples, int64_t first, int64_t count) {
      converter.convert(samples, count, &pixels.values[first * band_count()], &pixels.valid[first], found);
    });
  });
  pixels.not_finite = found.not_finite;
  pixels.has_gaps = found.has_gaps;
  if (mask_) apply_mask(pixels);
  // Compression leaves a collar only nearly blank.
  const bool is_lossy = raster_->is_lossy_picture();
  if ((found.has_black || is_lossy) && black_regions_) black_regions_->hide(pixels);
  if (other_regions_ &&
      (may_be_negative(raster_->type()) ? may_have_negative_fill(pixels) : found.has_white || is_lossy))
    other_regions_->hide(pixels);
}

void Scene::fill_with_nodata() {
  constexpr float kLargestFill = 1e10;
  const float nodata = scaled_nodata(info_->bands[bands_[0]], rules_.nodata_value).value_or(0);
  if (std::abs(nodata) < kLargestFill) fill_ = nodata;
}

void Scene::apply_mask(Pixels& pixels) const {
  mask_->for_each_run<uint8_t>(pixels.window, [&](const uint8_t* mask, int64_t first, int64_t count) {
    for (int64_t pixel = first; pixel < first + count; ++pixel) {
      if (mask[pixel - first] != 0) continue;
      pixels.valid[pixel] = 0;
      std::fill_n(&pixels.values[pixel * band_count()], band_count(), 0.0F);
    }
  });
}

bool Scene::surely_invalid(const Window& window) const {
  if (intersection(window, whole(size())).empty()) return true;
  if (reader_) return reader_->surely_invalid(window);
  const BandInfo& band = info_->bands[bands_[0]];
  const long double fill = band.nodata.value_or(0);
  const bool fill_is_invalid = std::isnan(fill) ||
                               (rules_.nodata_value.source == NodataValue::Source::file && band.nodata) ||
                               nodata_of(band, rules_.nodata_value) == fill;
  if (fill_is_invalid) return raster_->stores_nothing_in(window);
  return fill == 0 && black_regions_ && raster_->stores_nothing_in(window) && black_regions_->are_fill();
}

bool Scene::declares_validity() const {
  if (reader_) return reader_->declares_validity();
  return mask_ || alpha_ || rules_.nodata_value.source != NodataValue::Source::file || info_->bands[bands_[0]].nodata;
}

Alpha judge_alpha(const std::vector<RasterInfo>& files, const std::shared_ptr<RasterCache>& cache) {
  constexpr int kMostFiles = 8;
  constexpr double kOpaqueShareOfMask = 0.8;  // leaves room for feathered edges
  AlphaCensus census;
  int judged = 0;
  for (const RasterInfo& info : files) {
    if (!info.alpha_band() || judged == kMostFiles) continue;
    count_alpha(info, cache, census);
    ++judged;
  }
  if (judged == 0) return Alpha::automatic;
  return census.opaque >= kOpaqueShareOfMask * census.not_clear ? Alpha::mask : Alpha::data;
}

void read_in_slices(const Scene& scene, const Window& window, const std::function<void(Pixels&)>& use) {
  const std::vector<Window> tasks = tasks_for(scene, window);
  share_out(std::ssize(tasks), [&](int64_t index) {
    const Window& task = tasks[index];
    const int64_t rows = std::max<int64_t>(1, kValuesInSlice / (task.columns * scene.band_count()));
    Pixels pixels;
    for (const Window& slice : cut_into_windows(task, {rows, task.columns})) {
      throw_if_interrupted();
      scene.read(slice, pixels);
      use(pixels);
    }
  });
}

void copy_pixels(const Pixels& from, Pixels& to) {
  const Window both = intersection(from.window, to.window);
  const int64_t bands = std::ssize(from.values) / from.window.area();
  for (int64_t row = both.row; row < both.end_row(); ++row) {
    const int64_t source = from.window.index_of(row, both.column);
    const int64_t target = to.window.index_of(row, both.column);
    std::copy_n(&from.values[source * bands], both.columns * bands, &to.values[target * bands]);
    std::copy_n(&from.valid[source], both.columns, &to.valid[target]);
  }
}

}  // namespace delta::imagery
