// The flags that `delta classify` and `delta evaluate` share, and the work of both.
#pragma once

#include "subcommands/command.h"
#include "workflows/mapping/mapping.h"

namespace delta::cli {

// Those of the evaluate section, the map's first, --tile-size and --json.
std::vector<Flag> output_flags();
// --tta and --with, which `delta test` has too.
std::vector<Flag> averaging_flags();

// They print each file's name when it is in place, unless --json is given.
ml::MappingChoices mapping_choices(const Invocation& invocation, const ml::DataSections& sections);

// Prints the areas too, and throws at the end if an image has failed.
void write_maps(const Invocation& invocation, const config::Config& config, const ml::DataSections& sections,
                const std::filesystem::path& model_path, const config::Config& as_given);

}  // namespace delta::cli
