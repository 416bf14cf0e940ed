// One batch of a section's data, and what an untrained network makes of it.
#pragma once

#include <optional>

#include "imagery/scenes/scene.h"
#include "ml/data/batch_loader.h"
#include "workflows/inspection/subject.h"

namespace delta::ml {

// For training, the very batch of that step. Otherwise, tiles of the training size without augmentation.
Batch read_batch(const Subject& subject, Target target, int64_t step);

struct UnlabelledTile {
  size_t scene = 0;
  imagery::Pixels pixels;
};

// Up to a batch of tiles that hold a valid pixel, drawn at random.
std::vector<UnlabelledTile> pick_unlabelled_tiles(const Dataset& dataset, const SamplingSettings& settings,
                                                  int64_t step = 0);

struct Assembly {
  std::string program;  // its size and memory
  Shape output;
  std::optional<double> loss;  // for training
};

// Builds the network with its first weights, and for training its loss and optimizer, and runs the batch through it.
Assembly assemble(const Subject& subject, Engine& engine, Target target, const Batch& batch);

}  // namespace delta::ml
