// Decides which label file belongs to which image, by one rule for the whole set.
#pragma once

#include <filesystem>
#include <vector>

#include "imagery/files.h"
#include "imagery/settings.h"

namespace delta::imagery {

struct FilePair {
  FoundFile image;
  std::filesystem::path labels;
};

// Two explicit lists pair by position. Anything else pairs by relative path without the extension, or else by the
// words and numbers that tell the files apart (tile_17, mask_17). The pairs are in the order of the images.
std::vector<FilePair> pair_files(FoundFiles images, const FoundFiles& labels, PairBy pair_by, Unpaired unpaired);

// The images alone, without the label files that share their folder. `labels` may be empty, or name nothing that
// exists.
FoundFiles find_images_among_labels(const FileSelection& images, const FileSelection& labels);

}  // namespace delta::imagery
