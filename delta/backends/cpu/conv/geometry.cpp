#include "delta/backends/cpu/conv/geometry.h"

#include <algorithm>

#include "base/rounding.h"

namespace delta::cpu {
namespace {

// With fewer input channels, transforming the output costs more than the products save.
constexpr int64_t kFewestWinogradChannels = 3;
// One block of a piece so wide takes under 20 kB with its halo, and stays in the first cache until it is transformed.
constexpr int64_t kWidestWinogradPiece = 36;
// Making or fetching a transformed filter costs about as much as multiplying this many tiles by it.
constexpr int64_t kFilterCostInTiles = 48;

// A filter for the larger tile takes 17 MB then. Beyond that it waits for memory as long as it saves.
constexpr int64_t kMostWinograd6ChannelPairs = int64_t{256} * 256;

// A Fourier tile then keeps 4 outputs along that axis.
constexpr int64_t kLongestFourierFilter = 13;
// A transformed filter has 384 floats for each pair of channels. This keeps it within 100 MB.
constexpr int64_t kMostFourierChannelPairs = int64_t{256} * 256;
// Transforming one channel of a tile takes as long as this many multiply-adds of a product.
constexpr double kFourierTransformCost = 6000;
// Its products wait for the third cache, where those of a direct convolution do not.
constexpr double kFourierProductCost = 1.3;

int64_t winograd_cost(Algorithm algorithm, const Shape& output) {
  const Tiling tiling(algorithm, {3, 3});
  return tiling.points * (output.batch() * tiling.tile_count(output.extent()) + kFilterCostInTiles);
}

Extent tile_of(Algorithm algorithm, Extent filter) {
  if (algorithm == Algorithm::fourier) return Extent{kFourierSide, kFourierSide} + 1 - filter;
  return algorithm == Algorithm::winograd4 ? Extent{4, 4} : Extent{6, 6};
}

bool fourier_pays(Extent filter, const Shape& input, const Shape& output) {
  const int64_t pairs = input.channels() * output.channels();
  if (std::max(filter.rows, filter.columns) > kLongestFourierFilter || pairs > kMostFourierChannelPairs) return false;
  const auto tiles =
      static_cast<double>(output.batch() * Tiling(Algorithm::fourier, filter).tile_count(output.extent()));
  const auto channels = static_cast<double>(round_up(input.channels(), 8) + round_up(output.channels(), 8));
  const double products = kFourierProductCost * tiles * static_cast<double>(kFourierPoints * pairs);
  const double transforms = kFourierTransformCost * (tiles * channels + static_cast<double>(pairs));
  const int64_t direct_pairs = input.channels() * round_up(output.channels(), 8);
  return products + transforms <
         static_cast<double>(output.pixels()) * static_cast<double>(filter.area() * direct_pairs);
}

}  // namespace

Algorithm choose_algorithm(const Sliding& window, const Shape& input, const Shape& output) {
  if (window.stride != Extent{1, 1} || window.dilation != Extent{1, 1}) return Algorithm::direct;
  if (window.size == Extent{3, 3}) {
    if (input.channels() < kFewestWinogradChannels) return Algorithm::direct;
    const bool larger_pays = input.channels() * output.channels() <= kMostWinograd6ChannelPairs &&
                             winograd_cost(Algorithm::winograd6, output) < winograd_cost(Algorithm::winograd4, output);
    return larger_pays ? Algorithm::winograd6 : Algorithm::winograd4;
  }
  return fourier_pays(window.size, input, output) ? Algorithm::fourier : Algorithm::direct;
}

int64_t point_count(Algorithm algorithm, Extent filter) {
  if (algorithm == Algorithm::direct) return filter.area();
  if (algorithm == Algorithm::fourier) return kFourierPoints;
  return algorithm == Algorithm::winograd4 ? 6 * 6 : 8 * 8;
}

Tiling::Tiling(Algorithm algorithm, Extent filter)
    : tile(tile_of(algorithm, filter)),
      halo(filter - 1),
      points(point_count(algorithm, filter)),
      longest_piece(is_winograd(algorithm) ? kWidestWinogradPiece / tile.columns : 1) {}

bool Tiling::is_skippable(int64_t point) const {
  const int64_t side = tile.rows + halo.rows;
  return point / side == kMinusOne || point % side == kMinusOne;
}

const TileTransforms& transforms_of(Algorithm algorithm, const ConvRoutines& routines) {
  if (algorithm == Algorithm::fourier) return routines.fourier;
  return algorithm == Algorithm::winograd4 ? routines.winograd4 : routines.winograd6;
}

std::vector<ChannelBlock> channel_blocks(const std::vector<int64_t>& part_channels) {
  std::vector<ChannelBlock> blocks;
  int64_t start = 0;
  for (size_t part = 0; part < part_channels.size(); start += part_channels[part++]) {
    for (int64_t first = 0; first < part_channels[part]; first += kBlock) {
      blocks.push_back({std::ssize(blocks), part, first, start + first, std::min(kBlock, part_channels[part] - first)});
    }
  }
  return blocks;
}

Piece PieceGrid::at(int64_t index) const {
  const auto [down, across] = ceil_div(image, size);
  const Extent origin = Extent{index / across % down, index % across} * size;
  return {index / across / down, origin, min(size, image - origin)};
}

Stencil::Stencil(const Sliding& window, bool transposed) {
  (transposed ? output_step : input_step) = window.stride;
  const AxisMap rows = phase_map(window, Axis::rows, transposed);
  const AxisMap columns = phase_map(window, Axis::columns, transposed);
  const auto [top, bottom] = source_range(rows);
  const auto [left, right] = source_range(columns);
  origin = {top, left};
  reach = Extent{bottom, right} - origin;

  for (int64_t index = 0; index < output_step.area(); ++index) {
    Phase& phase = phases.emplace_back(Phase{{index / output_step.columns, index % output_step.columns}});
    for (const AxisTap row : rows[phase.first.rows]) {
      for (const AxisTap column : columns[phase.first.columns]) {
        phase.taps.push_back({row.tap * window.size.columns + column.tap, Extent{row.source, column.source} - origin});
      }
    }
    // Offsets ascend either way.
    if (transposed) std::ranges::reverse(phase.taps);
  }
}

}  // namespace delta::cpu
