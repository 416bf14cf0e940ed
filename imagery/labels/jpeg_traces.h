// Finds JPEG's noise in a mask of close values, such as 0 to 5, that was saved again without loss.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "imagery/labels/labels.h"

namespace delta::imagery {

// Such noise looks like a rare class, but for where it lies. JPEG ripples only the blocks of 8 x 8 pixels that hold an
// edge, so the block of a stray value holds that edge, and a square that straddles four blocks often does not. A real
// class knows nothing of the blocks.
class JpegTraces {
 public:
  // `trusted` codes are never noise.
  JpegTraces(LabelEncoding encoding, const std::vector<LabelCode>& trusted);

  // Of a window that starts at a multiple of 8 pixels.
  void add(std::span<const LabelCode> codes, int64_t columns);

  bool are_found() const;
  // More of the labels may show them.
  bool are_suspected() const;

 private:
  // In cells of 4 x 4 pixels that hold one value. Each cell is a quarter of a block, and of a straddling square.
  struct Count {
    bool is_trusted = false;
    int64_t cells = 0;
    int64_t filled = 0;
    std::array<int64_t, 4> edge_in_block{};  // and not in the square; for each quarter
    int64_t edge_in_square = 0;              // and not in the block

    bool follows_blocks(int64_t fewest, int64_t ratio) const;
  };

  // Negative for what JPEG cannot have given.
  int byte_of(LabelCode code) const;

  bool are_colours_;
  std::array<Count, 256> counts_;
};

}  // namespace delta::imagery
