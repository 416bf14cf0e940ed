// Fits a mixture of Gaussians to pixels, and measures how far others lie from it. Pixels are interleaved by band.
#pragma once

#include <span>

#include "ml/data/seen_pixels.h"

namespace delta::ml {

inline constexpr size_t kClustersOfFit = 16;
// This keeps a description within some 100 kB, however often a model is trained further.
inline constexpr size_t kMostClusters = 64;

// `black` is the pixel that no light gives, so it has a value for each band. There must be at least one pixel. Equal
// pixels give equal bits.
SeenPixels fit_mixture(std::span<const float> pixels, std::span<const float> black);

// Adds up to `count` clusters, so that these pixels are familiar too. The oldest clusters make way if there are many.
void widen_mixture(SeenPixels& seen, std::span<const float> pixels, std::span<const float> black,
                   size_t count = kClustersOfFit);

// Each pixel's Mahalanobis distance from the nearest cluster, as a multiple of the limit. A cluster's size does not
// count, so a rare kind of ground is as familiar as a common one.
void measure_distances(const SeenPixels& seen, std::span<const float> pixels, std::span<float> distances);

}  // namespace delta::ml
