// What `delta classify` and `delta evaluate` share.
#pragma once

#include "ml/model/model.h"
#include "ml/prediction/classify.h"
#include "subcommands/command.h"

namespace delta::cli {

// Those of the evaluate section, the map's first, and --tile-size.
std::vector<Flag> output_flags();
// --tta and --with, which `delta test` has too, and what they ask for. `load` gets each further model's path.
std::vector<Flag> averaging_flags();
ml::Averaging averaging_for(const ml::Model& first, const config::Config& config,
                            const std::function<ml::Model(const std::string&)>& load);
// `as_given` is the config before other images were put in place of its own.
ml::OutputRequest output_request(const std::filesystem::path& model, const Invocation& invocation,
                                 const config::Config& config, const config::Config& as_given);

// Under the config, the flags and the nodata value of these sections.
ml::Model model_for_mapping(const std::filesystem::path& path, const Invocation& invocation,
                            const config::Config& config, const ml::DataSections& sections);
imagery::FoundFiles images_to_map(const config::Config& config, const ml::DataSections& sections,
                                  const ml::Model& model);
// They print each file's name when it is in place.
ml::ClassifySettings classify_settings(const ml::Model& model, const Invocation& invocation,
                                       const config::Config& config, const ml::DataSections& sections);

// Prints the areas too, and throws at the end if an image has failed.
void write_maps(const Invocation& invocation, const config::Config& config, const ml::DataSections& sections,
                const std::filesystem::path& model_path, const config::Config& as_given);

}  // namespace delta::cli
