// What `delta classify` and `delta evaluate` share.
#pragma once

#include "ml/model/model.h"
#include "ml/prediction/classify.h"
#include "subcommands/command.h"

namespace delta::cli {

Flag tile_size_flag();

// Under the config, the flags and the nodata value of these sections.
ml::Model model_for_mapping(const std::filesystem::path& path, const Invocation& invocation,
                            const config::Config& config, const ml::DataSections& sections);
imagery::FoundFiles images_to_map(const config::Config& config, const ml::DataSections& sections,
                                  const ml::Model& model);
// They print each file's name when it is in place.
ml::ClassifySettings classify_settings(const Invocation& invocation, const config::Config& config);

void write_maps(const Invocation& invocation, const config::Config& config, const ml::DataSections& sections,
                const ml::OutputRequest& request);

}  // namespace delta::cli
