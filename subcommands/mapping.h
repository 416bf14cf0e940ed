// What `delta classify` and `delta evaluate` share.
#pragma once

#include "ml/prediction/outputs.h"
#include "subcommands/command.h"

namespace delta::cli {

Flag tile_size_flag();

// Prints each file's name when it is in place.
void write_maps(const Invocation& invocation, const config::Config& config, const imagery::FileSelection& images,
                const ml::OutputRequest& request);

}  // namespace delta::cli
