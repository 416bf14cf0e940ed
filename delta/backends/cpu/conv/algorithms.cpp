#include "delta/backends/cpu/conv/algorithms.h"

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

int64_t winograd_cost(Algorithm algorithm, const ConvSize& size) {
  const Tiling tiling(algorithm, size.window.size);
  return tiling.points * (size.samples * tiling.tile_count(size.output) + kFilterCostInTiles);
}

Extent tile_of(Algorithm algorithm, Extent filter) {
  if (algorithm == Algorithm::fourier) return Extent{kFourierSide, kFourierSide} + 1 - filter;
  return algorithm == Algorithm::winograd4 ? Extent{4, 4} : Extent{6, 6};
}

bool fourier_pays(const ConvSize& size) {
  const Extent filter = size.window.size;
  const int64_t pairs = size.input_channels * size.output_channels;
  if (std::max(filter.rows, filter.columns) > kLongestFourierFilter || pairs > kMostFourierChannelPairs) return false;
  const auto tiles = static_cast<double>(size.samples * Tiling(Algorithm::fourier, filter).tile_count(size.output));
  const auto channels = static_cast<double>(round_up(size.input_channels, 8) + round_up(size.output_channels, 8));
  const double products = kFourierProductCost * tiles * static_cast<double>(kFourierPoints * pairs);
  const double transforms = kFourierTransformCost * (tiles * channels + static_cast<double>(pairs));
  const int64_t direct_pairs = size.input_channels * round_up(size.output_channels, 8);
  return products + transforms <
         static_cast<double>(size.samples * size.output.area()) * static_cast<double>(filter.area() * direct_pairs);
}

}  // namespace

Algorithm choose_algorithm(const ConvSize& size) {
  if (size.window.stride != Extent{1, 1} || size.window.dilation != Extent{1, 1}) return Algorithm::direct;
  if (size.window.size == Extent{3, 3}) {
    if (size.input_channels < kFewestWinogradChannels) return Algorithm::direct;
    const bool larger_pays = size.input_channels * size.output_channels <= kMostWinograd6ChannelPairs &&
                             winograd_cost(Algorithm::winograd6, size) < winograd_cost(Algorithm::winograd4, size);
    return larger_pays ? Algorithm::winograd6 : Algorithm::winograd4;
  }
  return fourier_pays(size) ? Algorithm::fourier : Algorithm::direct;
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

bool Tiling::is_spared(int64_t point) const {
  const int64_t side = tile.rows + halo.rows;
  return point / side == kMinusOne || point % side == kMinusOne;
}

const TileTransforms& transforms_of(Algorithm algorithm, const ConvRoutines& routines) {
  if (algorithm == Algorithm::fourier) return routines.fourier;
  return algorithm == Algorithm::winograd4 ? routines.winograd4 : routines.winograd6;
}

}  // namespace delta::cpu
