#include "ml/prediction/scoring.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/collect.h"
#include "base/shared_work.h"
#include "ml/prediction/map_scene.h"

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

// The sums that become an evaluation's means.
enum Sum { kPixels, kSquaredError, kAbsoluteError, kError, kTarget, kSquaredTarget, kSums };

void add_errors(const ScoredPiece& piece, std::vector<double>& sums) {
  constexpr int64_t kScoredInTask = 1 << 14;
  const auto channels = static_cast<double>(piece.channels);
  std::vector<std::array<double, kSums>> parts(ceil_div(piece.size.area(), kScoredInTask));
  share_out_ranges(piece.size.area(), kScoredInTask, [&](int64_t first, int64_t end) {
    std::array<double, kSums> part{};
    for (int64_t pixel = first; pixel < end; ++pixel) {
      if (piece.labels[pixel] == imagery::kNoClass) continue;
      part[kPixels] += 1;
      for (int64_t index = pixel * piece.channels; index < (pixel + 1) * piece.channels; ++index) {
        const double error = piece.outputs[index] - piece.targets[index];
        part[kSquaredError] += error * error / channels;
        part[kAbsoluteError] += std::abs(error) / channels;
        part[kError] += error / channels;
      }
    }
    parts[first / kScoredInTask] = part;
  });
  for (const auto& part : parts) std::ranges::transform(sums, part, sums.begin(), std::plus());
}

// For a task without classes. Targets that come from labels are also added to `sums`, for R2.
void read_targets(const Model& model, const LabelledScene& scene, const imagery::Window& window,
                  imagery::Pixels& targets, std::vector<double>& sums) {
  const Task& task = *model.output.task;
  if (!task.uses_labels) {
    scene.image->read(window, targets);
    return preprocess(model.inputs, targets.values, targets.valid);
  }
  scene.read_targets(task, window, targets.values);
  const double origin = task.units() != nullptr ? task.units()->mean : 0;
  for (const float target : targets.values) {
    if (std::isnan(target)) continue;
    sums[kTarget] += target - origin;
    sums[kSquaredTarget] += (target - origin) * (target - origin);
  }
}

Evaluation pooled(ConfusionMatrix confusion, std::vector<double> own_sums, const WorkShare& share) {
  const int classes = confusion.classes();
  std::vector<std::vector<double>> rows = {std::move(own_sums), {}};
  for (int cell = 0; cell < classes * classes; ++cell)
    rows[1].push_back(static_cast<double>(confusion.at(cell / classes, cell % classes)));
  const std::vector<double> own = rows[1];
  share.add_up(rows);
  for (int cell = 0; cell < classes * classes; ++cell)
    confusion.add(cell / classes, cell % classes, std::llround(rows[1][cell] - own[cell]));
  const auto mean = [&](Sum sum) { return rows[0][sum] / std::max(rows[0][kPixels], 1.0); };
  return {.confusion = std::move(confusion),
          .mean_squared_error = mean(kSquaredError),
          .mean_absolute_error = mean(kAbsoluteError),
          .mean_error = mean(kError),
          .mean_target = mean(kTarget),
          .mean_squared_target = mean(kSquaredTarget)};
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

Evaluation score_dataset(Engine& engine, const Model& model, const Dataset& dataset, const ScoringOptions& options) {
  Predictor predictor(engine, model, options.averaging);
  ConfusionMatrix confusion = confusion_for(model);
  std::vector<double> sums(kSums);
  std::vector<int32_t> truth;
  imagery::Pixels targets;
  const auto score = [&](const LabelledScene& scene, const MapPiece& piece) {
    if (piece.probabilities.empty()) return;
    scene.read_truth(piece.window, truth);
    drop_classes_without_target(model.output, truth);
    confusion.add(truth, piece.classes);
    ScoredPiece scored{piece.window.size(), predictor.output_channels(), piece.probabilities, truth};
    if (!model.output.task->has_classes) {
      read_targets(model, scene, piece.window, targets, sums);
      DELTA_ASSERT(targets.values.size() == piece.probabilities.size());
      scored.targets = targets.values;
      add_errors(scored, sums);
    }
    if (options.on_piece) options.on_piece(scored);
  };
  const auto plan = [&] { return collect(dataset.scenes, std::bind_front(cheapest_tiles, std::ref(predictor))); };
  options.share->divide(plan, [&](const TilesByScene& tiles) {
    double megapixels = 0;
    for (const std::vector<Tile>& of_scene : tiles) megapixels += megapixels_of(of_scene);
    Progress progress(options.title, megapixels, "Mpx");
    for (size_t index = 0; index < tiles.size(); ++index) {
      const LabelledScene& scene = dataset.scenes[index];
      map_scene(predictor, {*scene.image, tiles[index]}, {[&](const MapPiece& piece) { score(scene, piece); }},
                progress);
    }
  });
  return pooled(std::move(confusion), std::move(sums), *options.share);
}

}  // namespace delta::ml
