// Models for a server to pick up: each in a folder that is named by its time, and that appears whole.
#pragma once

#include <cstdint>
#include <filesystem>

namespace delta::ml {

// Saves the model of `source`, which may be a checkpoint, as <folder>/<ten-digit seconds>/model.delta. Then removes all
// but the `keep` newest exports. Gives the new one's folder.
std::filesystem::path export_for_serving(const std::filesystem::path& source, const std::filesystem::path& folder,
                                         int64_t keep);

// For a run that has gone on without being a job: a server would keep to the earlier weights. It may be in a bucket.
void warn_of_stale_exports(const std::filesystem::path& exports_folder, const std::filesystem::path& model);

}  // namespace delta::ml
