// Turns what a config says of images into scenes: one for each file, or several files put together.
#pragma once

#include "imagery/search/files.h"

namespace delta::imagery {

// What files that are to be joined become: a scene for each group of neighbours, which is all that training needs, or
// one scene however far apart they lie.
enum class Joining { neighbours, all };

// `labels` may be empty, or name nothing that exists. Their files are left out where they share the images' folder.
FoundFiles find_scenes(const ImageSettings& images, const FileSelection& labels, Joining joining);

}  // namespace delta::imagery
