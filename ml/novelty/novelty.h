// How unlike a model's training imagery a pixel is. It is measured on what the network is fed, so whatever the
// preprocessing undoes does not count. Values are interleaved by band, as a scene from open_for_model() gives them.
#pragma once

#include <span>
#include <vector>

#include "ml/data/inputs.h"

namespace delta::ml {

// A pixel with a greater novelty is unfamiliar, as about one in a hundred of the training pixels is.
inline constexpr float kFamiliar = 1;

// What the network is fed for these valid pixels.
std::vector<float> as_fed(const InputDescription& inputs, std::span<const float> values);

// Of each of these valid pixels: 0 in the middle of something that was seen, and 2 at twice the familiar distance.
std::vector<float> novelty_of(const SeenPixels& seen, const InputDescription& inputs, std::span<const float> values);

// Of each pixel of a window, with NaN for those that are invalid. It needs `inputs.seen`.
std::vector<float> read_novelty(const imagery::Scene& scene, const InputDescription& inputs,
                                const imagery::Window& window);

// The share of these novelties that are unfamiliar; 0 of none.
double unfamiliar_share(std::span<const float> novelties);

}  // namespace delta::ml
