#include "imagery/scenes/scene.h"

#include <fmt/core.h>

#include <cmath>
#include <mutex>
#include <utility>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/shared_work.h"
#include "imagery/rasters/raster.h"
#include "imagery/scenes/blank_regions.h"
#include "imagery/scenes/composite.h"
#include "imagery/scenes/run_converter.h"
#include "imagery/scenes/value_samples.h"

namespace delta::imagery {
namespace {

// The values that are not clear, in a few windows along the diagonal.
std::vector<float> sample_alpha(const RasterInfo& info, const std::shared_ptr<RasterCache>& cache) {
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
  return values;
}

bool has_gap(const float* values, int64_t bands) {
  return std::any_of(values, values + bands, [](float value) { return std::isnan(value); });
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

struct Scene::GapVerdict {
  std::mutex mutex;
  std::optional<bool> are_usual;
};

Scene::Scene(RasterInfo info, std::vector<int> bands, const ValidityRules& rules,
             const std::shared_ptr<RasterCache>& cache)
    : info_(std::make_shared<const RasterInfo>(std::move(info))),
      bands_(std::move(bands)),
      rules_(rules),
      alpha_(rules.alpha == Alpha::mask ? info_->alpha_band() : std::nullopt),
      gaps_(std::make_shared<GapVerdict>()) {
  DELTA_ASSERT(!bands_.empty());
  if (info_->composite) {
    reader_ =
        std::make_shared<const PixelReader>(info_->composite->open(info_->composite->parts, {bands_, rules_, cache}));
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
  if (!mask_ && !alpha_) blank_regions_ = blank_regions_of(raster_, first, is_given, path(), cache);
}

void Scene::read(const Window& window, Pixels& pixels) const {
  read_with_gaps(window, pixels);
  if (pixels.has_gaps) settle_gaps(pixels);
  for (int64_t pixel = 0; (reader_ || fill_ != 0) && pixel < window.area(); ++pixel) {
    if (pixels.valid[pixel] == 0) std::fill_n(&pixels.values[pixel * band_count()], band_count(), fill_);
  }
}

// A pixel that has data in only some bands is invalid, unless that would void most of the scene, as an empty band or
// the clouds of a long time series would. Then the gaps stay NaN, which the network gets as the band's mean.
void Scene::settle_gaps(Pixels& pixels) const {
  std::unique_lock lock(gaps_->mutex);
  if (!gaps_->are_usual) gaps_->are_usual = are_gaps_usual();
  const bool are_kept = *gaps_->are_usual;
  lock.unlock();
  pixels.has_gaps = false;
  if (are_kept) pixels.not_finite = 0;
  for (int64_t pixel = 0; !are_kept && pixel < pixels.window.area(); ++pixel) {
    if (has_gap(&pixels.values[pixel * band_count()], band_count())) pixels.hide(pixel, band_count());
  }
}

bool Scene::are_gaps_usual() const {
  constexpr int64_t kRowsAtOnce = 16;  // a square of hundreds of bands is large
  const int64_t bands = band_count();
  int64_t with_data = 0;
  int64_t with_gaps = 0;
  std::vector<int64_t> gaps(bands);
  Pixels pixels;
  sample_squares(size(), [&](const Window& square) {
    const int64_t before = with_data;
    for (const Window& rows : cut_into_windows(square, {kRowsAtOnce, square.columns})) {
      if (surely_invalid(rows)) continue;
      read_with_gaps(rows, pixels);
      for (int64_t pixel = 0; pixel < rows.area(); ++pixel) {
        if (pixels.valid[pixel] == 0) continue;
        const float* values = &pixels.values[pixel * bands];
        ++with_data;
        with_gaps += has_gap(values, bands) ? 1 : 0;
        for (int64_t band = 0; band < bands; ++band) gaps[band] += std::isnan(values[band]) ? 1 : 0;
      }
    }
    return with_data > before;
  });
  if (2 * with_gaps <= with_data) return false;
  const int worst = bands_[std::ranges::max_element(gaps) - gaps.begin()];
  const std::string& name = info_->bands[worst].name;
  log::note_first<GapVerdict>(fmt::format(
      "Most pixels of '{}' lack a band, such as band {}, and get its mean in its place [images.nodata_rule]",
      path().string(), name.empty() ? std::to_string(worst + 1) : name));
  return true;
}

void Scene::read_with_gaps(const Window& window, Pixels& pixels) const {
  if (!reader_) return read_file(window, pixels);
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
  for (const auto& regions : blank_regions_) regions->hide(pixels, found);
}

void Scene::fill_with_nodata() {
  constexpr float kLargestFill = 1e10;
  const float nodata = scaled_nodata(info_->bands[bands_[0]], rules_.nodata_value).value_or(0);
  if (std::abs(nodata) < kLargestFill) fill_ = nodata;
}

void Scene::apply_mask(Pixels& pixels) const {
  mask_->for_each_run<uint8_t>(pixels.window, [&](const uint8_t* mask, int64_t first, int64_t count) {
    for (int64_t pixel = first; pixel < first + count; ++pixel) {
      if (mask[pixel - first] == 0) pixels.hide(pixel, band_count());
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
  const auto hides_it = [&](const auto& regions) { return regions->hides_unstored(window); };
  return fill == 0 && std::ranges::any_of(blank_regions_, hides_it);
}

bool Scene::declares_validity() const {
  if (reader_) return reader_->declares_validity;
  return mask_ || alpha_ || rules_.nodata_value.source != NodataValue::Source::file || info_->bands[bands_[0]].nodata;
}

Alpha judge_alpha(const std::vector<RasterInfo>& files, const std::shared_ptr<RasterCache>& cache) {
  constexpr int kMostFiles = 8;
  constexpr double kOpaqueShareOfMask = 0.8;  // leaves room for feathered edges
  int64_t not_clear = 0;
  int64_t opaque = 0;
  int judged = 0;
  for (const RasterInfo& info : files) {
    if (!info.alpha_band() || judged == kMostFiles) continue;
    const std::vector<float> values = sample_alpha(info, cache);
    not_clear += std::ssize(values);
    // Opaque is the largest value met, as 16-bit files often use 255.
    if (!values.empty()) opaque += std::ranges::count(values, std::ranges::max(values));
    ++judged;
  }
  if (judged == 0) return Alpha::automatic;
  return opaque >= kOpaqueShareOfMask * not_clear ? Alpha::mask : Alpha::data;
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
  copy_window(from.values.data(), from.window, to.values.data(), to.window,
              std::ssize(from.values) / from.window.area());
  copy_window(from.valid.data(), from.window, to.valid.data(), to.window, 1);
}

}  // namespace delta::imagery
