// Turns what a config says of images into scenes: one for each file, or several files put together.
#pragma once

#include "imagery/grids/grid_mapping.h"
#include "imagery/search/files.h"

namespace delta::imagery {

// What files that are to be joined become: a scene for each group of neighbours, which is all that training needs, or
// one scene however far apart they lie.
enum class Joining { neighbours, all };

// `labels` may be empty, or name nothing that exists. Their files are left out where they share the images' folder.
FoundFiles find_scenes(const ImageSettings& images, const FileSelection& labels, Joining joining);

// The rest are its steps, from joined_scenes.cpp.

// For settings with sources, or with `mosaic`. `files` are those of the latter.
FoundFiles join_scenes(const ImageSettings& settings, const FoundFiles& files, Joining joining);

// One scene from the files of its bands.
RasterInfo stack_band_files(std::vector<RasterInfo> files, const ImageSettings& settings);

// The scene on pixels of the size that the settings ask for, if they do.
RasterInfo at_wanted_pixel_size(RasterInfo scene, const ImageSettings& settings);

}  // namespace delta::imagery
