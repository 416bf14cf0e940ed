#include "ml/splits/square_split.h"

#include <algorithm>
#include <bit>

#include "delta/tensor/random.h"

namespace delta::ml {
namespace {

using imagery::Window;

// Larger plots are kept if no class is further than this from its quota.
constexpr double kFairFactor = 1.4;
// The first try reads the labels of only so many times as much ground as it holds out.
constexpr double kFirstChoice = 4;
constexpr double kPlotsInQuota = 4;
constexpr int64_t kSmallestSide = 8;

// In an order that does not depend on that of the scenes, since the first of two plots gets the ground that they share.
std::vector<DealtPlot> first_plots(const Dataset& labels, const Ground& ground, const Quotas& quotas, uint64_t seed) {
  std::vector<uint64_t> names;
  for (size_t place = 0; place < ground.places(); ++place)
    names.push_back(digest_of_grid(labels.scenes[ground.first_scene(place)]));
  std::vector<DealtPlot> plots;
  for (Plot& plot : choose_plots(labels, ground, quotas.share).first) {
    const uint64_t name = combine_bits(combine_bits(names[plot.place], plot.window.row), plot.window.column);
    plots.push_back({std::move(plot), quotas.unit_at(seed, name)});
  }
  std::ranges::stable_sort(plots, {}, [&](const DealtPlot& plot) { return names[plot.place]; });
  return plots;
}

// Goes through the plots in their order, each counting only what those before it have left.
class PlotCounter {
 public:
  // Counts the plots whose lots are below `last_lot`, and quarters those that are too coarse down to `smallest_side`.
  PlotCounter(const Dataset& labels, const Ground& ground, const Quotas& quotas, double last_lot, int64_t smallest_side)
      : left_(labels),
        gone_(without_labels(labels)),
        ground_(ground),
        quotas_(quotas),
        last_lot_(last_lot),
        smallest_side_(smallest_side) {}

  std::vector<DealtPlot> count(std::vector<DealtPlot> plots) {
    for (DealtPlot& plot : plots) add(std::move(plot));
    return std::move(counted_);
  }

 private:
  void add(DealtPlot plot) {
    if (!has_labels(left_, plot.pieces)) return;
    if (!plot.is_counted && plot.lot < last_lot_) {
      const std::vector<int64_t> pixels = count_classes(left_, plot.pieces);
      for (int32_t label = 0; label < std::ssize(pixels); ++label) {
        if (pixels[label] > 0) plot.pixels.emplace_back(label, pixels[label]);
      }
      plot.is_counted = true;
    }
    const auto longer = static_cast<uint64_t>(std::max(plot.window.rows, plot.window.columns));
    const auto half = static_cast<int64_t>(std::bit_ceil(longer) / 2);
    if (half < smallest_side_ || !is_coarse(plot)) {
      move_pieces(plot.pieces, left_, gone_);
      return counted_.push_back(std::move(plot));
    }
    // Quarters stay together, unless the balance parts them.
    for (const Window& quarter : cut_into_windows(plot.window, {half, half}))
      add({plot_at(ground_, plot.place, quarter), {.lot = plot.lot, .part = plot.part}});
  }

  bool is_coarse(const SplitUnit& unit) const {
    return std::ranges::any_of(unit.pixels, [&](const auto& entry) {
      return static_cast<double>(entry.second) > quotas_.classes[entry.first].pixels / kPlotsInQuota;
    });
  }

  Dataset left_;
  Dataset gone_;
  const Ground& ground_;
  const Quotas& quotas_;
  double last_lot_;
  int64_t smallest_side_;
  std::vector<DealtPlot> counted_;
};

double balance_plots(std::vector<DealtPlot>& plots, const Quotas& quotas) {
  std::vector<SplitUnit*> units;
  for (DealtPlot& plot : plots) units.push_back(&plot);
  return balance(std::move(units), quotas);
}

}  // namespace

std::vector<DealtPlot> deal_squares(std::vector<Dataset>& parts, const Quotas& quotas, const Split& split) {
  Dataset& labels = parts[kTrainingPart];
  const Ground ground(labels);
  std::vector<DealtPlot> plots = first_plots(labels, ground, quotas, split.seed);
  // Less than two of the smallest plots is too little to both learn from and score on.
  if (std::ssize(plots) < std::max(quotas.folds, 2)) return {};
  const double last_lot = quotas.folds > 0 ? 1 : kFirstChoice * quotas.share;
  plots = PlotCounter(labels, ground, quotas, last_lot, INT64_MAX).count(std::move(plots));
  if (balance_plots(plots, quotas) > kFairFactor) {
    // The gap around a smaller square would cost several times the square.
    plots = PlotCounter(labels, ground, quotas, 1, std::max(kSmallestSide, 2 * split.gap)).count(std::move(plots));
    balance_plots(plots, quotas);
  }
  Dataset left = std::exchange(labels, without_labels(labels));
  labels.class_pixels = left.class_pixels;
  for (const DealtPlot& plot : plots) {
    move_pieces(plot.pieces, left, parts[plot.part]);
    for (const auto& [label, pixels] : plot.pixels) {
      labels.class_pixels[label] -= pixels;
      parts[plot.part].class_pixels[label] += pixels;
    }
  }
  // On a grid that is turned, the rectangles of four quarters may hold less than that of their square.
  if (has_labels(left, whole_scenes(left))) {
    recount(left, labels);
    move_labels(left, parts[quotas.folds > 0 ? 1 : kTrainingPart]);
  }
  return plots;
}

}  // namespace delta::ml
