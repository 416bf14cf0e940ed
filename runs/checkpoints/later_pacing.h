// What a time limit decided after a checkpoint was written.
#pragma once

#include <filesystem>

#include "runs/checkpoints/checkpoint.h"

namespace delta::ml {

// A run's config.yaml gets each pace at once, and so may be ahead of a checkpoint. This brings the config of the
// checkpoint that was loaded from `file` up to it, so that the same steps are taken again.
void take_later_pacing(Checkpoint& checkpoint, const std::filesystem::path& file);

}  // namespace delta::ml
