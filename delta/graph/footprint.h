// What the window rules say about a whole network: how to cut a scene into windows that give the same map.
#pragma once

#include "delta/graph/graph.h"

namespace delta {

// Along each axis, for multiples a and b of `stride`: the whole scene's output pixels from a up to b come out the same
// from the input window from (a - before) up to (b + after), cut off at the scene's borders. That window's output
// pixel 0 is the scene's output pixel at the window's start.
struct Footprint {
  // False when an operation needs its whole input. There is then no halo, and the stride is that of the other paths.
  bool is_local = true;
  // False when the output is at another resolution than the input. The other fields then mean nothing.
  bool keeps_resolution = true;
  Extent stride{1, 1};
  // The halo, in multiples of the stride. `after` is at least `shrink`.
  Extent before;
  Extent after;
  // Input size minus output size, from unpadded windows. The output is centred, so its pixel i lies on input pixel
  // i + shrink / 2.
  Extent shrink;
};

// `stride` holds for a graph of any size; the rest needs one whose input is a multiple of the stride.
Footprint footprint(const Graph& graph, Value input, Value output);

// The most rows and columns of the input that one output pixel depends on. For a graph whose footprint is local.
Extent receptive_field(const Graph& graph, Value input, Value output);

}  // namespace delta
