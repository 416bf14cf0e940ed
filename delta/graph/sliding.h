// The geometry of a window that slides over an image, as in convolution and pooling.
#pragma once

#include "delta/graph/attributes.h"
#include "delta/tensor/shape.h"

namespace delta {

enum class Padding { valid, same };

struct Sliding {
  Extent size{1, 1};
  Extent stride{1, 1};
  Extent dilation{1, 1};
  Extent before{0, 0};
  Extent after{0, 0};

  // Pixels from the first tap to the last.
  int64_t reach(Axis axis) const { return (size[axis] - 1) * dilation[axis] + 1; }
  // The input position of a tap, which may lie in the padding.
  int64_t position(Axis axis, int64_t output, int64_t tap) const {
    return output * stride[axis] + tap * dilation[axis] - before[axis];
  }

  // With Keras's padding for an input of this extent: an odd pixel goes after.
  Sliding padded(Padding padding, Extent input) const;
  // Throws Error when the input is smaller than the window.
  Extent output_extent(Extent input) const;

  void attributes(Attributes& field);
};

}  // namespace delta
