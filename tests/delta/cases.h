// The table of operations. Each row is checked on every instruction set against the reference backend and against
// finite differences, and can be timed with the `operation_speed` program.
#pragma once

#include <functional>

#include "tests/delta/experiment.h"

namespace delta::testing {

struct Case {
  std::string name;
  std::function<void(Experiment&)> build;
  bool has_gradient = true;

  Experiment experiment(DType dtype = DType::f32, int64_t zoom = 1) const;
};

const std::vector<Case>& cases();

// Convolution, batch norm on the batch's statistics or on stored ones, and ReLU.
Value conv_block(Experiment& e, Value image, int64_t filters, bool training);
// A small U-Net that uses every fusion. Gives logits for three classes.
Value small_unet(Experiment& e, Value image, bool training);
// Random layers with skip connections, at the input's resolution. The image's sides must be multiples of 12.
Value random_network(Experiment& e, Value image, uint64_t seed, bool training);

}  // namespace delta::testing
