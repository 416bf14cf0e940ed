// Times training or inference on random data that is already in memory, through the code that real runs use.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "delta/backends/cpu/cpu_backend.h"

namespace delta::ml {

struct BenchmarkRequest {
  std::string network;  // a built-in one, a network's file or a model
  // Forward, cross-entropy, backward and an Adam update on 8 tiles of 256 x 256. Otherwise, forward and softmax on one
  // tile of 512 x 512.
  bool trains = true;
  std::optional<int64_t> bands;
  std::optional<int64_t> classes;
  std::optional<int64_t> runs;  // that are timed
  std::optional<int64_t> batch_size;
  std::optional<int64_t> tile_size;
  bool profiles = false;
};

struct InstructionProfile {
  size_t counter = 0;
  std::string operation;
  std::string origin;
  std::string shape;  // of the first result
  double flops = 0;
  double bytes = 0;    // of its operands and results, each counted once
  double seconds = 0;  // the median of the runs
};

struct BenchmarkResult {
  std::string network;
  bool trains = true;
  std::string device;
  int threads = 0;
  int ranks = 0;  // 0 without a launcher
  Shape images;
  double seconds = 0;  // the median run's
  int64_t peak_memory = 0;
  // What a member of a team exchanges in a step.
  int64_t sums = 0;
  int64_t summed_bytes = 0;
  // If a profile was asked for: the slowest instruction first, and what the machine can do.
  std::vector<InstructionProfile> profile;
  CpuPeaks peaks;

  double megapixels_per_second() const { return static_cast<double>(images.pixels()) / 1e6 / seconds; }
};

// The config chooses the devices, and may give the network's params.
BenchmarkResult benchmark(config::Config config, const BenchmarkRequest& request);

std::string report_text(const BenchmarkResult& result);
config::Value report_fields(const BenchmarkResult& result);

}  // namespace delta::ml
