// All the files that one image gets. They appear together, once each is whole.
#pragma once

#include <functional>
#include <span>

#include "cluster/shards/scene_share.h"
#include "workflows/mapping/provenance.h"

namespace delta::ml {

// Refuses, before any work, the files that the model cannot give.
void check_model_gives(const Model& model, const MapJob& job, const MapSettings& settings);

Detail detail_for(const MapJob& job, const Model& model);

struct SceneToWrite {
  const MapJob& job;  // with only the files that are to be made
  const imagery::Scene& scene;
  const Predictor& predictor;
  const MapSettings& settings;
  const Stamps& stamps;
};

// Gets a piece, and its labels if it is scored.
using PieceWriter = std::function<void(const MapPiece&, std::span<const int32_t> truth)>;

// `produce` gives the pieces. Once all files are whole, `commit` gets what makes them appear. Gives the areas in the
// map as it is written; without classes, the valid pixels count as one. Throws WriteFailure where the disk is at fault.
imagery::ClassAreas write_scene(const SceneToWrite& target, const std::function<void(const PieceWriter&)>& produce,
                                const std::function<void(const std::function<void()>&)>& commit);

}  // namespace delta::ml
