// Reads, preprocesses and augments training batches on the process's sharing threads, ahead of their use.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "delta/graph/batch_share.h"
#include "ml/data/read_ahead.h"
#include "ml/data/sampler.h"

namespace delta::ml {

struct Batch {
  int64_t step = 0;
  std::vector<Sample> samples;
  std::vector<float> images;    // (sample, row, column, band), preprocessed
  std::vector<int32_t> labels;  // (sample, row, column) over the label size: class indices, or -1
  // Over the label size, for a task without classes: its standardised targets, or the images without their noise.
  std::vector<float> targets;
};

class BatchLoader {
 public:
  // Keeps a reference to `dataset`. With a `share`, the batches hold only those samples.
  BatchLoader(const Dataset& dataset, const SamplingSettings& settings, int64_t first_step = 0,
              std::optional<BatchShare> share = {});

  // The next step's batch, which is good until the next call. Rethrows what went wrong in reading it.
  const Batch& next() { return *batches_.next(); }
  // The one after that, if it is ready.
  const Batch* upcoming() { return batches_.upcoming(); }

 private:
  struct Scratch {
    imagery::Pixels pixels;
    imagery::Pixels outside;
    std::vector<float> targets;
    std::vector<int32_t> classes;
  };

  bool fill(Batch& batch);
  void load(Batch& batch, int64_t index, Scratch& scratch) const;

  const Dataset& dataset_;
  SamplingSettings settings_;
  Sampler sampler_;
  std::vector<BandSpread> spreads_;
  BatchShare share_;
  int64_t step_;
  std::vector<Scratch> scratches_;  // one for each task
  ReadAhead<Batch> batches_;        // last, as its thread uses all the others
};

}  // namespace delta::ml
