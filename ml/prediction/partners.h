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

// A further model, and the scene as it reads it.
struct Partner {
  const Model* model;
  imagery::Scene scene;
};

// `describe_image` is only called if there are any.
std::vector<Partner> open_partners(const Averaging& averaging,
                                   const std::function<imagery::RasterInfo()>& describe_image);

class Partners {
 public:
  // Each partner is run on the engine of `first`, and with its views and overlap.
  Partners(const Predictor& first, std::span<const Partner> partners);

  // The mean of the first model's outputs for a piece and theirs. A model has no say where it gives nothing: in the
  // margin that it cuts off, or where its own bands are invalid.
  std::span<const float> average(const imagery::Window& piece, std::span<const float> first_outputs);

 private:
  void add_outputs(size_t index, const Tile& tile, const imagery::Window& piece);

  const Model& first_;
  std::span<const Partner> partners_;
  std::vector<Predictor> predictors_;
  TileInput input_;
  std::vector<float> sums_;
  std::vector<float> counts_;
};

}  // namespace delta::ml
