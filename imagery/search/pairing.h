// Decides which label file belongs to which image, by one rule for the whole set.
#pragma once

#include <filesystem>
#include <vector>

#include "imagery/rasters/settings.h"
#include "imagery/search/files.h"

namespace delta::imagery {

struct FilePair {
  FoundFile image;
  std::filesystem::path labels;
};

// Two explicit lists pair by position, unless their names plainly say otherwise. Anything else pairs by relative path
// without the extension, or else by the words and numbers that tell the files apart (tile_17, mask_17). The pairs are
// in the order of the images.
std::vector<FilePair> pair_files(FoundFiles images, const FoundFiles& labels, PairBy pair_by, Unpaired unpaired);

struct Pairing {
  std::vector<FoundFile> images;
  std::vector<std::filesystem::path> labels;  // of each image; or, by place, all that there are
  bool by_place = false;
  bool are_vectors = false;
};

// Finds the label files, and pairs them as pair_files does. Where that cannot be meant, as with one file for many
// images or many for a mosaic, each image is left to take the labels that lie on its ground.
Pairing pair_with_labels(FoundFiles images, const LabelSettings& settings);

// Throws, or says that they are skipped.
void report_images_without_labels(int64_t count, int64_t images, const std::filesystem::path& example,
                                  Unpaired unpaired);

// The images alone, without the label files that share their folder. `labels` may be empty, or name nothing that
// exists.
FoundFiles images_among_labels(const FoundFiles& found, const FileSelection& labels);

// Like find_files, but a folder without rasters gives its vector files, and a Shapefile's companions are passed over.
FoundFiles find_label_files(const FileSelection& selection);

}  // namespace delta::imagery
