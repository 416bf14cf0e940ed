// From a config to maps: the work of `delta classify` and `delta evaluate`.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "nasa/map_outputs.h"
#include "workflows/mapping/batch.h"

namespace delta::ml {

// The config's evaluate section says what is written.
struct ClassifyRequest {
  std::filesystem::path model;
  const config::Config& config;
  DataSections sections = kEvaluationData;  // of the images
  // The config before other images were put in place of its own, if they were. No output replaces its data.
  const config::Config* as_given = nullptr;
  bool overwrite = false;
  bool as_autoencoder = false;
  std::optional<int64_t> tile_size;
  Shard shard;
  std::optional<nasa::OutputFlags> as_nasa;  // for NASA DELTA's outputs in place of the map
  // Optional: gets each file once it is in place.
  std::function<void(const std::filesystem::path&)> on_written;
};

// Of several ranks, only the leader's has images.
struct ClassifyResult {
  imagery::ClassTable classes;
  std::vector<ImageOutcome> images;          // conclude() throws if any has failed
  std::vector<std::filesystem::path> files;  // those that belong to no one image
  // If labels were scored.
  std::optional<ConfusionMatrix> confusion;
  Evidence evidence;
  std::string scores_text;
};

// The request's model, as its config has it read images. `path` may name another, such as a partner.
Model load_for_mapping(const std::filesystem::path& path, const ClassifyRequest& request);
// With the partners, the views and the overlap that the config asks for.
Averaging averaging_for(const Model& model, const ClassifyRequest& request);

ClassifyResult classify(const ClassifyRequest& request);
// For a caller who keeps the model from load_for_mapping().
ClassifyResult classify(const Model& model, const ClassifyRequest& request);

}  // namespace delta::ml
