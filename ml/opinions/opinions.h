// What models say of labelled ground that they did not learn from.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "ml/data/dataset.h"
#include "ml/prediction/predictor.h"

namespace delta::ml {

// A model, and the labels that were kept from it.
struct UnseenGround {
  Model model;  // without weights if the engine holds them, as it may for a lone member
  Dataset held;
  std::vector<int64_t> trained_pixels;  // of each class
};

// Each vector holds `window`, row by row.
struct Opinions {
  Piece piece;
  imagery::Window window;  // the piece with its margin
  int64_t channels = 0;
  std::vector<float> outputs;  // the mean of the models that did not see the pixel
  // kNoClass also where no model has an opinion, as for a class that it had no example of.
  std::vector<int32_t> truth;
  std::vector<float> targets;  // without classes

  std::span<const float> at(int64_t pixel) const { return std::span(outputs).subspan(pixel * channels, channels); }
};

// Asks, for each pixel, the models that did not see it. They share one network, and take turns in the engine.
class Jury {
 public:
  // Keeps all references. The held scenes are among those of `all`.
  Jury(Engine& engine, const Dataset& all, std::span<const UnseenGround> members);

  const Dataset& data() const { return all_; }
  // The labelled ground in squares, scene by scene.
  std::vector<Piece> pieces() const;
  Opinions opinions_of(const Piece& piece, int64_t margin = 0);

 private:
  void add_opinion(size_t member, const LabelledScene& held, Opinions& opinions, std::vector<float>& votes);

  Engine& engine_;
  const Dataset& all_;
  std::span<const UnseenGround> members_;
  std::vector<std::map<const imagery::Scene*, const LabelledScene*>> held_scenes_;  // of each member
  std::vector<Predictor> predictors_;
  const Model* in_engine_ = nullptr;
};

// Of about this many pixels, in the same pieces each time. Half are chosen for holding more than the class
// `background`.
std::vector<Opinions> sample_opinions(Jury& jury, int32_t background = imagery::kNoClass, int64_t pixels = 1 << 22);

}  // namespace delta::ml
