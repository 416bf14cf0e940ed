// Draws a batch: each sample's image, its labels, and the labels over the image.
#pragma once

#include "imagery/pictures/picture.h"
#include "ml/data/batch_loader.h"
#include "runs/report/color_composite.h"

namespace delta::ml {

inline constexpr int64_t kMostSamplesOnSheet = 32;

imagery::Picture draw_contact_sheet(const Batch& batch, const Dataset& dataset, const SamplingSettings& sampling,
                                    const ShownBands& bands);

}  // namespace delta::ml
