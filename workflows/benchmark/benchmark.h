// Times training or inference on random data that is already in memory, through the code that real runs use.
#pragma once

#include <optional>

#include "delta/engine.h"
#include "ml/architectures/network_source.h"

namespace delta::ml {

enum class Job {
  train,  // forward, cross-entropy, backward and an Adam update on 8 tiles of 256 x 256
  infer,  // forward and softmax on one tile of 512 x 512
};

struct BenchmarkSettings {
  Job job = Job::train;
  int64_t bands = 6;
  int64_t classes = 4;
  int64_t runs = 7;  // after two to warm up
  // In place of the job's own.
  std::optional<int64_t> batch_size;
  std::optional<int64_t> tile_size;
};

struct BenchmarkResult {
  Shape images;
  double seconds = 0;  // the median run's
  // What a member of a team exchanges in a step.
  int64_t sums = 0;
  int64_t summed_bytes = 0;

  double megapixels_per_second() const { return static_cast<double>(images.pixels()) / 1e6 / seconds; }
};

BenchmarkResult run_benchmark(Engine& engine, const NetworkSource& source, const BenchmarkSettings& settings);

}  // namespace delta::ml
