#include "workflows/review/look_alikes.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/interrupt.h"
#include "ml/data/shuffle.h"

namespace delta::ml {
namespace {

// Neighbouring bands of a cube are averaged into this many.
constexpr int64_t kMostLookBands = 12;
constexpr std::array<int64_t, 2> kContrastDistances = {1, 4};
// Each feature is compared with about this many at most, so that the time grows only as the features do.
constexpr int64_t kMostVoters = 4000;

// A column for each feature. Distances then count most where the classes differ and a class's own features do not.
Eigen::MatrixXd whiten_within_classes(std::span<const std::vector<double>> traits, std::span<const int32_t> labels,
                                      const std::vector<int64_t>& counts) {
  constexpr double kRidge = 0.01;
  const auto features = static_cast<double>(traits.size());
  Eigen::MatrixXd points(std::ssize(traits.front()), std::ssize(traits));
  for (int64_t at = 0; at < points.cols(); ++at)
    points.col(at) = Eigen::Map<const Eigen::VectorXd>(traits[at].data(), points.rows());
  for (auto trait : points.rowwise()) {
    trait.array() -= trait.mean();
    trait /= std::max(trait.norm() / std::sqrt(features), 1e-6);
  }
  Eigen::MatrixXd means = Eigen::MatrixXd::Zero(points.rows(), std::ssize(counts));
  for (int64_t at = 0; at < points.cols(); ++at)
    means.col(labels[at]) += points.col(at) / static_cast<double>(counts[labels[at]]);
  Eigen::MatrixXd residuals = points;
  for (int64_t at = 0; at < points.cols(); ++at) residuals.col(at) -= means.col(labels[at]);
  Eigen::MatrixXd covariance = residuals.lazyProduct(residuals.transpose()) / features;
  covariance.diagonal().array() += kRidge;
  return covariance.llt().matrixL().solve(points);
}

// A random sample in which even a rare class has enough to win.
std::vector<int64_t> choose_voters(std::span<const int32_t> labels, size_t classes) {
  std::vector<int64_t> order(labels.size());
  std::iota(order.begin(), order.end(), 0);
  shuffle(order, RandomStream(0, 0, 0, "look-alikes"));
  std::vector<int64_t> voters;
  std::vector<int64_t> counts(classes);
  for (const int64_t feature : order) {
    if (++counts[labels[feature]] <= 2 * kLookAlikes || std::ssize(voters) < kMostVoters) voters.push_back(feature);
  }
  return voters;
}

}  // namespace

void FeatureLook::add(const imagery::Pixels& fed, int64_t pixel) {
  const int64_t columns = fed.window.columns;
  const int64_t bands = std::ssize(fed.values) / fed.window.area();
  const int64_t groups = std::min(bands, kMostLookBands);
  const float* own = &fed.values[pixel * bands];
  sums_.resize(2 * groups + kContrastDistances.size());
  ++pixels_;
  for (int64_t group = 0; group < groups; ++group) {
    const std::span values(own + group * bands / groups, own + (group + 1) * bands / groups);
    const double value = std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
    sums_[group] += value;
    sums_[groups + group] += value * value;
  }
  for (size_t index = 0; index < kContrastDistances.size(); ++index) {
    const int64_t distance = kContrastDistances[index];
    // Up and to the left, but the other way at the window's edge.
    const auto step = [&](int64_t place, int64_t size) {
      return place >= distance ? -distance : std::min(distance, size - 1 - place);
    };
    for (const int64_t other :
         {pixel + step(pixel % columns, columns), pixel + step(pixel / columns, fed.window.rows) * columns}) {
      if (fed.valid[other] == 0) continue;
      for (int64_t band = 0; band < bands; ++band)
        sums_[2 * groups + index] += std::abs(own[band] - fed.values[other * bands + band]);
    }
  }
}

std::vector<double> FeatureLook::traits() const {
  // Spreads differ by factors, so their logarithms are compared. This much of a band's deviation is only noise.
  constexpr double kLeastSpread = 0.02;
  const size_t groups = (sums_.size() - kContrastDistances.size()) / 2;
  std::vector<double> traits = sums_;
  for (double& trait : traits) trait /= static_cast<double>(pixels_);
  for (size_t group = 0; group < groups; ++group)
    traits[groups + group] = std::sqrt(std::max(traits[groups + group] - traits[group] * traits[group], 0.0));
  for (double& spread : std::span(traits).subspan(groups)) spread = std::log(spread + kLeastSpread);
  return traits;
}

std::vector<std::vector<double>> vote_by_look(std::span<const std::vector<double>> traits,
                                              std::span<const int32_t> labels, size_t classes) {
  std::vector<int64_t> counts(classes);
  for (const int32_t label : labels) ++counts[label];
  const Eigen::MatrixXd points = whiten_within_classes(traits, labels, counts);
  const std::vector<int64_t> voters = choose_voters(labels, classes);
  std::vector<std::vector<double>> votes(traits.size(), std::vector<double>(classes));
  std::vector<std::pair<double, int64_t>> others;  // by distance
  for (int64_t feature = 0; feature < points.cols(); ++feature) {
    throw_if_interrupted();
    others.clear();
    for (const int64_t voter : voters) {
      if (voter != feature) others.emplace_back((points.col(voter) - points.col(feature)).squaredNorm(), voter);
    }
    const int64_t nearest = std::min(kLookAlikes, std::ssize(others));
    std::ranges::partial_sort(others, others.begin() + nearest);
    const auto weight = [](int64_t rank) { return 1 / static_cast<double>(rank + 2); };
    double total = 0;
    for (int64_t rank = 0; rank < nearest; ++rank) total += weight(rank);
    for (int64_t rank = 0; rank < nearest; ++rank) votes[feature][labels[others[rank].second]] += weight(rank) / total;
  }
  return votes;
}

}  // namespace delta::ml
