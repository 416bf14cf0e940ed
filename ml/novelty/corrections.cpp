#include "ml/novelty/corrections.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <memory>
#include <numeric>
#include <utility>

#include "base/interrupt.h"
#include "imagery/rasters/raster_cache.h"
#include "imagery/scenes/composite.h"
#include "ml/novelty/novelty.h"
#include "ml/novelty/scene_sample.h"
#include "ml/novelty/trained_range.h"

namespace delta::ml {
namespace {

// What a trial's being far-fetched adds to its cost, which is the logarithm of a distance. Mistakes in units are
// round numbers, and a closer fit by an odd one is chance.
constexpr double kUnusual = 0.04;
constexpr double kOdd = 0.15;
constexpr double kFarFetched = 0.5;

struct Trial {
  Correction correction;
  double penalty = 0;
};

// A sample of all bands of the image, since those that the model needs may be among those that it did not read.
struct ImageSample {
  std::vector<imagery::BandInfo> bands;
  std::vector<float> values;
  std::vector<int> read;  // which of them the model took
  std::vector<imagery::BandPair> pairs;
};

ImageSample sample_image(const imagery::Scene& scene, const InputDescription& inputs, const imagery::AreaOnGrid* area) {
  constexpr int64_t kPlaces = 32;
  constexpr int64_t kCacheBytes = 64 << 20;
  const imagery::RasterInfo& info = scene.info();
  ImageSample sample{.read = {scene.bands().begin(), scene.bands().end() - std::ssize(inputs.indices)}};
  sample.pairs = index_pairs(info, sample.read, inputs, inputs.validity.alpha);
  int count = std::min(inputs.file_bands, static_cast<int>(info.bands.size() - inputs.indices.size()));
  count = std::max(count, std::ranges::max(sample.read) + 1);
  for (const imagery::BandPair& pair : sample.pairs) count = std::max({count, pair.first + 1, pair.second + 1});
  sample.bands.assign(info.bands.begin(), info.bands.begin() + count);
  std::vector<int> all(count);
  std::iota(all.begin(), all.end(), 0);
  const imagery::Scene unmasked(info, all, {.nodata_value = {imagery::NodataValue::Source::none}},
                                std::make_shared<imagery::RasterCache>(kCacheBytes));
  sample.values = sample_scene(scene, {.places = kPlaces, .area = area, .values_from = &unmasked});
  return sample;
}

// As the model's scene would give them.
std::vector<float> corrected_values(const ImageSample& sample, const Correction& correction) {
  std::vector<bool> changes;
  for (const imagery::BandInfo& band : sample.bands) changes.push_back(is_of_source(band, correction.source));
  std::vector<float> values;
  for (size_t at = 0; at < sample.values.size(); at += sample.bands.size()) {
    const auto value_of = [&](int band) {
      const float value = sample.values[at + (correction.order.empty() ? band : correction.order[band])];
      return changes[band] ? static_cast<float>((value + correction.offset) * correction.scale) : value;
    };
    for (const int band : sample.read) values.push_back(value_of(band));
    for (const imagery::BandPair& pair : sample.pairs)
      values.push_back(imagery::normalised_difference(value_of(pair.first), value_of(pair.second)));
  }
  return values;
}

// Those of two significant digits from `low` to `high`, both positive, each with its penalty.
std::vector<std::pair<double, double>> round_numbers(double low, double high) {
  std::vector<std::pair<double, double>> numbers;
  if (!(low > 0 && std::isfinite(high))) return numbers;
  for (auto power = static_cast<int>(std::floor(std::log10(low))) - 1; std::pow(10, power + 1) <= high; ++power) {
    for (int digits = 10; digits < 100; ++digits) {
      const double number = digits * std::pow(10, power);
      const double penalty = digits == 10 ? 0 : digits % 10 == 0 ? kUnusual : kOdd;
      if (number >= low && number <= high) numbers.emplace_back(number, penalty);
    }
  }
  return numbers;
}

// The offsets and scales around those that bring the bands' medians to the trained means.
void add_value_trials(const ImageSample& sample, const InputDescription& inputs, const std::string& source,
                      std::vector<Trial>& trials) {
  const std::vector<double> medians = band_medians(sample.values, sample.bands.size());
  std::array<double, 4> sums{};
  auto& [weights, offsets, trained_size, size] = sums;
  int count = 0;
  for (size_t index = 0; index < sample.read.size(); ++index) {
    const InputBand& band = inputs.bands[index];
    const double median = medians[sample.read[index]];
    if (band.deviation == 0 || std::isnan(median) || !is_of_source(sample.bands[sample.read[index]], source)) continue;
    weights += 1 / band.deviation;
    offsets += (band.mean - median) / band.deviation;
    trained_size += std::abs(band.mean) / band.deviation;
    size += std::abs(median) / band.deviation;
    ++count;
  }
  if (count == 0) return;
  const auto add = [&](double offset, double scale, double penalty) {
    trials.push_back({{offset, scale, source}, penalty});
  };
  const double offset = offsets / weights;
  const double reach = 3 * count / weights;
  for (const auto& [number, penalty] :
       round_numbers(std::max(std::abs(offset) - reach, reach / 10), std::abs(offset) + reach))
    add(std::copysign(number, offset), 1, penalty);
  for (const auto& [number, penalty] : round_numbers(trained_size / size / 3, trained_size / size * 3)) {
    // A gain or the light changes values a few times. More comes of other units, whose factors are known.
    const bool is_large = number > 5 || number < 0.2;
    add(0, number, is_large && penalty > 0 ? kFarFetched : penalty);
  }
  // Between bytes, 12 or 16 bits, fractions and percentages. 16 bits reach 257 times as far as 8.
  const bool has_16_bits = sample.bands[sample.read.front()].type == imagery::PixelType::uint16;
  for (const double factor : {2.0, 4.0, 16.0, has_16_bits ? 257.0 : 255.0, 10'000 / 255.0, 65'535.0}) {
    add(0, factor, 0);
    add(0, 1 / factor, 0);
  }
  // From the counts of Sentinel-2 and of Landsat's level 2 to reflectance, or ten thousand times that; and back.
  for (const auto& [zero, step] : {std::pair(1000.0, 1e-4), std::pair(0.2 / 2.75e-5, 2.75e-5)}) {
    for (const double unit : {1.0, 1e4}) {
      add(-zero, step * unit, 0);
      add(zero * step * unit, 1 / (step * unit), 0);
    }
  }
}

void add_order_trials(const ImageSample& sample, std::vector<Trial>& trials) {
  constexpr size_t kMostPermuted = 4;
  constexpr size_t kMostSwapped = 16;
  std::vector<int> as_stored(sample.bands.size());
  std::iota(as_stored.begin(), as_stored.end(), 0);
  const auto add = [&](double penalty, const auto& change) {
    std::vector<int> order = as_stored;
    change(order);
    if (order != as_stored) trials.push_back({{.order = std::move(order)}, penalty});
  };
  add(0, [](std::vector<int>& order) { std::ranges::reverse(order); });
  add(0, [&](std::vector<int>& order) {
    std::vector<int> read = sample.read;
    std::ranges::sort(read);
    read.erase(std::unique(read.begin(), read.end()), read.end());
    for (size_t index = 0; index < read.size(); ++index) order[read[index]] = read[read.size() - 1 - index];
  });
  add(kUnusual, [](std::vector<int>& order) { std::rotate(order.begin(), order.begin() + 1, order.end()); });
  add(kUnusual, [](std::vector<int>& order) { std::rotate(order.begin(), order.end() - 1, order.end()); });
  for (size_t last = 1; last < std::min(as_stored.size(), kMostSwapped); ++last) {
    // As from red, green, blue to blue, green, red; or with a mask that stays at the end.
    add(kUnusual, [&](std::vector<int>& order) { std::ranges::reverse(std::span(order).first(last + 1)); });
    for (size_t first = 0; first < last; ++first)
      add(kOdd, [&](std::vector<int>& order) { std::swap(order[first], order[last]); });
  }
  for (std::vector<int> order = as_stored; order.size() <= kMostPermuted && std::ranges::next_permutation(order).found;)
    trials.push_back({{.order = order}, kOdd});
}

// Gives the darkest band that is read the place of the darkest in training, and so on.
Trial order_by_brightness(const ImageSample& sample, const InputDescription& inputs) {
  const std::vector<double> medians = band_medians(sample.values, sample.bands.size());
  std::vector<std::pair<double, int>> wanted;
  std::vector<std::pair<double, int>> found;
  for (size_t index = 0; index < sample.read.size(); ++index) {
    const int band = sample.read[index];
    if (std::isnan(medians[band]) || std::ranges::count(sample.read, band) > 1) continue;
    wanted.emplace_back(inputs.bands[index].mean, band);
    found.emplace_back(medians[band], band);
  }
  std::ranges::sort(wanted);
  std::ranges::sort(found);
  std::vector<int> order(sample.bands.size());
  std::iota(order.begin(), order.end(), 0);
  for (size_t rank = 0; rank < wanted.size(); ++rank) order[wanted[rank].second] = found[rank].second;
  return {{.order = std::move(order)}, kOdd};
}

// Infinite unless nearly all of the sample becomes familiar.
double cost_of(const Trial& trial, const ImageSample& sample, const SeenPixels& seen, const InputDescription& inputs) {
  constexpr double kMostUnfamiliar = 0.1;
  constexpr double kNearest = 0.05;  // keeps the logarithm finite
  const Correction& correction = trial.correction;
  const std::vector<float> novelties = novelty_of(seen, inputs, corrected_values(sample, correction));
  if (unfamiliar_share(novelties) > kMostUnfamiliar) return std::numeric_limits<double>::infinity();
  double sum = 0;
  for (const float novelty : novelties) sum += std::log(novelty + kNearest);
  // As in a likelihood: crowding the values together would otherwise always bring them nearer to a cluster.
  const auto scaled =
      std::ranges::count_if(sample.read, [&](int band) { return is_of_source(sample.bands[band], correction.source); });
  const double crowding =
      -std::log(correction.scale) * static_cast<double>(scaled) / static_cast<double>(inputs.bands.size());
  return sum / static_cast<double>(novelties.size()) + crowding + trial.penalty;
}

}  // namespace

bool is_of_source(const imagery::BandInfo& band, const std::string& source) {
  return source.empty() || band.name == source || band.name.starts_with(source + ".");
}

std::optional<Correction> find_correction(const imagery::Scene& scene, const InputDescription& inputs,
                                          const imagery::AreaOnGrid* area) {
  // Such values are codes, which have no units.
  if (has_step(inputs.steps, imagery::PreprocessingStep::Kind::substitute)) return std::nullopt;
  const ImageSample sample = sample_image(scene, inputs, area);
  if (sample.values.empty()) return std::nullopt;
  std::vector<Trial> trials;
  for (const imagery::TrainedSource& source : inputs.sources) add_value_trials(sample, inputs, source.name, trials);
  if (inputs.sources.empty()) {
    add_value_trials(sample, inputs, {}, trials);
    add_order_trials(sample, trials);
    trials.push_back(order_by_brightness(sample, inputs));
  }
  const SeenPixels seen = inputs.seen ? *inputs.seen : seen_by_moments(inputs);
  std::optional<Correction> best;
  double least = std::numeric_limits<double>::infinity();
  for (const Trial& trial : trials) {
    throw_if_interrupted();
    const double cost = cost_of(trial, sample, seen, inputs);
    if (cost >= least) continue;
    least = cost;
    best = trial.correction;
  }
  return best;
}

}  // namespace delta::ml
