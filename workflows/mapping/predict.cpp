#include "workflows/mapping/predict.h"

#include <algorithm>
#include <limits>

#include "imagery/search/scene_search.h"
#include "ml/options/data_options.h"
#include "workflows/mapping/class_thresholds.h"
#include "workflows/mapping/classify.h"
#include "workflows/mapping/image_mapper.h"
#include "workflows/mapping/model_config.h"

namespace delta::ml {
namespace {

void copy_piece(const MapPiece& piece, PredictResult& result) {
  const imagery::Window& window = piece.window;
  const int64_t channels = std::ssize(piece.probabilities) / window.area();
  for (int64_t row = window.row; row < window.end_row() && !piece.classes.empty(); ++row) {
    const int64_t from = window.index_of(row, window.column);
    const int64_t to = row * result.size.columns + window.column;
    if (!result.classes.empty()) std::copy_n(&piece.classes[from], window.columns, &result.classes[to]);
    for (int64_t channel = 0; channel < channels; ++channel) {
      float* plane = &result.values[channel * result.size.area() + to];
      for (int64_t at = 0; at < window.columns; ++at) plane[at] = piece.probabilities[(from + at) * channels + channel];
    }
  }
}

}  // namespace

PredictResult predict(const Model& model, const PredictRequest& request) {
  const imagery::BorrowedRaster raster(request.pixels);
  config::Config config = request.config;
  config.apply(config::dotted(kEvaluationData.images, "files"), config::Value(raster.name()));
  imagery::ImageSettings images = for_model(image_settings(config, kEvaluationData), model.inputs);
  if (!images.sources.empty()) {
    throw Error("an array cannot stand for images.sources", "leave them out, and give all their bands in the array");
  }
  images.selection = {.files = {raster.name()}};
  const imagery::FoundFile image = find_scenes(images, {}, imagery::Joining::all).files.at(0);
  const imagery::Scene scene = open_to_map(image, model, scene_cache_bytes());

  const std::vector<ClassThreshold> thresholds = thresholds_for(model, config);
  Engine engine = engine_for(model, config);
  Predictor predictor(engine, model, averaging_for(model, {.config = config}));
  const std::vector<Tile> tiles = plan_map(predictor, scene, request.tile_size);
  predictor.check_memory(tiles[0].input.size());

  const bool has_values = request.wants_probabilities || !model.has_classes();
  const int64_t pixels = scene.size().area();
  const SceneToMap input{scene, tiles, nullptr, [&] { return image.read_info(); }};
  FamiliarityCheck familiarity(unfamiliar_rule(config, kEvaluationData.images));
  PredictResult result{.size = scene.size(), .unfamiliar_share = familiarity.check(predictor, input)};
  if (model.has_classes()) result.classes.assign(pixels, imagery::kNoClass);
  if (has_values) result.values.assign(pixels * predictor.output_channels(), std::numeric_limits<float>::quiet_NaN());
  Progress progress("predicting", megapixels_of(tiles), "Mpx");
  map_scene(predictor, input, {[&](const MapPiece& piece) { copy_piece(piece, result); }, has_values, thresholds},
            progress);
  return result;
}

}  // namespace delta::ml
