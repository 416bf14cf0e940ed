// Further models whose outputs are averaged with the first's, for `classify --with`. They may differ in network, bands
// and preprocessing, so each reads the scene for itself.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "ml/prediction/predictor.h"
#include "ml/prediction/tile_input.h"

namespace delta::ml {

// Refuses a model whose outputs mean something else than those of `first`. Renames its layers, so that one engine can
// hold the weights of all.
Model as_partner(Model model, const Model& first, const std::string& path, int number);

// Each partner's own view of an image. `describe_image` is only called if there are any.
std::vector<imagery::Scene> open_for_partners(const Averaging& averaging,
                                              const std::function<imagery::RasterInfo()>& describe_image);

struct Partner {
  Predictor predictor;
  const imagery::Scene& scene;
  TileInput input;
};

// Replaces the first model's outputs for a piece by the mean of all. A model has no say where it gives nothing: in the
// margin that it cuts off, or where its own bands are invalid.
void average_outputs(const Model& first, std::span<Partner> partners, const imagery::Window& piece,
                     std::span<float> outputs);

}  // namespace delta::ml
