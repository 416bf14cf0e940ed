// Scenes that are put together from many files: mosaics, and stacks of sources.
#pragma once

#include "imagery/grids/grid_mapping.h"
#include "imagery/search/scene_search.h"

namespace delta::imagery {

// For settings with sources, or with `mosaic`. `files` are those of the latter.
FoundFiles join_scenes(const ImageSettings& settings, const FoundFiles& files, Joining joining);

// One scene from the files of its bands.
RasterInfo stack_band_files(std::vector<RasterInfo> files, const ImageSettings& settings);

// The scene on pixels of the size that the settings ask for, if they do.
RasterInfo at_wanted_pixel_size(RasterInfo scene, const ImageSettings& settings);

}  // namespace delta::imagery
