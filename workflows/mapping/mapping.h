// From a config to maps: what `delta classify`, `delta evaluate` and the library share.
#pragma once

#include "ml/model/model.h"
#include "ml/options/data_options.h"
#include "workflows/mapping/classify.h"

namespace delta::ml {

// What no key of the config says.
struct MappingChoices {
  DataSections sections;  // of the images
  bool overwrite = false;
  bool as_autoencoder = false;
  std::optional<int64_t> tile_size;
  Shard shard;
  // Gets each file once it is in place.
  std::function<void(const std::filesystem::path&)> on_written;
};

// `load` gets each further model's path.
Averaging averaging_for(const Model& first, const config::Config& config,
                        const std::function<Model(const std::string&)>& load);

// `as_given` is the config before other images were put in place of its own.
OutputRequest output_request(const std::filesystem::path& model, const config::Config& config,
                             const config::Config& as_given, const MappingChoices& choices);

Model model_for_mapping(const std::filesystem::path& path, const config::Config& config, const MappingChoices& choices);
imagery::FoundFiles images_to_map(const Model& model, const config::Config& config, const DataSections& sections);
ClassifySettings classify_settings(const Model& model, const config::Config& config, const MappingChoices& choices);

// Also writes the table of areas, if it is asked for. The caller must conclude the outcome.
BatchOutcome write_maps(const Model& model, const OutputRequest& request, const config::Config& config,
                        const MappingChoices& choices);

}  // namespace delta::ml
