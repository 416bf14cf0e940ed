// Maps a scene of any size in fixed memory. Reading and the use of the pieces overlap the computation.
#pragma once

#include <functional>
#include <span>

#include "base/progress.h"
#include "imagery/vectors/area.h"
#include "ml/prediction/predictor.h"
#include "ml/prediction/tiling.h"

namespace delta::ml {

struct SceneToMap {
  const imagery::Scene& scene;  // from open_for_model()
  std::span<const Tile> tiles;  // any of those that the predictor plans
  // Pixels outside it are invalid in the pieces, but the network still sees them. Null for the whole scene.
  const imagery::AreaOnGrid* area = nullptr;
  // The image as it was before it was opened for the model, which partners read. By default the scene's.
  std::function<imagery::RasterInfo()> describe_image;
};

struct MapOutputs {
  PieceSink on_piece;               // called in the order of the tiles, on another thread than the caller's
  bool needs_probabilities = true;  // else the pieces hold only classes
  std::span<const ClassThreshold> thresholds;
};

// The members of the predictor's engine take the tiles in turn. Advances `progress` by the pieces' megapixels.
void map_scene(Predictor& predictor, const SceneToMap& input, const MapOutputs& outputs, Progress& progress);

}  // namespace delta::ml
