#include "ml/training/scoring_time.h"

#include <algorithm>
#include <array>
#include <set>

namespace delta::ml {
namespace {

// Each kind of tile has a program of its own, and on a GPU making that can take longer than running it.
using TileKind = std::array<int64_t, 6>;

struct TileLoad {
  int64_t tiles = 0;
  double pixels = 0;
  std::set<TileKind> kinds;

  void add(const Tile& tile) {
    ++tiles;
    pixels += static_cast<double>(tile.input.area());
    kinds.insert({tile.input.rows, tile.input.columns, tile.piece.rows, tile.piece.columns,
                  tile.piece.row - tile.output.row, tile.piece.column - tile.output.column});
  }
};

struct ScoringTrial {
  TileLoad all;
  TileLoad scored;
  double tile_seconds = 0;
  double other_seconds = 0;  // of what is done once, however many tiles there are
};

// Passes on a few evenly spaced tiles. Only the first rank plans tiles, so the others need not know.
class SampledShare final : public WorkShare {
 public:
  SampledShare(const TimedScoring& scoring, int64_t tiles, ScoringTrial& trial)
      : scoring_(scoring), tiles_(tiles), trial_(trial) {}

  void divide(const std::function<TilesByScene()>& plan,
              const std::function<void(const TilesByScene&)>& work) const override {
    double began = scoring_.elapsed();
    const auto plan_sample = [&] {
      TilesByScene sample = sample_of(plan());
      began = scoring_.elapsed();
      return sample;
    };
    scoring_.share.divide(plan_sample, work);
    trial_.tile_seconds = scoring_.elapsed() - began;
  }

  void add_up(std::vector<std::vector<double>>& rows) const override { scoring_.share.add_up(rows); }

 private:
  TilesByScene sample_of(const TilesByScene& all) const {
    for (const std::vector<Tile>& of_scene : all) {
      for (const Tile& tile : of_scene) trial_.all.add(tile);
    }
    const int64_t wanted = std::min(tiles_, trial_.all.tiles);
    TilesByScene sample(all.size());
    int64_t index = 0;
    for (size_t scene = 0; scene < all.size(); ++scene) {
      for (const Tile& tile : all[scene]) {
        if (index++ != (2 * trial_.scored.tiles + 1) * trial_.all.tiles / (2 * wanted)) continue;
        sample[scene].push_back(tile);
        trial_.scored.add(tile);
      }
    }
    return sample;
  }

  const TimedScoring& scoring_;
  int64_t tiles_;
  ScoringTrial& trial_;
};

ScoringTrial try_scoring(const TimedScoring& scoring, int64_t tiles) {
  ScoringTrial trial;
  const double began = scoring.elapsed();
  scoring.score(SampledShare(scoring, tiles, trial));
  trial.other_seconds = scoring.elapsed() - began - trial.tile_seconds;
  return trial;
}

}  // namespace

double estimate_scoring_seconds(const TimedScoring& scoring, double budget) {
  constexpr double kShareTried = 0.03;
  TileLoad tried;
  double tried_seconds = 0;
  ScoringTrial trial;
  int64_t tiles = scoring.devices;
  for (;; tiles *= 2) {
    trial = try_scoring(scoring, tiles);
    if (trial.scored.tiles == 0) return trial.other_seconds;
    tried.pixels += trial.scored.pixels;
    tried.kinds.merge(trial.scored.kinds);
    tried_seconds += trial.tile_seconds;
    const bool is_enough = tried_seconds >= budget && tried.pixels >= kShareTried * trial.all.pixels;
    if (is_enough || tiles >= trial.all.tiles) break;
  }
  // The same tiles again have their programs, which tells the cost of pixels from that of kinds.
  trial = try_scoring(scoring, tiles);
  const double per_pixel = trial.tile_seconds / trial.scored.pixels;
  const auto kinds = static_cast<double>(tried.kinds.size());
  const double per_kind = std::max(tried_seconds - per_pixel * tried.pixels, 0.0) / kinds;
  const double new_kinds = std::max(static_cast<double>(trial.all.kinds.size()) - kinds, 0.0);
  return trial.other_seconds + per_pixel * trial.all.pixels + per_kind * new_kinds;
}

}  // namespace delta::ml
