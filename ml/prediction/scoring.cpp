#include "ml/prediction/scoring.h"

#include <algorithm>
#include <cmath>

#include "imagery/labels.h"
#include "ml/prediction/predictor.h"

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

}  // namespace

Evaluation score_dataset(Engine& engine, const Model& model, const Dataset& dataset, const std::string& title) {
  Predictor predictor(engine, model);
  std::vector<std::vector<Tile>> tiles;
  double megapixels = 0;
  for (const LabelledScene& scene : dataset.scenes)
    megapixels += megapixels_of(tiles.emplace_back(cheapest_tiles(predictor, scene)));
  Progress progress(title, megapixels, "Mpx");

  const size_t classes = model.classes.size();
  ConfusionMatrix confusion(static_cast<int>(classes));
  double loss = 0;
  int64_t pixels = 0;
  std::vector<int32_t> truth;
  for (size_t index = 0; index < dataset.scenes.size(); ++index) {
    const LabelledScene& scene = dataset.scenes[index];
    const auto score = [&](const MapPiece& piece) {
      if (piece.classes.empty()) return;
      scene.labels->read_classes(piece.window, truth);
      scene.coverage.mask(piece.window, truth);
      confusion.add(truth, piece.classes);
      for (size_t pixel = 0; pixel < truth.size(); ++pixel) {
        if (truth[pixel] == imagery::kNoClass) continue;
        loss -= std::log(std::max(piece.probabilities[pixel * classes + truth[pixel]], kLeastProbability));
        ++pixels;
      }
    };
    predictor.predict(*scene.image, tiles[index], {.on_piece = score}, progress);
  }
  return {std::move(confusion), pixels > 0 ? loss / static_cast<double>(pixels) : 0};
}

}  // namespace delta::ml
