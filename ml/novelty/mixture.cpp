#include "ml/novelty/mixture.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

#include "base/error.h"
#include "delta/tensor/random.h"

namespace delta::ml {
namespace {

using Point = std::vector<double>;

// A pixel's distance from a cluster then takes under 100 multiplications.
constexpr size_t kMostDimensions = 12;
// Each cluster is widened by what differs between neighbouring scenes of one kind: a share of each band's deviation,
// and a share of the brightness of all bands together.
constexpr double kBandTolerance = 0.1;
constexpr double kBrightnessTolerance = 0.05;
constexpr double kFamiliarShare = 0.99;
// A few distinct values, such as codes, lie at no distance from their clusters.
constexpr double kLeastLimit = 3;

constexpr size_t kLanes = 64;
using Lanes = std::array<float, kLanes>;

double rounded_for_file(double value) { return std::round(value * 1e4) / 1e4; }

double dot(const Point& first, const Point& second) {
  return std::inner_product(first.begin(), first.end(), second.begin(), 0.0);
}

void add_times(Point& sum, const Point& term, double factor) {
  for (size_t at = 0; at < sum.size(); ++at) sum[at] += factor * term[at];
}

double squared_distance(const Point& first, const Point& second) {
  double sum = 0;
  for (size_t at = 0; at < first.size(); ++at) sum += (first[at] - second[at]) * (first[at] - second[at]);
  return sum;
}

void standardise_pixel(const SeenPixels& seen, const float* pixel, Point& point) {
  constexpr double kFarthest = 1e6;  // so that no square overflows
  point.resize(seen.centre.size());
  for (size_t band = 0; band < point.size(); ++band) {
    const double value = seen.gains[band] == 0 ? 0 : (pixel[band] - seen.centre[band]) * seen.gains[band];
    point[band] = std::isnan(value) ? kFarthest : std::clamp(value, -kFarthest, kFarthest);
  }
}

// `bands` is scratch space.
void place_pixel(const SeenPixels& seen, const float* pixel, Point& bands, Point& point) {
  if (seen.axes.empty()) return standardise_pixel(seen, pixel, point);
  standardise_pixel(seen, pixel, bands);
  point.clear();
  for (const Point& axis : seen.axes) {
    point.push_back(dot(axis, bands));
    add_times(bands, axis, -point.back());
  }
  point.push_back(std::sqrt(dot(bands, bands)));
}

// The deviation is taken without the farthest values, where that leaves any, so that a few wild pixels do not make
// all others look alike.
void fit_bands(std::span<const float> pixels, size_t bands, SeenPixels& seen) {
  const size_t count = pixels.size() / bands;
  // The tolerance is then as large beside the whole spread for any number of bands.
  const double weight = std::sqrt(std::min(1.0, static_cast<double>(kMostDimensions) / static_cast<double>(bands)));
  std::vector<float> values(count);
  for (size_t band = 0; band < bands; ++band) {
    for (size_t pixel = 0; pixel < count; ++pixel) values[pixel] = pixels[pixel * bands + band];
    std::ranges::sort(values);
    const size_t cut = values[count / 200] < values[count - 1 - count / 200] ? count / 200 : 0;
    const std::span kept = std::span(values).subspan(cut, count - 2 * cut);
    const double mean = std::accumulate(kept.begin(), kept.end(), 0.0) / static_cast<double>(kept.size());
    double squares = 0;
    for (const float value : kept) squares += (value - mean) * (value - mean);
    seen.centre.push_back(mean);
    seen.gains.push_back(kept.front() < kept.back() ? weight / std::sqrt(squares / static_cast<double>(kept.size()))
                                                    : 0);
  }
}

// By subspace iteration on some of the pixels, which takes time in proportion to the bands and not to their square.
std::vector<Point> principal_axes(std::span<const float> pixels, const SeenPixels& seen) {
  constexpr size_t kMostPixels = 2000;
  constexpr int kRounds = 6;
  const size_t bands = seen.centre.size();
  std::vector<Point> points;
  for (size_t at = 0; at < pixels.size(); at += (pixels.size() / bands / kMostPixels + 1) * bands)
    standardise_pixel(seen, &pixels[at], points.emplace_back());
  RandomStream random(0, 0, 0, "principal axes");
  std::vector<Point> axes(kMostDimensions - 1, Point(bands));
  for (Point& axis : axes) std::ranges::generate(axis, [&] { return random.uniform(-1, 1); });
  for (int round = 0; round < kRounds; ++round) {
    for (size_t index = 0; index < axes.size(); ++index) {
      // The axis itself keeps the sum from vanishing where the pixels span fewer dimensions.
      Point sum = axes[index];
      for (const Point& point : points) add_times(sum, point, dot(point, axes[index]));
      for (size_t earlier = 0; earlier < index; ++earlier) add_times(sum, axes[earlier], -dot(sum, axes[earlier]));
      axes[index].assign(bands, 0);
      add_times(axes[index], sum, 1 / std::sqrt(dot(sum, sum)));
    }
  }
  for (Point& axis : axes) std::ranges::transform(axis, axis.begin(), rounded_for_file);
  return axes;
}

// k-means++ (Arthur and Vassilvitskii 2007), which gives small, distant groups a centre of their own.
std::vector<Point> first_centres(const std::vector<Point>& points, size_t count) {
  RandomStream random(0, 0, 0, "cluster centres");
  std::vector<Point> centres{points[random.below(std::ssize(points))]};
  std::vector<double> nearest(points.size(), std::numeric_limits<double>::infinity());
  std::vector<double> sums(points.size());
  while (centres.size() < count) {
    for (size_t index = 0; index < points.size(); ++index)
      nearest[index] = std::min(nearest[index], squared_distance(points[index], centres.back()));
    std::partial_sum(nearest.begin(), nearest.end(), sums.begin());
    const auto drawn = std::ranges::upper_bound(sums, random.uniform(0, sums.back()));
    if (drawn == sums.end()) break;
    centres.push_back(points[drawn - sums.begin()]);
  }
  return centres;
}

using Group = std::vector<const Point*>;

Point mean_of(const Group& group) {
  Point mean(group.front()->size());
  for (const Point* point : group) add_times(mean, *point, 1 / static_cast<double>(group.size()));
  return mean;
}

std::vector<Group> group_points(const std::vector<Point>& points, size_t count) {
  constexpr int kRounds = 6;
  std::vector<Point> centres = first_centres(points, count);
  std::vector<Group> groups;
  std::vector<double> distances;
  for (int round = 0; round < kRounds; ++round) {
    groups.assign(centres.size(), {});
    for (const Point& point : points) {
      distances.clear();
      for (const Point& centre : centres) distances.push_back(squared_distance(point, centre));
      groups[std::ranges::min_element(distances) - distances.begin()].push_back(&point);
    }
    std::erase(groups, Group());
    centres.resize(groups.size());
    std::ranges::transform(groups, centres.begin(), mean_of);
  }
  return groups;
}

PixelCluster cluster_of(const Group& group, const Point& black) {
  PixelCluster cluster{mean_of(group)};
  const Point& mean = cluster.mean;
  Point& root = cluster.root;
  const auto covariance = [&](size_t row, size_t column) {
    double sum = 0;
    for (const Point* point : group) sum += ((*point)[row] - mean[row]) * ((*point)[column] - mean[column]);
    return sum / static_cast<double>(group.size()) + (row == column ? kBandTolerance * kBandTolerance : 0) +
           kBrightnessTolerance * kBrightnessTolerance * (mean[row] - black[row]) * (mean[column] - black[column]);
  };
  const auto at = [&](size_t row, size_t column) { return root[row * (row + 1) / 2 + column]; };
  for (size_t row = 0; row < mean.size(); ++row) {
    for (size_t column = 0; column <= row; ++column) {
      double rest = covariance(row, column);
      for (size_t earlier = 0; earlier < column; ++earlier) rest -= at(row, earlier) * at(column, earlier);
      root.push_back(column < row ? rest / at(column, column)
                                  : std::sqrt(std::max(rest, kBandTolerance * kBandTolerance)));
    }
  }
  for (Point* numbers : {&cluster.mean, &root}) std::ranges::transform(*numbers, numbers->begin(), rounded_for_file);
  return cluster;
}

// Solves root * whitened = point - mean, for a pixel in each lane.
void lower_to_cluster(const PixelCluster& cluster, const std::vector<Lanes>& points, std::vector<Lanes>& whitened,
                      Lanes& least_squares) {
  Lanes squares{};
  const double* root = cluster.root.data();
  for (size_t row = 0; row < points.size(); ++row) {
    Lanes rest = points[row];
    for (float& value : rest) value -= static_cast<float>(cluster.mean[row]);
    for (size_t column = 0; column < row; ++column) {
      const auto factor = static_cast<float>(*root++);
      for (size_t lane = 0; lane < kLanes; ++lane) rest[lane] -= factor * whitened[column][lane];
    }
    const auto gain = static_cast<float>(1 / *root++);
    for (size_t lane = 0; lane < kLanes; ++lane) {
      rest[lane] *= gain;
      squares[lane] += rest[lane] * rest[lane];
    }
    whitened[row] = rest;
  }
  for (size_t lane = 0; lane < kLanes; ++lane) least_squares[lane] = std::min(least_squares[lane], squares[lane]);
}

// Replaces the clusters and the limit, and keeps the space in which they lie.
void fit_clusters(SeenPixels& seen, std::span<const float> pixels, std::span<const float> black, size_t count) {
  const size_t bands = black.size();
  Point scratch;
  std::vector<Point> points(pixels.size() / bands);
  for (size_t index = 0; index < points.size(); ++index)
    place_pixel(seen, &pixels[index * bands], scratch, points[index]);
  Point dark;
  place_pixel(seen, black.data(), scratch, dark);
  seen.clusters.clear();
  for (const Group& group : group_points(points, count)) seen.clusters.push_back(cluster_of(group, dark));

  std::vector<float> distances(points.size());
  seen.limit = 1;
  measure_distances(seen, pixels, distances);
  const auto limit = distances.begin() + static_cast<int64_t>(kFamiliarShare * static_cast<double>(distances.size()));
  std::ranges::nth_element(distances, limit);
  // A little beyond, so that rounding does not leave out the many pixels that may equal that one.
  seen.limit = rounded_for_file(std::max(1.001 * *limit, kLeastLimit));
}

}  // namespace

SeenPixels fit_mixture(std::span<const float> pixels, std::span<const float> black) {
  const size_t bands = black.size();
  DELTA_ASSERT(bands > 0 && !pixels.empty() && pixels.size() % bands == 0);
  SeenPixels seen;
  fit_bands(pixels, bands, seen);
  if (bands > kMostDimensions) seen.axes = principal_axes(pixels, seen);
  fit_clusters(seen, pixels, black, kClustersOfFit);
  return seen;
}

void widen_mixture(SeenPixels& seen, std::span<const float> pixels, std::span<const float> black, size_t count) {
  SeenPixels more = seen;
  fit_clusters(more, pixels, black, count);
  for (PixelCluster& cluster : more.clusters) {
    for (double& number : cluster.root) number = rounded_for_file(number * more.limit / seen.limit);
    seen.clusters.push_back(std::move(cluster));
  }
  if (seen.clusters.size() > kMostClusters)
    seen.clusters.erase(seen.clusters.begin(), seen.clusters.end() - kMostClusters);
}

void measure_distances(const SeenPixels& seen, std::span<const float> pixels, std::span<float> distances) {
  const size_t bands = seen.centre.size();
  DELTA_ASSERT(pixels.size() == distances.size() * bands);
  std::vector<Lanes> points(seen.dimensions());
  std::vector<Lanes> whitened(points.size());
  Point scratch;
  Point point;
  for (size_t first = 0; first < distances.size(); first += kLanes) {
    const size_t count = std::min(kLanes, distances.size() - first);
    for (size_t lane = 0; lane < count; ++lane) {
      place_pixel(seen, &pixels[(first + lane) * bands], scratch, point);
      for (size_t row = 0; row < points.size(); ++row) points[row][lane] = static_cast<float>(point[row]);
    }
    Lanes squares;
    squares.fill(std::numeric_limits<float>::max());
    for (const PixelCluster& cluster : seen.clusters) lower_to_cluster(cluster, points, whitened, squares);
    for (size_t lane = 0; lane < count; ++lane)
      distances[first + lane] = std::sqrt(squares[lane]) / static_cast<float>(seen.limit);
  }
}

}  // namespace delta::ml
