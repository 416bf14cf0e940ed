#include "ml/prediction/scoring.h"

#include <algorithm>
#include <cmath>

#include "base/collect.h"
#include "base/shared_work.h"
#include "ml/prediction/map_scene.h"
#include "ml/prediction/scoring_units.h"

namespace delta::ml {
namespace {

int64_t cost_of(const std::vector<Tile>& tiles) {
  return tiles.empty() ? 0 : std::ssize(tiles) * tiles[0].input.area();
}

// Only tiles with labels are computed, and where labels are sparse, small tiles skip more.
std::vector<Tile> cheapest_tiles(Predictor& predictor, const LabelledScene& scene) {
  const auto labelled_tiles = [&](std::optional<int64_t> tile_size) {
    std::vector<Tile> tiles = predictor.plan(scene.size, tile_size);
    std::erase_if(tiles, [&](const Tile& tile) { return !scene.coverage.any(tile.piece); });
    return tiles;
  };
  std::vector<Tile> cheapest = labelled_tiles(std::nullopt);
  for (const int64_t tile_size : {256, 128}) {
    std::vector<Tile> tiles = labelled_tiles(tile_size);
    if (cost_of(tiles) < cost_of(cheapest) && tiles[0].input.area() < cheapest[0].input.area())
      cheapest = std::move(tiles);
  }
  return cheapest;
}

// Gathers the sums of the pieces that one process scores.
class EvaluationTally {
 public:
  EvaluationTally(const Model& model, const Dataset& dataset, bool scores_scenes)
      : has_classes_(model.has_classes()), units_(dataset), all_{confusion_for(model)} {
    const PixelSums none(has_classes_ ? model.classes.size() * kClassSums : size_t{kErrorSums});
    const Units* units = model.output.task->units();
    all_.evidence = {.unit = units_.name(),
                     .units = units_.count(),
                     .groups = std::vector(units_.groups(), none),
                     .origin = units != nullptr ? units->mean : 0,
                     .usual_shares = usual_shares(model)};
    if (scores_scenes) all_.scenes.assign(dataset.scenes.size(), none);
  }

  void add(size_t scene, const MapPiece& piece, const ScoredPiece& scored) {
    units_.read_groups(scene, piece.window, groups_);
    if (has_classes_) return add_classes(scene, scored.labels, piece.classes);
    all_.confusion.add(scored.labels, piece.classes);
    add_errors(scene, scored);
  }

  Evaluation pooled(const WorkShare& share) && {
    ConfusionMatrix& confusion = all_.confusion;
    const int classes = confusion.classes();
    std::vector<std::vector<double>> cells(1);
    for (int cell = 0; cell < classes * classes; ++cell)
      cells[0].push_back(static_cast<double>(confusion.at(cell / classes, cell % classes)));
    const std::vector<double> own = cells[0];
    share.add_up(cells);
    for (int cell = 0; cell < classes * classes; ++cell)
      confusion.add(cell / classes, cell % classes, std::llround(cells[0][cell] - own[cell]));
    Evidence& evidence = all_.evidence;
    share.add_up(evidence.groups);
    if (!all_.scenes.empty()) share.add_up(all_.scenes);
    if (const PixelSums total = total_of(evidence.groups); !has_classes_ && total[kScoredPixels] > 0) {
      all_.mean_squared_error = total[kSquaredErrors] / total[kScoredPixels];
      all_.mean_absolute_error = total[kAbsoluteErrors] / total[kScoredPixels];
    }
    // A unit may lie wholly in the margin that the network cuts off.
    const size_t unscored = std::erase(evidence.groups, PixelSums(evidence.groups[0].size()));
    evidence.units = std::max<int64_t>(evidence.units - static_cast<int64_t>(unscored), 0);
    return std::move(all_);
  }

 private:
  // Labels, maps and groups all come in long runs.
  void add_classes(size_t scene, std::span<const int32_t> truth, std::span<const int32_t> given) {
    for (size_t first = 0, end = 0; first < truth.size(); first = end) {
      while (end < truth.size() && truth[end] == truth[first] && given[end] == given[first] &&
             groups_[end] == groups_[first])
        ++end;
      if (truth[first] < 0 || given[first] < 0) continue;
      const int row = all_.confusion.row_of(truth[first]);
      all_.confusion.add(row, given[first], static_cast<int64_t>(end - first));
      const auto count = [&](PixelSums& sums) {
        const auto pixels = static_cast<double>(end - first);
        sums[place_of(row, kLabelledPixels)] += pixels;
        sums[place_of(given[first], kMappedPixels)] += pixels;
        if (row == given[first]) sums[place_of(row, kRightPixels)] += pixels;
      };
      count(all_.evidence.groups[groups_[first]]);
      if (!all_.scenes.empty()) count(all_.scenes[scene]);
    }
  }

  void add_errors(size_t scene, const ScoredPiece& piece) {
    constexpr int64_t kScoredInTask = 1 << 14;
    const auto channels = static_cast<double>(piece.channels);
    // By task, the sums of each run of one group.
    std::vector<std::vector<std::pair<int32_t, PixelSums>>> parts(ceil_div(piece.size.area(), kScoredInTask));
    share_out_ranges(piece.size.area(), kScoredInTask, [&](int64_t first, int64_t end) {
      auto& runs = parts[first / kScoredInTask];
      for (int64_t pixel = first; pixel < end; ++pixel) {
        if (piece.labels[pixel] == imagery::kNoClass) continue;
        if (runs.empty() || runs.back().first != groups_[pixel]) runs.emplace_back(groups_[pixel], kErrorSums);
        PixelSums& sums = runs.back().second;
        sums[kScoredPixels] += 1;
        for (int64_t index = pixel * piece.channels; index < (pixel + 1) * piece.channels; ++index) {
          const double error = piece.outputs[index] - piece.targets[index];
          const double target = piece.targets[index] - all_.evidence.origin;
          sums[kSquaredErrors] += error * error / channels;
          sums[kAbsoluteErrors] += std::abs(error) / channels;
          sums[kErrors] += error / channels;
          sums[kTargets] += target / channels;
          sums[kSquaredTargets] += target * target / channels;
        }
      }
    });
    for (const auto& runs : parts) {
      for (const auto& [group, sums] : runs) {
        add_sums(sums, all_.evidence.groups[group]);
        if (!all_.scenes.empty()) add_sums(sums, all_.scenes[scene]);
      }
    }
  }

  bool has_classes_;
  ScoringUnits units_;
  Evaluation all_;
  std::vector<int32_t> groups_;  // of the latest piece's pixels
};

// For a task without classes.
void read_targets(const Model& model, const LabelledScene& scene, const imagery::Window& window,
                  imagery::Pixels& targets) {
  const Task& task = *model.output.task;
  if (task.uses_labels) return scene.read_targets(task, window, targets.values);
  scene.image->read(window, targets);
  preprocess(model.inputs, targets.values, targets.valid);
}

}  // namespace

void drop_classes_without_target(const OutputDescription& output, std::span<int32_t> truth) {
  if (output.targets.empty()) return;
  for (int32_t& label : truth) {
    if (label != imagery::kNoClass && output.targets[label].empty()) label = imagery::kNoClass;
  }
}

ConfusionMatrix confusion_for(const Model& model) {
  const std::vector<std::vector<double>>& targets = model.output.targets;
  if (targets.empty()) return ConfusionMatrix(std::max(static_cast<int>(model.classes.size()), 1));
  const auto first_alike = [&](const auto& row) {
    return static_cast<int>(std::ranges::find(targets, row) - targets.begin());
  };
  return ConfusionMatrix::merging(collect(targets, first_alike));
}

std::vector<double> usual_shares(const Model& model) {
  const ConfusionMatrix merged = confusion_for(model);
  const std::vector<double>& trained = model.output.class_shares;
  std::vector<double> shares(model.classes.size());
  for (int index = 0; index < std::ssize(shares); ++index) {
    if (model.classes[index].weight == 0 || (!model.output.targets.empty() && model.output.targets[index].empty()))
      continue;
    double& share = shares[merged.row_of(index)];
    share = trained.size() == shares.size() ? share + trained[index] : kAssumedShare;
  }
  return shares;
}

Evaluation score_dataset(Engine& engine, const Model& model, const Dataset& dataset, const ScoringOptions& options) {
  Predictor predictor(engine, model, options.averaging);
  EvaluationTally tally(model, dataset, options.scores_scenes);
  std::vector<int32_t> truth;
  imagery::Pixels targets;
  const auto score = [&](size_t index, const MapPiece& piece) {
    if (piece.probabilities.empty()) return;
    const LabelledScene& scene = dataset.scenes[index];
    scene.read_truth(piece.window, truth);
    drop_classes_without_target(model.output, truth);
    ScoredPiece scored{piece.window.size(), predictor.output_channels(), piece.probabilities, truth};
    if (!model.output.task->has_classes) {
      read_targets(model, scene, piece.window, targets);
      DELTA_ASSERT(targets.values.size() == piece.probabilities.size());
      scored.targets = targets.values;
    }
    tally.add(index, piece, scored);
    if (options.on_piece) options.on_piece(scored);
  };
  const auto plan = [&] { return collect(dataset.scenes, std::bind_front(cheapest_tiles, std::ref(predictor))); };
  options.share->divide(plan, [&](const TilesByScene& tiles) {
    double megapixels = 0;
    for (const std::vector<Tile>& of_scene : tiles) megapixels += megapixels_of(of_scene);
    Progress progress(options.title, megapixels, "Mpx");
    for (size_t index = 0; index < tiles.size(); ++index) {
      const MapOutputs outputs{.on_piece = [&](const MapPiece& piece) { score(index, piece); },
                               .thresholds = options.thresholds};
      map_scene(predictor, {*dataset.scenes[index].image, tiles[index]}, outputs, progress);
    }
  });
  return std::move(tally).pooled(*options.share);
}

}  // namespace delta::ml
