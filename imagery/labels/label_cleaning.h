// Finds out whether a set of label rasters is noisy, and if so has them give the classes that were meant.
#pragma once

#include <memory>
#include <vector>

#include "imagery/labels/labels.h"

namespace delta::imagery {

// Reads a sample of the rasters, and all of them only if that is noisy or they say that they are lossy. Throws if the
// noise hides the classes. `trusted` codes are never noise.
void clean_if_noisy(const std::vector<std::shared_ptr<LabelRaster>>& rasters, LabelEncoding encoding,
                    std::vector<LabelCode> trusted);

}  // namespace delta::imagery
