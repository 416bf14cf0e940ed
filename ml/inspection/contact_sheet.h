// Draws a batch: each sample's image, its labels, and the labels over the image.
#pragma once

#include <array>
#include <string>

#include "imagery/picture.h"
#include "ml/data/batch_loader.h"

namespace delta::ml {

inline constexpr int64_t kMostSamplesOnSheet = 32;

// Indices into the network's input, for red, green and blue.
using ShownBands = std::array<int, 3>;

// `choice` is three bands, or one for grey, by name or by their number in the file, as in "4,3,2". If it is empty: the
// bands named red, green and blue, or else the first three.
ShownBands choose_shown_bands(const InputDescription& inputs, const std::string& choice);

imagery::Picture draw_contact_sheet(const Batch& batch, const Dataset& dataset, const SamplingSettings& sampling,
                                    const ShownBands& bands);

}  // namespace delta::ml
