// Makes a model's description of its training imagery from a sample of that.
#pragma once

#include <vector>

#include "ml/data/inputs.h"

namespace delta::ml {

// The values of valid pixels that belong together, such as those of one class or one scene, interleaved by band.
using PixelGroup = std::vector<float>;

// What the network has learnt from before this training.
enum class EarlierTraining {
  none,
  other_run,  // the imagery that `inputs` tells of, which stays familiar
  same_run    // likewise, and the description stays as it is unless the imagery has changed
};

// Each group is mostly familiar afterwards, however small a part of the whole it is. There must be a pixel.
SeenPixels describe_pixels(const InputDescription& inputs, const std::vector<PixelGroup>& groups,
                           EarlierTraining earlier = EarlierTraining::none);

}  // namespace delta::ml
