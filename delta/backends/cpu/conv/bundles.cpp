#include "delta/backends/cpu/conv/bundles.h"

namespace delta::cpu {

Bundles::Bundles(const Tiling& tiling, int64_t samples, Extent output, int64_t tiles_wanted)
    : tiling_(tiling),
      tiles_{samples, output, tiling.tile},
      division_(divide_evenly(tiles_.count(), tiles_wanted, kRowsAtOnce)) {}

bool is_doubled(const VirtualImage& image, size_t part, Extent shift, Extent output) {
  return std::ranges::all_of(kAxes, [&](Axis axis) {
    const int64_t offset = image.parts[part].offset[axis];
    // Padding must not take the place of just one of a pixel's copies.
    const bool starts_well = shift[axis] >= 0 || offset % 2 == 0;
    const bool ends_well =
        shift[axis] + output[axis] + 2 <= image.extent[axis] || (offset + image.extent[axis]) % 2 == 0;
    return image.parts[part].repeat[axis] % 2 == 0 && (offset + shift[axis]) % 2 != 0 && starts_well && ends_well;
  });
}

TileReader::TileReader(const ImageReader& image, const Bundles& bundles, const TileTransforms& transforms, Extent shift,
                       Extent output)
    : image_(image),
      bundles_(bundles),
      transform_(transforms.input),
      transform_doubled_(transforms.doubled_input),
      reads_in_place_(transforms.doubled_input != nullptr),
      shift_(shift),
      halo_(bundles.tiling().halo) {
  for (size_t part = 0; part < image.source().parts.size() && transform_doubled_ != nullptr; ++part) {
    doubled_.push_back(cpu::is_doubled(image.source(), part, shift, output));
  }
}

TileReader::TileReader(const ImageReader& image, const Bundles& bundles, const TileTransforms& transforms)
    : image_(image),
      bundles_(bundles),
      transform_(transforms.output_gradient),
      reads_in_place_(transforms.doubled_input != nullptr) {}

int64_t TileReader::read(const KernelCall& call, int64_t bundle, Blocks blocks, float* scratch,
                         TilePlanes planes) const {
  return bundles_.for_each_piece(bundle, bundles_.tiling().longest_piece, [&](const Piece& output, int64_t offset) {
    const Piece input = input_of(output);
    for (const ChannelBlock& block : blocks) {
      const TilePlanes points{planes.values + offset, planes.pitch};
      if (is_doubled(block)) {
        transform_doubled_(image_.undoubled_patch(call, block, input, scratch), block.channels, points);
      } else if (reads_in_place_) {
        transform_(image_.patch(call, block, input, scratch), block.channels, points);
      } else {
        const Patch patch{scratch, input.extent, input.extent.columns};
        image_.read(call, block, input.sample, input.origin, patch);
        transform_(patch, block.channels, points);
      }
      offset += bundles_.block_pitch();
    }
  });
}

void TileReader::look_ahead(const KernelCall& call, int64_t bundle, Blocks blocks, Lookahead& ahead) const {
  bundles_.for_each_piece(bundle, bundles_.capacity(), [&](const Piece& output, int64_t) {
    image_.look_ahead(call, blocks, input_of(output), ahead);
  });
}

}  // namespace delta::cpu
