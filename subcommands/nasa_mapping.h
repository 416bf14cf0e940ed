// `delta classify` with NASA DELTA's output names, encodings and results file.
#pragma once

#include "subcommands/command.h"

namespace delta::cli {

// Those that have no meaning with -o.
std::vector<Flag> nasa_output_flags();

void write_nasa_outputs(const Invocation& invocation, const config::Config& config, const ml::DataSections& sections,
                        const config::Config& as_given);

}  // namespace delta::cli
