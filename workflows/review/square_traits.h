// Describes squares of ground by a sample of their pixels: how they look, and what the models make of them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "delta/tensor/random.h"
#include "ml/data/dataset.h"
#include "ml/prediction/predictor.h"

namespace delta::ml {

struct SquareTraits {
  Piece place;
  std::vector<float> look;     // the mean of each band, in deviations, and then the texture
  std::vector<float> outputs;  // the mean probability of each class, or the mean of a standardised quantity
  std::vector<float> classes;  // the share of the pixels that each class is given
  std::array<int32_t, 2> rivals{imagery::kNoClass, imagery::kNoClass};  // the classes most often in doubt
  // From 0 to 1. For classes, 1 less the lead of the likeliest; for a quantity, the models' spread in its deviations.
  std::optional<double> unsure;
  double unfamiliar = 0;  // the share of the pixels that are unlike the labelled ones
  bool has_gaps = false;  // some pixels are invalid
};

class SquareReader {
 public:
  // Keeps the references. Several models are averaged.
  SquareReader(Engine& engine, std::span<const Model> models);

  // Only the labelled pixels describe these squares, which lie in `block`.
  std::vector<SquareTraits> read_labelled(const imagery::Scene& scene, const Piece& block,
                                          std::span<const imagery::Window> squares, const Coverage& labels);
  // For when all labelled squares have been read. It leaves out those that are mostly invalid.
  std::vector<SquareTraits> read_free(const imagery::Scene& scene, const Piece& block,
                                      std::span<const imagery::Window> squares);

  // What all this has cost, as the pixels that one model was fed. Those that were only read count for less.
  int64_t work() const { return work_; }

 private:
  struct Sample;

  std::vector<SquareTraits> read(const imagery::Scene& scene, const Piece& block,
                                 std::span<const imagery::Window> squares, const Coverage* labels);
  std::vector<Sample> take_samples(const imagery::Scene& scene, const imagery::Window& area,
                                   std::span<const imagery::Window> squares, const Coverage* labels);
  void keep_as_labelled(std::span<const float> values);
  void ask(size_t number, const imagery::Scene& scene, const imagery::Window& area, std::span<Sample> samples);
  void add_opinions(Sample& sample) const;

  Engine& engine_;
  std::span<const Model> models_;
  std::vector<Predictor> predictors_;
  const Model* in_engine_ = nullptr;
  std::vector<float> labelled_values_;  // of a bounded sample of the labelled pixels
  int64_t labelled_pixels_ = 0;
  RandomStream random_{0, 0, 0, "labelled pixels"};
  std::optional<SeenPixels> seen_;  // fitted to that sample, since a model's own also covers unlabelled ground
  int64_t work_ = 0;
};

}  // namespace delta::ml
