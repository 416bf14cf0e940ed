#include "ml/splits/trained_ground.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/wording.h"
#include "delta/tensor/random.h"
#include "imagery/scenes/scene.h"
#include "ml/splits/features.h"
#include "ml/splits/plots.h"

namespace delta::ml {
namespace {

using imagery::Point;
using imagery::Window;

// A cell of level L has a side of 2^L units. A unit is a pixel, or on Earth a 2^32nd of a turn: about a centimetre.
constexpr int kLevels = 32;
constexpr int64_t kUnitsInTurn = int64_t{1} << kLevels;
constexpr double kUnitsInDegree = kUnitsInTurn / 360.0;
constexpr size_t kCellsOfAnyRecord = 4096;
constexpr size_t kCellsForEachScene = 16;
constexpr size_t kMostRefinedCells = 200'000;
// The record is in the header of a model's file, whose size is limited.
constexpr size_t kMostDigests = 1'000'000;
// With 48 bits, a billion pixels of other ground are unlikely to match one digest by chance.
constexpr size_t kDigestDigits = 12;

struct TreeCell {
  size_t scene = 0;
  int level = 0;
  int64_t x = 0;  // in cells
  int64_t y = 0;
};

// Leads from a scene's pixels to the units of its tree, and back.
class SceneInTree {
 public:
  explicit SceneInTree(const LabelledScene& scene) : size_(scene.size) {
    static const std::string degrees = imagery::parse_crs("EPSG:4326");
    try {
      if (is_on_earth(scene)) earth_.emplace(degrees, grid_of(scene.image->info()));
    } catch (const Error&) {
      // A local CRS, or another planet's, has no longitudes of ours.
    }
    if (earth_ && earth_->boxes_under(whole(size_)).empty()) earth_.reset();
    if (!earth_) tree_ = digest_of_picture(scene);
  }

  imagery::Box extent() const {
    if (!earth_) return {{0, 0}, {static_cast<double>(size_.columns), static_cast<double>(size_.rows)}};
    const imagery::Box box = earth_->boxes_under(whole(size_))[0];
    return {in_units(box.low), in_units(box.high)};
  }

  // The pixels that the cell may touch. A large cell's edges bend, so it takes a mesh and some room to bound them.
  Window pixels_under(const TreeCell& cell) const {
    const int64_t side = int64_t{1} << cell.level;
    const Window units{cell.y * side, cell.x * side, side, side};
    if (!earth_) return units;
    const bool is_large = static_cast<double>(side) > kUnitsInDegree / 16;
    std::vector<Point> points = imagery::mesh_over(units, is_large ? 4 : 1);
    for (Point& point : points) point = {point.x / kUnitsInDegree, std::clamp(point.y / kUnitsInDegree, -90.0, 90.0)};
    earth_->to_pixels(points);
    if (!std::ranges::all_of(points, [](Point point) { return std::abs(point.x) + std::abs(point.y) < 1e12; }))
      return with_margin(whole(size_), 1);
    const imagery::Box box = box_around(points);
    const auto row = static_cast<int64_t>(std::floor(box.low.y));
    const auto column = static_cast<int64_t>(std::floor(box.low.x));
    const Window window{row, column, static_cast<int64_t>(std::ceil(box.high.y)) - row,
                        static_cast<int64_t>(std::ceil(box.high.x)) - column};
    return with_margin(window, is_large ? std::max(window.rows, window.columns) / 32 : 0);
  }

  // Of the centres of a small window's pixels, row by row. Over such a window the projection is as good as straight.
  std::vector<Point> centres_in(const Window& window) const {
    std::vector<Point> corners = earth_ ? earth_->mesh_under(window, 1) : imagery::mesh_over(window, 1);
    if (earth_) {
      const double west = corners[0].x;
      for (Point& corner : corners) corner = in_units({west + std::remainder(corner.x - west, 360), corner.y});
    }
    const auto between = [](Point from, Point to, int64_t pixel, int64_t pixels) {
      const double share = (static_cast<double>(pixel) + 0.5) / static_cast<double>(pixels);
      return Point{from.x + share * (to.x - from.x), from.y + share * (to.y - from.y)};
    };
    std::vector<Point> centres;
    centres.reserve(window.area());
    for (int64_t row = 0; row < window.rows; ++row) {
      const Point left = between(corners[0], corners[2], row, window.rows);
      const Point right = between(corners[1], corners[3], row, window.rows);
      for (int64_t column = 0; column < window.columns; ++column)
        centres.push_back(between(left, right, column, window.columns));
    }
    return centres;
  }

  uint64_t digest_of(int level, int64_t x, int64_t y) const {
    const int64_t within_turn = x & ((kUnitsInTurn >> level) - 1);
    return combine_bits(combine_bits(combine_bits(tree_, level), within_turn), y) >> (64 - 4 * kDigestDigits);
  }

 private:
  static Point in_units(Point degrees) { return {degrees.x * kUnitsInDegree, degrees.y * kUnitsInDegree}; }

  imagery::Size size_;
  std::optional<imagery::CrsOnGrid> earth_;
  uint64_t tree_ = 0;
};

int64_t cell_at(double units, int level) { return static_cast<int64_t>(std::floor(units)) >> level; }

// Quarters the cells that are partly labelled, round by round, while the record stays small.
class GroundRecorder {
 public:
  explicit GroundRecorder(const Dataset& training) : training_(training) {
    for (const LabelledScene& scene : training.scenes) {
      const imagery::Box box = trees_.emplace_back(scene).extent();
      const auto side = static_cast<uint64_t>(std::max(box.width(), box.height()));
      const int level = std::min(static_cast<int>(std::bit_width(side)), kLevels - 3);
      for (int64_t y = cell_at(box.low.y, level); y <= cell_at(box.high.y, level); ++y) {
        for (int64_t x = cell_at(box.low.x, level); x <= cell_at(box.high.x, level); ++x)
          sort_in({trees_.size() - 1, level, x, y}, mixed_);
      }
    }
  }

  TrainedGround finish() {
    const size_t most = std::min(kCellsOfAnyRecord + kCellsForEachScene * trees_.size(), kMostRefinedCells);
    while (!mixed_.empty()) {
      const size_t were_full = full_.size();
      std::vector<TreeCell> finer;
      for (const auto& [scene, level, x, y] : mixed_) {
        throw_if_interrupted();
        for (int quarter = 0; quarter < 4; ++quarter)
          sort_in({scene, level - 1, 2 * x + quarter % 2, 2 * y + quarter / 2}, finer);
      }
      if (full_.size() + finer.size() > most) {
        full_.resize(were_full);
        break;
      }
      mixed_ = std::move(finer);
    }
    full_.insert(full_.end(), mixed_.begin(), mixed_.end());
    TrainedGround ground{.is_complete = true};
    for (const TreeCell& cell : full_) {
      ground.levels |= uint64_t{1} << cell.level;
      ground.digests.push_back(trees_[cell.scene].digest_of(cell.level, cell.x, cell.y));
    }
    ground.add({.is_complete = true});
    return ground;
  }

 private:
  void sort_in(const TreeCell& cell, std::vector<TreeCell>& mixed) {
    const Window window = trees_[cell.scene].pixels_under(cell);
    const int64_t labelled = training_.scenes[cell.scene].coverage.count(window);
    if (labelled == 0) return;
    const bool is_smallest = cell.level == 0 || std::max(window.rows, window.columns) <= 2;
    const bool is_full = labelled % window.rows == 0 && labelled / window.rows == window.columns;
    (is_full || is_smallest ? full_ : mixed).push_back(cell);
  }

  const Dataset& training_;
  std::vector<SceneInTree> trees_;
  std::vector<TreeCell> full_;
  std::vector<TreeCell> mixed_;
};

// Neighbouring pixels share their larger cells, so each level remembers its last answer.
class GroundFinder {
 public:
  GroundFinder(const LabelledScene& scene, const TrainedGround& ground) : tree_(scene), ground_(ground) {
    for (int level = kLevels - 1; level >= 0; --level) {
      if ((ground.levels >> level & 1) != 0) answers_.push_back({level});
    }
  }

  void keep_trained(const Window& block, std::vector<uint8_t>& marks) {
    for (const Window& part : cut_into_windows(block, {Coverage::kCellSide, Coverage::kCellSide})) {
      const std::vector<Point> centres = tree_.centres_in(part);
      for (int64_t pixel = 0; pixel < part.area(); ++pixel) {
        uint8_t& mark = marks[block.index_of(part.row + pixel / part.columns, part.column + pixel % part.columns)];
        mark = mark != 0 && holds(centres[pixel]) ? 1 : 0;
      }
    }
  }

 private:
  struct Answer {
    int level = 0;
    int64_t x = INT64_MIN;
    int64_t y = 0;
    bool is_trained = false;
  };

  bool holds(Point place) {
    if (!std::isfinite(place.x + place.y)) return false;
    const int64_t east = cell_at(place.x, 0);
    const int64_t north = cell_at(place.y, 0);
    for (Answer& last : answers_) {
      const int64_t x = east >> last.level;
      const int64_t y = north >> last.level;
      if (x != last.x || y != last.y)
        last = {last.level, x, y, std::ranges::binary_search(ground_.digests, tree_.digest_of(last.level, x, y))};
      if (last.is_trained) return true;
    }
    return false;
  }

  SceneInTree tree_;
  const TrainedGround& ground_;
  std::vector<Answer> answers_;
};

uint64_t read_hexadecimal(std::string_view digits) {
  uint64_t number = 0;
  const auto [end, fault] = std::from_chars(digits.data(), digits.data() + digits.size(), number, 16);
  if (fault != std::errc() || end != digits.data() + digits.size())
    throw Error("its record of the ground that it was trained on is damaged");
  return number;
}

}  // namespace

void TrainedGround::add(const TrainedGround& other) {
  levels |= other.levels;
  is_complete = is_complete && other.is_complete;
  digests.insert(digests.end(), other.digests.begin(), other.digests.end());
  std::ranges::sort(digests);
  digests.erase(std::unique(digests.begin(), digests.end()), digests.end());
  if (digests.size() <= kMostDigests) return;
  digests.resize(kMostDigests);
  is_complete = false;
}

TrainedGround ground_of(const Dataset& training) {
  return training.task->uses_labels ? GroundRecorder(training).finish() : TrainedGround{.is_complete = true};
}

Dataset take_trained_labels(Dataset& from, const TrainedGround& ground) {
  if (ground.digests.empty() || !from.task->uses_labels) return without_labels(from);
  const std::optional<FeatureSizes> features = scattered_features(from);
  std::optional<GroundFinder> finder;
  size_t its_scene = SIZE_MAX;
  Dataset taken = take_labels(from, [&](size_t scene, const Window& block, std::vector<uint8_t>& marks) {
    if (std::exchange(its_scene, scene) != scene) finder.emplace(from.scenes[scene], ground);
    finder->keep_trained(block, marks);
  });
  if (!features) return taken;
  FeatureIds mostly_trained;
  for (const auto& [number, part] : count_features(taken)) {
    if (2 * part.pixels > features->at(number).pixels) mostly_trained.insert(number);
  }
  move_features(mostly_trained, from, taken);
  return taken;
}

std::string as_text(const TrainedGround& ground) {
  if (ground == TrainedGround()) return {};
  std::string text = fmt::format("{}-{:x}-", ground.is_complete ? "all" : "some", ground.levels);
  for (const uint64_t digest : ground.digests) text += fmt::format("{:0{}x}", digest, kDigestDigits);
  return text;
}

TrainedGround read_trained_ground(const std::string& text) {
  if (text.empty()) return {};
  std::vector<std::string> words = split_text(text, '-');
  words.resize(3);
  TrainedGround ground{.levels = read_hexadecimal(words[1]), .is_complete = words[0] == "all"};
  for (size_t at = 0; at < words[2].size(); at += kDigestDigits)
    ground.digests.push_back(read_hexadecimal(std::string_view(words[2]).substr(at, kDigestDigits)));
  std::ranges::sort(ground.digests);
  return ground;
}

}  // namespace delta::ml
