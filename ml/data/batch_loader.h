// Reads, preprocesses and augments training batches on the process's sharing threads, ahead of their use.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "delta/graph/batch_share.h"
#include "ml/data/dataset.h"
#include "ml/data/sampler.h"

namespace delta::ml {

struct Batch {
  int64_t step = 0;
  std::vector<Sample> samples;
  std::vector<float> images;    // (sample, row, column, band), preprocessed
  std::vector<int32_t> labels;  // (sample, row, column) over the label size: class indices, or -1
  // Only for a dataset without classes, whose labels are 0 or -1. Over the label size: the standardised quantity, or
  // else the images without their noise.
  std::vector<float> targets;
};

class BatchLoader {
 public:
  // Keeps a reference to `dataset`. With a `share`, the batches hold only those samples.
  BatchLoader(const Dataset& dataset, const SamplingSettings& settings, int64_t first_step = 0,
              std::optional<BatchShare> share = {});
  ~BatchLoader();
  BatchLoader(const BatchLoader&) = delete;
  BatchLoader& operator=(const BatchLoader&) = delete;

  // The next step's batch, which is good until the next call. Rethrows what went wrong in reading it.
  const Batch& next();
  // The one after that, if it is ready.
  const Batch* upcoming();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace delta::ml
