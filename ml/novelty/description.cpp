#include "ml/novelty/description.h"

#include <algorithm>
#include <cmath>

#include "ml/novelty/mixture.h"
#include "ml/novelty/novelty.h"
#include "ml/novelty/trained_range.h"

namespace delta::ml {
namespace {

double share_beyond(const SeenPixels& seen, std::span<const float> fed) {
  std::vector<float> distances(fed.size() / seen.centre.size());
  measure_distances(seen, fed, distances);
  return unfamiliar_share(distances);
}

// The pixel in a hundred that a fit leaves out may be all of a rare class, or of one scene among many.
void take_in_rare_groups(SeenPixels& seen, const InputDescription& inputs, const std::vector<PixelGroup>& groups,
                         std::span<const float> black) {
  constexpr double kMostLeftOut = 0.25;
  constexpr size_t kClusters = 4;
  std::vector<float> left_out;
  for (const PixelGroup& group : groups) {
    const std::vector<float> fed = as_fed(inputs, group);
    if (share_beyond(seen, fed) > kMostLeftOut) left_out.insert(left_out.end(), fed.begin(), fed.end());
  }
  if (!left_out.empty() && seen.clusters.size() + kClusters <= kMostClusters)
    widen_mixture(seen, left_out, black, kClusters);
}

// A model of format 1 tells only its bands' means and deviations. They make one wide cluster, which lets much pass, so
// it is added only if they show that the new imagery is another.
void take_in_earlier_moments(SeenPixels& seen, const InputDescription& inputs, std::span<const float> fed,
                             std::span<const float> black) {
  constexpr int kDraws = 2000;
  const std::vector<BandSpread> spreads = spreads_of(inputs);
  const size_t count = fed.size() / spreads.size();
  bool is_other = false;
  for (size_t band = 0; band < spreads.size(); ++band) {
    double sum = 0;
    double squares = 0;
    for (size_t at = band; at < fed.size(); at += spreads.size()) {
      sum += fed[at];
      squares += static_cast<double>(fed[at]) * fed[at];
    }
    const double mean = sum / static_cast<double>(count);
    const double deviation = std::sqrt(std::max(0.0, squares / static_cast<double>(count) - mean * mean));
    const double half = spreads[band].deviation / 2;
    is_other = is_other || (half > 0 && (std::abs(mean - spreads[band].mean) > half || deviation < half));
  }
  if (!is_other) return;
  RandomStream random(0, 0, 0, "earlier imagery");
  std::vector<float> drawn;
  for (int draw = 0; draw < kDraws; ++draw) {
    for (const auto& [mean, deviation] : spreads)
      drawn.push_back(static_cast<float>(mean + deviation * random.normal()));
  }
  widen_mixture(seen, drawn, black, 1);
}

}  // namespace

SeenPixels describe_pixels(const InputDescription& inputs, const std::vector<PixelGroup>& groups,
                           EarlierTraining earlier) {
  // Twice what a fit leaves out.
  constexpr double kNewShare = 0.02;
  std::vector<float> values;
  for (const PixelGroup& group : groups) values.insert(values.end(), group.begin(), group.end());
  const std::vector<float> fed = as_fed(inputs, values);
  const std::vector<float> black = as_fed(inputs, std::vector<float>(inputs.bands.size()));
  const bool is_kept = earlier != EarlierTraining::none && inputs.seen;
  SeenPixels seen = is_kept ? *inputs.seen : fit_mixture(fed, black);
  if (is_kept && share_beyond(seen, fed) > kNewShare) {
    widen_mixture(seen, fed, black);
  } else if (is_kept && earlier == EarlierTraining::same_run) {
    return seen;
  }
  take_in_rare_groups(seen, inputs, groups, black);
  if (earlier != EarlierTraining::none && !is_kept && knows_its_range(inputs))
    take_in_earlier_moments(seen, inputs, fed, black);
  return seen;
}

}  // namespace delta::ml
