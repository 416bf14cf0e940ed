#include "imagery/scenes/band_gaps.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "base/log.h"
#include "imagery/scenes/value_samples.h"

namespace delta::imagery {
namespace {

bool has_gap(const float* values, int64_t bands) {
  return std::any_of(values, values + bands, [](float value) { return std::isnan(value); });
}

bool are_gaps_usual(const Scene& scene, const BandGaps::Read& read) {
  constexpr int64_t kRowsAtOnce = 16;  // a square of hundreds of bands is large
  const int64_t bands = scene.band_count();
  int64_t with_data = 0;
  int64_t with_gaps = 0;
  std::vector<int64_t> gaps(bands);
  Pixels pixels;
  sample_squares(scene.size(), [&](const Window& square) {
    const int64_t before = with_data;
    for (const Window& rows : cut_into_windows(square, {kRowsAtOnce, square.columns})) {
      if (!read(rows, pixels)) continue;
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
  const int worst = scene.bands()[std::ranges::max_element(gaps) - gaps.begin()];
  const std::string& name = scene.info().bands[worst].name;
  log::note_first<BandGaps>(fmt::format(
      "Most pixels of '{}' lack a band, such as band {}, and get its mean in its place [images.nodata_rule]",
      scene.path().string(), name.empty() ? std::to_string(worst + 1) : name));
  return true;
}

}  // namespace

void BandGaps::settle(const Scene& scene, const Read& read, Pixels& pixels) const {
  std::unique_lock lock(mutex_);
  if (!are_usual_) are_usual_ = are_gaps_usual(scene, read);
  const bool are_kept = *are_usual_;
  lock.unlock();
  pixels.has_gaps = false;
  if (are_kept) {
    pixels.not_finite = 0;
    return;
  }
  const int64_t bands = scene.band_count();
  for (size_t pixel = 0; pixel < pixels.valid.size(); ++pixel) {
    float* values = &pixels.values[pixel * bands];
    if (!has_gap(values, bands)) continue;
    pixels.valid[pixel] = 0;
    std::fill_n(values, bands, 0.0F);
  }
}

}  // namespace delta::imagery
