// The part of Predictor that sizes tiles to the memory.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/system/machine.h"
#include "base/wording.h"
#include "ml/prediction/predictor.h"

namespace delta::ml {
namespace {

using imagery::Size;
using imagery::Window;

// For the network and the buffers around it. With the caches of reading and writing, the process stays under 1 GB.
constexpr int64_t kMemoryBudget = 500'000'000;
// Beyond this the halo costs next to nothing, and empty ground is skipped less often.
constexpr int64_t kLargestSide = 2048;
// Even a network of thousands of channels affords a tile of this side.
constexpr int64_t kSmallSide = 256;

// By halves, so that the tiles, and with them the rounding, stay the same unless memory is really short.
int64_t memory_budget(Engine& engine) {
  constexpr int64_t kLeastBudget = 30'000'000;
  const int64_t free = available_memory() / engine.members();
  const int64_t on_device = engine.device_room().value_or(INT64_MAX);
  int64_t budget = kMemoryBudget;
  while ((budget > free / 2 && budget / 2 >= kLeastBudget) || budget > std::max<int64_t>(on_device, 1)) budget /= 2;
  return budget;
}

}  // namespace

// A scene smaller than a tile is not padded to one if the network can do without, since padding would enter its means.
const Patchwork& Predictor::patchwork_for(Size scene) {
  if (patchwork_ && patchwork_->scene_size() == scene) return *patchwork_;
  const Extent usual =
      chunk_size(model_.network) ? Extent() : Extent{shape_.output.rows / 4, shape_.output.columns / 4};
  const Extent overlap = averaging_.overlap ? Extent{*averaging_.overlap, *averaging_.overlap} : usual;
  const Footprint& footprint = shape_.footprint;
  const Extent tile = model_.tile_size;
  const Extent smaller{std::min(tile.rows, round_up(scene.rows, footprint.stride.rows)),
                       std::min(tile.columns, round_up(scene.columns, footprint.stride.columns))};
  try {
    if (smaller != tile && !chunk_size(model_.network)) {
      const Extent shrink = measure_network(model_.network, std::ssize(model_.inputs.bands), smaller).footprint.shrink;
      return patchwork_.emplace(scene, smaller, shrink, overlap);
    }
  } catch (const Error&) {
    // The network takes no smaller input.
  }
  return patchwork_.emplace(scene, tile, footprint.shrink, overlap);
}

int64_t Predictor::buffer_bytes_per_pixel() const {
  constexpr int64_t kValueBytes = 4;
  const int64_t input = std::ssize(model_.inputs.bands) * kValueBytes + 1;
  const int64_t piece = (output_channels() + 3) * kValueBytes;  // the classes, and a writer's copies of them
  const int64_t turned = views_.empty() ? 0 : input + output_channels() * kValueBytes;
  return kInputsAhead * input + piece + turned;
}

// From the growth of the arena between two sizes, which leaves out the threads' scratch space.
int64_t Predictor::affordable_pixels() {
  if (affordable_pixels_) return *affordable_pixels_;
  constexpr int64_t kProbeSide = 512;
  constexpr int64_t kSideStep = 32;
  const Size small{round_up(std::max(kProbeSide, model_.tile_size.rows), shape_.footprint.stride.rows),
                   round_up(std::max(kProbeSide, model_.tile_size.columns), shape_.footprint.stride.columns)};
  const auto arena = [&](Size input) { return machine_for(input_shape(input))->memory_needs().back().arena_bytes; };
  const int64_t growth = std::max<int64_t>(0, arena({2 * small.rows, small.columns}) - arena(small));
  // A large network's weights and transformed filters come out of the budget too, up to half of it.
  const int64_t budget = memory_budget(engine_);
  const int64_t stored = std::min(machine_for(input_shape(small))->memory_needs().back().stored_bytes, budget / 2);
  const int64_t pixels = (budget - stored) / (ceil_div(growth, small.area()) + buffer_bytes_per_pixel());
  const auto side = static_cast<int64_t>(std::sqrt(static_cast<double>(pixels)));
  const int64_t rounded = std::clamp(round_down(side, kSideStep), kSideStep, kLargestSide);
  return affordable_pixels_.emplace(rounded * rounded);
}

std::vector<Tile> Predictor::plan(Size scene, std::optional<int64_t> tile_size) {
  if (!is_seamless()) {
    const auto side = static_cast<int64_t>(
        std::sqrt(static_cast<double>(memory_budget(engine_)) / 2 / static_cast<double>(buffer_bytes_per_pixel())));
    return patchwork_for(scene).tiles(tile_size.value_or(std::min(side, kLargestSide / 2)));
  }
  if (tile_size) return cut_into_tiles(scene, shape_.footprint, {*tile_size, *tile_size});
  // Finding what is affordable takes longer than a small scene does.
  if (std::max(scene.rows, scene.columns) <= kSmallSide && engine_.device_room().value_or(INT64_MAX) >= kMemoryBudget)
    return cut_into_tiles(scene, shape_.footprint, {2 * kSmallSide, 2 * kSmallSide});
  return cut_into_tiles(scene, shape_.footprint, piece_within(affordable_pixels(), scene, shape_.footprint));
}

std::vector<Tile> Predictor::tiles_for(const Window& piece, Size scene) {
  // Equal parts, so that one program serves most of them.
  const Size most =
      is_seamless() ? piece_within(affordable_pixels(), scene, shape_.footprint) : Size{kSmallSide * 2, kSmallSide * 2};
  const Size part{ceil_div(piece.rows, ceil_div(piece.rows, most.rows)),
                  ceil_div(piece.columns, ceil_div(piece.columns, most.columns))};
  std::vector<Tile> tiles;
  for (const Window& window : cut_into_windows(piece, part))
    tiles.push_back(is_seamless() ? tile_around(window, scene, shape_.footprint)
                                  : patchwork_for(scene).tile_around(window));
  std::erase_if(tiles, [](const Tile& tile) { return tile.piece.empty(); });
  return tiles;
}

void Predictor::check_memory(Size input) {
  if (input.area() <= largest_checked_) return;
  const std::vector<MemoryNeeds> needs =
      machine_for(input_shape(is_seamless() ? input : patchwork_for(input).patch_size()))->memory_needs();
  const auto held = [&](const MemoryNeeds& each) { return each.arena_bytes + (has_run_ ? 0 : each.stored_bytes); };
  const auto require = [&](int64_t needed, int64_t available, const char* memory) {
    if (needed <= available) return;
    throw Error(
        fmt::format("a tile of {}, halo included, needs {} of {}, but only {} is free", describe(input),
                    format_bytes(static_cast<double>(needed)), memory, format_bytes(static_cast<double>(available))),
        "give a smaller --tile-size; the map does not depend on it");
  };
  require((held(needs.front()) + input.area() * buffer_bytes_per_pixel()) * engine_.members(), available_memory(),
          "memory");
  if (const std::optional<int64_t> room = engine_.device_room()) require(held(needs.back()), *room, "the GPU's memory");
  largest_checked_ = input.area();
}

}  // namespace delta::ml
