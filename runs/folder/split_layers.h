// A run's split.gpkg: the squares and features that were dealt out, styled by their use or their fold.
#pragma once

#include <filesystem>

#include "ml/splits/hold_out.h"

namespace delta::ml {

// All folds of a cross-validation write the same file.
void write_split_layers(const SplitLayout& layout, const imagery::ClassTable& classes,
                        const std::filesystem::path& path);

}  // namespace delta::ml
