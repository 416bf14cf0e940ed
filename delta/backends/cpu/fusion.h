// The CPU backend's passes over a graph.
#pragma once

#include "delta/graph/graph.h"

namespace delta::cpu {

// Leaves one stored tensor for each block of convolution, batch norm and activation: whatever reads the block's result
// normalises that tensor again, on the way in or just before.
void fuse(Graph& graph);

// Turns convolutions and poolings into the backend's own operations, with nothing fused yet.
void adopt_windows(Graph& graph);

// Does that, and gives each convolution a node that packs its filter.
void lower(Graph& graph);

}  // namespace delta::cpu
