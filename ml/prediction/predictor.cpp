#include "ml/prediction/predictor.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/interrupt.h"
#include "base/rounding.h"
#include "base/system/machine.h"
#include "base/wording.h"
#include "delta/graph/ops/resampling.h"
#include "ml/data/batch_description.h"
#include "ml/prediction/tile_input.h"
#include "ml/prediction/views.h"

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

Predictor::Predictor(Engine& engine, const Model& model, Averaging averaging)
    : engine_(engine), model_(model), averaging_(std::move(averaging)), shape_(model.shape()) {
  for (const auto& partner : averaging_.partners) store_weights(partner->weights, engine);
  if (!averaging_.over_views) return;
  const bool is_square = is_seamless() || model.tile_size.rows == model.tile_size.columns;
  views_ = views_for(shape_.footprint, is_square && !has_radar(model.inputs));
  if (is_seamless()) shape_.footprint = for_all_views(shape_.footprint);
}

Predictor Predictor::similar(Engine& engine, const Model& model) const {
  return {engine, model, {.over_views = averaging_.over_views, .overlap = averaging_.overlap}};
}

Shape Predictor::input_shape(Size input, int64_t batch) const {
  return Shape::image(batch, {input.rows, input.columns}, std::ssize(model_.inputs.bands));
}

// Cutting the halo off the output lets the compiler leave out what only the halo's own outputs would need.
std::shared_ptr<TapeMachine> Predictor::machine_for(const Shape& images, Extent cut_before, Extent cut_after) {
  // The layers of partners have names of their own.
  const std::string key = fmt::format("predict {} {} cut {} {}", model_.network.layers.front().name, to_string(images),
                                      to_string(cut_before), to_string(cut_after));
  return engine_.machine(key, [&] {
    Graph graph = inference_graph(model_.network, images, model_.output.logits);
    if (cut_before != Extent() || cut_after != Extent())
      graph.add_output(kProbabilitiesOutput,
                       pad(graph, graph.outputs().at(kProbabilitiesOutput), cut_before, cut_after));
    return graph;
  });
}

// A scene smaller than a tile is not padded to one if the network can do without, since padding would enter its means.
Patchwork Predictor::make_patchwork(Size scene) const {
  const Extent usual =
      chunk_size(model_.network) ? Extent() : Extent{shape_.output.rows / 4, shape_.output.columns / 4};
  const Extent overlap = averaging_.overlap ? Extent{*averaging_.overlap, *averaging_.overlap} : usual;
  const Footprint& footprint = shape_.footprint;
  const Extent tile = model_.tile_size;
  const Extent smaller{std::min(tile.rows, round_up(scene.rows, footprint.stride.rows)),
                       std::min(tile.columns, round_up(scene.columns, footprint.stride.columns))};
  try {
    if (smaller != tile && !chunk_size(model_.network)) {
      return {scene, smaller,
              measure_network(model_.network, std::ssize(model_.inputs.bands), smaller).footprint.shrink, overlap};
    }
  } catch (const Error&) {
    // The network takes no smaller input.
  }
  return {scene, tile, footprint.shrink, overlap};
}

const Patchwork& Predictor::patchwork_for(Size scene) {
  if (!patchwork_ || patchwork_->first != scene) patchwork_.emplace(scene, make_patchwork(scene));
  return patchwork_->second;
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
  const std::vector<MemoryNeeds> needs =
      machine_for(input_shape(is_seamless() ? input : make_patchwork(input).patch_size()))->memory_needs();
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
}

// Each image's output is of the size `output`. Gives `part` of each, averaged over the views if there are any.
std::span<const float> Predictor::run(const Shape& shape, const float* images, Size output, const Window& part,
                                      const DescribeBatch& describe) {
  const auto run_once = [&](const Shape& input, const float* values, Extent cut_before = {}, Extent cut_after = {}) {
    throw_if_interrupted();
    const std::shared_ptr<TapeMachine> machine = machine_for(input, cut_before, cut_after);
    machine->let(kImagesInput, TensorView::of(input, values));
    engine_.run(*machine, describe);
    return machine->output(kProbabilitiesOutput).floats();
  };
  has_run_ = true;
  if (views_.empty()) {
    return run_once(shape, images, {-part.row, -part.column},
                    {part.end_row() - output.rows, part.end_column() - output.columns});
  }
  const Size size{shape.extent().rows, shape.extent().columns};
  const int64_t channels = output_channels();
  // A small scene makes oblong patches, which are only flipped.
  const std::span views = std::span(views_).first(is_seamless() || size.rows == size.columns ? views_.size() : 4);
  turned_.resize(shape.elements());
  mean_of_views_.assign(shape.batch() * part.area() * channels, 0);
  for (const Orientation view : views) {
    for (int64_t at = 0; at < shape.elements(); at += size.area() * shape.channels())
      turn_into_view(images + at, size, shape.channels(), view, &turned_[at]);
    const auto outputs = run_once(input_shape(size_in_view(size, view), shape.batch()), turned_.data());
    for (int64_t image = 0; image < shape.batch(); ++image) {
      add_from_view(&outputs[image * output.area() * channels], output, channels, view, part,
                    1 / static_cast<float>(views.size()), &mean_of_views_[image * part.area() * channels]);
    }
  }
  return mean_of_views_;
}

std::span<const float> Predictor::compute(const imagery::Scene& scene, const Tile& tile,
                                          const imagery::Pixels& pixels) {
  if (!is_seamless()) return blend_patches(scene, tile, pixels);
  const Window part{tile.piece.row - tile.output.row, tile.piece.column - tile.output.column, tile.piece.rows,
                    tile.piece.columns};
  return run(input_shape(tile.input.size()), pixels.values.data(), tile.output.size(), part, [&] {
    return fmt::format("the tile of {}, {}", describe_place(scene, tile.input), describe(tile.input.size()));
  });
}

std::span<const float> Predictor::blend_patches(const imagery::Scene& scene, const Tile& tile,
                                                const imagery::Pixels& pixels) {
  const Patchwork& patchwork = patchwork_for(scene.size());
  std::vector<Window> windows = patchwork.patches_for(tile.piece);
  std::erase_if(windows, [&](const Window& window) { return !any_valid(pixels, window); });
  // Enough to keep the cores busy, and the same for every tile of a scene.
  constexpr int64_t kPixelsInBatch = 1 << 16;
  const Size patch = patchwork.patch_size();
  const Size output = patchwork.output_size();
  const Shape batch =
      input_shape(patch, std::clamp<int64_t>(kPixelsInBatch / patch.area(), 1, patchwork.patch_count()));
  patches_.resize(batch.elements());
  blended_.assign(tile.piece.area() * output_channels(), 0);
  for (int64_t first = 0; first < std::ssize(windows); first += batch.batch()) {
    const std::span<const Window> some(&windows[first], std::min(batch.batch(), std::ssize(windows) - first));
    float* to = patches_.data();
    for (const Window& window : some) {
      for (int64_t row = window.row; row < window.end_row(); ++row) {
        to = std::copy_n(&pixels.values[pixels.window.index_of(row, window.column) * batch.channels()],
                         window.columns * batch.channels(), to);
      }
    }
    const std::span<const float> outputs = run(batch, patches_.data(), output, whole(output), [&] {
      return fmt::format("{} from {}", count_of(std::ssize(some), "tile"), describe_place(scene, some[0]));
    });
    for (int64_t index = 0; index < std::ssize(some); ++index) {
      patchwork.blend(some[index], &outputs[index * output.area() * output_channels()], output_channels(), tile.piece,
                      blended_.data());
    }
  }
  return blended_;
}

}  // namespace delta::ml
