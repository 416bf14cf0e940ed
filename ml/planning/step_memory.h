// Foresees whether training steps fit the host's memory and a GPU's, from their programs.
#pragma once

#include "ml/training/training_step.h"

namespace delta::ml {

// The largest batch, up to `wanted`, with which training fits in `memory` bytes. It is 0 if one tile does not.
int64_t largest_batch(Engine& engine, const StepRecipe& recipe, const Shape& wanted, int64_t memory);

// Refuses a batch that cannot fit in the machine's memory, and names the largest that can.
void check_batch_fits(Engine& engine, const StepRecipe& recipe, const Shape& images);

// What is free, less what a run will need beside its steps.
int64_t memory_for_steps();

}  // namespace delta::ml
