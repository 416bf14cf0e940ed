// Keeps one scene's finished tiles on disk. After a kill they are handed over again in the same order, so every output
// comes out as if nothing had happened.
#pragma once

#include <filesystem>

#include "cluster/shards/map_work.h"

namespace delta::ml {

// Computes only the tiles that no earlier run has finished. Where the log cannot be written, it does without.
void write_resumably(const MapWork& work);

// Unless a live run holds it.
void remove_tile_log(const std::filesystem::path& map);

}  // namespace delta::ml
