#include "ml/prediction/scoring.h"

#include <algorithm>
#include <cmath>

#include "base/interrupt.h"
#include "base/shared_work.h"
#include "cluster/ranks/cluster.h"
#include "cluster/ranks/message.h"
#include "cluster/shards/rank_mapping.h"
#include "ml/prediction/partners.h"

namespace delta::ml {
namespace {

// As in Keras, so that one confident mistake does not make the mean infinite.
constexpr float kLeastProbability = 1e-7F;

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

std::vector<double*> error_sums(Evaluation& evaluation) {
  return {&evaluation.cross_entropy, &evaluation.mean_squared_error, &evaluation.mean_absolute_error,
          &evaluation.mean_error,    &evaluation.mean_target,        &evaluation.mean_squared_target};
}

// By scene. The leader plans them, since ranks with other memory would cut other tiles.
std::vector<std::vector<Tile>> own_tiles(Predictor& predictor, const Dataset& dataset) {
  Message plan;
  if (!is_follower()) {
    for (const LabelledScene& scene : dataset.scenes) plan.put(cheapest_tiles(predictor, scene));
  }
  if (cluster()) cluster()->broadcast(plan.bytes());
  std::vector<std::vector<Tile>> own;
  for (size_t before = 0; !plan.is_used_up();) {
    const auto tiles = plan.take<std::vector<Tile>>();
    own.push_back(tiles_of(own_rank(), tiles, before));
    before += tiles.size();
  }
  return own;
}

// An interrupt of one rank is an interrupt of all.
void add_other_ranks(bool was_interrupted, Evaluation& evaluation, int64_t& pixels) {
  const int classes = evaluation.confusion.classes();
  std::vector<std::vector<double>> sums(classes);
  for (int cell = 0; cell < classes * classes; ++cell) {
    sums[cell / classes].push_back(static_cast<double>(evaluation.confusion.at(cell / classes, cell % classes)));
  }
  sums.push_back({was_interrupted ? 1.0 : 0.0, static_cast<double>(pixels)});
  std::vector<double>& errors = sums.emplace_back();
  for (const double* sum : error_sums(evaluation)) errors.push_back(*sum);
  sum_over_ranks(sums);
  if (sums[classes][0] > 0) {
    if (is_follower()) throw Interrupted(kTerminateSignal);
    if (!interrupt_requested()) request_interrupt(kTerminateSignal);
    throw_if_interrupted();
  }
  for (int cell = 0; cell < classes * classes; ++cell) {
    const int truth = cell / classes;
    const int predicted = cell % classes;
    evaluation.confusion.add(truth, predicted,
                             std::llround(sums[truth][predicted]) - evaluation.confusion.at(truth, predicted));
  }
  pixels = std::llround(sums[classes][1]);
  auto total = errors.begin();
  for (double* sum : error_sums(evaluation)) *sum = *total++;
}

struct ErrorSums {
  int64_t pixels = 0;  // that count
  double cross_entropy = 0;
  double squared = 0;
  double absolute = 0;
  double error = 0;
};

ErrorSums sum_errors(const ScoredPiece& piece, bool scores_classes, int64_t first_pixel, int64_t end_pixel) {
  ErrorSums sums;
  for (int64_t pixel = first_pixel; pixel < end_pixel; ++pixel) {
    if (piece.labels[pixel] == imagery::kNoClass) continue;
    ++sums.pixels;
    const int64_t first = pixel * piece.channels;
    if (scores_classes) {
      sums.cross_entropy -= std::log(std::max(piece.outputs[first + piece.labels[pixel]], kLeastProbability));
    }
    for (int64_t index = first; !piece.targets.empty() && index < first + piece.channels; ++index) {
      const double error = piece.outputs[index] - piece.targets[index];
      sums.squared += error * error / static_cast<double>(piece.channels);
      sums.absolute += std::abs(error) / static_cast<double>(piece.channels);
      sums.error += error / static_cast<double>(piece.channels);
    }
  }
  return sums;
}

// Adds to the sums that become the means, and gives the number of pixels that count.
int64_t add_errors(const ScoredPiece& piece, bool scores_classes, Evaluation& sums) {
  constexpr int64_t kPixelsInTask = 1 << 14;
  std::vector<ErrorSums> parts(ceil_div(piece.size.area(), kPixelsInTask));
  share_out_ranges(piece.size.area(), kPixelsInTask, [&](int64_t first, int64_t end) {
    parts[first / kPixelsInTask] = sum_errors(piece, scores_classes, first, end);
  });
  int64_t pixels = 0;
  for (const ErrorSums& part : parts) {
    pixels += part.pixels;
    sums.cross_entropy += part.cross_entropy;
    sums.mean_squared_error += part.squared;
    sums.mean_absolute_error += part.absolute;
    sums.mean_error += part.error;
  }
  return pixels;
}

void add_targets(std::span<const float> targets, double origin, Evaluation& sums) {
  for (const float target : targets) {
    if (std::isnan(target)) continue;
    sums.mean_target += target - origin;
    sums.mean_squared_target += (target - origin) * (target - origin);
  }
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
  std::vector<int> rows;
  for (const std::vector<double>& target : targets)
    rows.push_back(static_cast<int>(std::ranges::find(targets, target) - targets.begin()));
  return ConfusionMatrix::merging(std::move(rows));
}

Evaluation score_dataset(Engine& engine, const Model& model, const Dataset& dataset, const std::string& title,
                         const std::function<void(const ScoredPiece&)>& on_piece, const Averaging& averaging) {
  // The dataset's scenes are then no longer as their files describe them.
  if (!averaging.partners.empty() && (!model.inputs.indices.empty() || model.inputs.raw_values)) {
    throw Error("in a test of several models, the first can have no band indices, and cannot be NASA DELTA's",
                "name another of them first");
  }
  Predictor predictor(engine, model);
  prepare_averaging(averaging, engine, predictor);
  const std::vector<std::vector<Tile>> tiles = own_tiles(predictor, dataset);
  double megapixels = 0;
  for (const std::vector<Tile>& of_scene : tiles) megapixels += megapixels_of(of_scene);
  Progress progress(title, megapixels, "Mpx");

  const bool reconstructs = !model.output.task->uses_labels;
  Evaluation evaluation{confusion_for(model)};
  int64_t pixels = 0;
  std::vector<int32_t> truth;
  imagery::Pixels image;
  bool was_interrupted = false;
  for (size_t index = 0; index < dataset.scenes.size() && !was_interrupted; ++index) {
    const LabelledScene& scene = dataset.scenes[index];
    const auto score = [&](const MapPiece& piece) {
      if (piece.probabilities.empty()) return;
      scene.read_truth(piece.window, truth);
      if (reconstructs) {
        scene.image->read(piece.window, image);
        preprocess(model.inputs, image.values, image.valid);
        DELTA_ASSERT(image.values.size() == piece.probabilities.size());
      } else if (model.output.task->units() != nullptr) {
        scene.read_targets(*model.output.task, piece.window, image.values);
        add_targets(image.values, model.output.task->units()->mean, evaluation);
      }
      drop_classes_without_target(model.output, truth);
      evaluation.confusion.add(truth, piece.classes);
      const ScoredPiece scored{piece.window.size(), std::ssize(piece.probabilities) / piece.window.area(),
                               piece.probabilities, truth, image.values};
      pixels += add_errors(scored, model.output.scores_classes(), evaluation);
      if (on_piece) on_piece(scored);
    };
    predictor.set_partners(open_partners(averaging, [&] { return scene.image->info(); }));
    try {
      predictor.predict(*scene.image, tiles[index], {.on_piece = score}, progress);
    } catch (const Interrupted&) {
      if (!cluster()) throw;
      was_interrupted = true;
    }
  }
  if (cluster()) add_other_ranks(was_interrupted, evaluation, pixels);
  for (double* sum : error_sums(evaluation)) *sum /= static_cast<double>(std::max<int64_t>(pixels, 1));
  return evaluation;
}

}  // namespace delta::ml
