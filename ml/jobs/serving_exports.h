// Models for a server to pick up: each in a folder that is named by its time, and that appears whole.
#pragma once

#include <cstdint>
#include <filesystem>

namespace delta::ml {

// Saves the model of `source`, which may be a checkpoint, as <folder>/<ten-digit seconds>/model.delta. Then removes all
// but the `keep` newest exports. Gives the new one's folder.
std::filesystem::path export_for_serving(const std::filesystem::path& source, const std::filesystem::path& folder,
                                         int64_t keep);

}  // namespace delta::ml
