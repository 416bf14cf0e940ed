// The whole way from imagery to a map, on generated data, in a folder that the user can learn from.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "config/layers/layering.h"
#include "ml/metrics/confusion.h"
#include "workflows/demo/landscape.h"

namespace delta::ml {

struct DemoResult {
  std::filesystem::path config;
  std::filesystem::path model;
  std::filesystem::path image;  // the scene that training never saw
  std::filesystem::path map;
  std::filesystem::path picture;
  Landscape landscape;           // of `image`
  std::vector<int32_t> classes;  // read back from `map`
  ConfusionMatrix confusion{0};
};

// `folder` must be new, empty or an earlier demo's, whose results are replaced. `layers` go over the demo's config.
DemoResult run_demo(const std::filesystem::path& folder, config::Layers layers);

}  // namespace delta::ml
