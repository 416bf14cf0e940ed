#include "workflows/review/square_choice.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <queue>
#include <utility>

#include "base/collect.h"
#include "base/interrupt.h"

namespace delta::ml {
namespace {

// Every pair of the shortlist is compared, and their distances take 9 MB.
constexpr int64_t kShortlist = 1500;
// The weight of the models' outputs against the look, whose variance is 1 in all.
constexpr float kWeightOfOutputs = 2.5;
// A variance of the look, in the bands' own, under which differences are mostly noise and are not magnified.
constexpr double kNoiseVariance = 0.003;

using Traits = std::vector<float>;

struct Shortlisted {
  size_t square;
  double need;
  double squares;  // for how many of the free ones it stands
};

// Priority sampling (Duffield, Lund and Thorup): the needy are likelier to be drawn, and sums stay unbiased.
std::vector<Shortlisted> draw_shortlist(const SquaresToChoose& request) {
  RandomStream random(request.seed, 0, 0, "shortlist");
  std::vector<std::pair<double, size_t>> priorities;
  for (size_t square = 0; square < request.needs.size(); ++square)
    priorities.emplace_back(request.needs[square] / (1 - random.uniform()), square);
  std::ranges::sort(priorities, std::greater());
  const auto count = std::min(priorities.size(), static_cast<size_t>(std::max(kShortlist, 3 * request.count)));
  const double threshold = count < priorities.size() ? priorities[count].first : 0;
  return collect(std::span(priorities).first(count), [&](const auto& drawn) {
    const double need = request.needs[drawn.second];
    return Shortlisted{drawn.second, need, std::max(threshold / need, 1.0)};
  });
}

// Bands rise and fall together, so that brightness would hide colour and texture. This takes out of each trait what
// the ones before it explain (Gram-Schmidt), as measured on the first `measured` points.
void whiten(std::vector<Traits>& points, size_t measured) {
  const size_t traits = points[0].size();
  std::vector<std::vector<double>> columns(traits);
  const auto mean_product = [&](const std::vector<double>& first, const std::vector<double>& second) {
    return std::inner_product(first.data(), first.data() + measured, second.data(), 0.0) /
           static_cast<double>(measured);
  };
  const std::vector<double> ones(points.size(), 1);
  const auto take_out = [&](std::vector<double>& column, const std::vector<double>& other) {
    const double along = mean_product(column, other);
    for (size_t point = 0; point < column.size(); ++point) column[point] -= along * other[point];
  };
  double total_variance = 0;
  for (size_t trait = 0; trait < traits; ++trait) {
    std::vector<double>& column = columns[trait];
    column = collect(points, [&](const Traits& point) { return double{point[trait]}; });
    take_out(column, ones);
    for (size_t before = 0; before < trait; ++before) take_out(column, columns[before]);
    const double variance = mean_product(column, column);
    const double gain = 1 / std::sqrt(variance + kNoiseVariance);
    for (double& value : column) value *= gain;
    total_variance += variance * gain * gain;
  }
  const double gain = 1 / std::sqrt(std::max(total_variance, 1.0));
  for (size_t point = 0; point < points.size(); ++point) {
    for (size_t trait = 0; trait < traits; ++trait)
      points[point][trait] = static_cast<float>(gain * columns[trait][point]);
  }
}

// Those of the shortlist, and then those of the labelled squares.
std::vector<Traits> points_of(const SquaresToChoose& request, std::span<const Shortlisted> shortlist) {
  std::vector<const SquareTraits*> squares =
      collect(shortlist, [&](const Shortlisted& each) { return &request.free[each.square]; });
  for (const SquareTraits& square : request.labelled) squares.push_back(&square);
  std::vector<Traits> points = collect(squares, &SquareTraits::look);
  whiten(points, shortlist.size());
  for (size_t index = 0; index < points.size(); ++index) {
    // A standardised quantity varies as much as the look does already.
    const float weight = squares[index]->classes.empty() ? 1 : kWeightOfOutputs;
    for (const float output : squares[index]->outputs) points[index].push_back(weight * output);
  }
  return points;
}

float distance_between(const Traits& first, const Traits& second) {
  float squares = 0;
  for (size_t trait = 0; trait < first.size(); ++trait)
    squares += (first[trait] - second[trait]) * (first[trait] - second[trait]);
  return std::sqrt(squares);
}

// How far each square of the shortlist is from the nearest that is labelled or chosen.
class LabelDistances {
 public:
  LabelDistances(const SquaresToChoose& request, std::span<const Shortlisted> shortlist) : shortlist_(shortlist) {
    const std::vector<Traits> points = points_of(request, shortlist);
    for (const Traits& point : std::span(points).first(shortlist.size())) {
      throw_if_interrupted();
      std::vector<float> row = collect(points, [&](const Traits& other) { return distance_between(point, other); });
      const std::span<const float> to_labelled = std::span(row).subspan(shortlist.size());
      nearest_.push_back(to_labelled.empty() ? std::ranges::max(row) : std::ranges::min(to_labelled));
      row.resize(shortlist.size());
      row.shrink_to_fit();
      between_.push_back(std::move(row));
    }
  }

  // Of squares that would serve the same ground, the one that is itself in more need wins.
  double gain_of(size_t entry) const {
    double gain = 0;
    for (size_t other = 0; other < shortlist_.size(); ++other) {
      const float closer = nearest_[other] - between_[entry][other];
      if (closer > 0) gain += closer * shortlist_[other].need * shortlist_[other].squares;
    }
    return gain * std::sqrt(shortlist_[entry].need);
  }

  // Gives the number of free squares to which it is now the nearest.
  double choose(size_t entry) {
    double squares = 0;
    for (size_t other = 0; other < shortlist_.size(); ++other) {
      if (between_[entry][other] >= nearest_[other] && other != entry) continue;
      nearest_[other] = between_[entry][other];
      squares += shortlist_[other].squares;
    }
    return squares;
  }

 private:
  std::span<const Shortlisted> shortlist_;
  std::vector<std::vector<float>> between_;
  std::vector<float> nearest_;
};

}  // namespace

std::vector<SquareChoice> choose_squares(const SquaresToChoose& request) {
  const std::vector<Shortlisted> shortlist = draw_shortlist(request);
  if (shortlist.empty()) return {};
  double all = 0;
  for (const Shortlisted& each : shortlist) all += each.squares;
  LabelDistances distances(request, shortlist);
  // A choice only lowers the others' gains, so only the gain of the best so far needs to be up to date.
  std::priority_queue<std::pair<double, size_t>> waiting;
  for (size_t entry = 0; entry < shortlist.size(); ++entry) waiting.emplace(distances.gain_of(entry), entry);
  std::vector<SquareChoice> choices;
  while (!waiting.empty() && std::ssize(choices) < request.count) {
    const size_t entry = waiting.top().second;
    waiting.pop();
    const double gain = distances.gain_of(entry);
    if (!waiting.empty() && gain < waiting.top().first) {
      waiting.emplace(gain, entry);
    } else if (request.claim(request.free[shortlist[entry].square])) {
      choices.push_back({shortlist[entry].square, gain, distances.choose(entry) / all});
    }
  }
  return choices;
}

}  // namespace delta::ml
