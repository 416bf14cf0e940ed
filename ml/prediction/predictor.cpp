#include "ml/prediction/predictor.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <future>

#include "base/interrupt.h"
#include "base/rounding.h"
#include "base/system/machine.h"
#include "base/wording.h"
#include "cluster/shards/shared_scene.h"
#include "delta/graph/ops/resampling.h"
#include "ml/data/batch_description.h"
#include "ml/data/radar.h"
#include "ml/data/read_ahead.h"
#include "ml/networks/network_graph.h"
#include "ml/prediction/class_choice.h"
#include "ml/prediction/partners.h"
#include "ml/prediction/tile_input.h"
#include "ml/prediction/turns.h"
#include "ml/prediction/views.h"

namespace delta::ml {
namespace {

using imagery::Size;
using imagery::Window;

// For the network and this file's buffers. With the caches of reading and writing, the process stays under 1 GB.
constexpr int64_t kMemoryBudget = 500'000'000;
// Beyond this the halo costs next to nothing, and empty ground is skipped less often.
constexpr int64_t kLargestSide = 2048;
constexpr int kInputsAhead = 2;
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

// Enough to keep the cores busy, and the same for every tile of a scene.
int64_t patches_in_batch(const Patchwork& patchwork) {
  constexpr int64_t kPixelsInBatch = 1 << 16;
  return std::clamp<int64_t>(kPixelsInBatch / patchwork.patch_size().area(), 1, patchwork.patch_count());
}

std::string describe_tile(const imagery::Scene& scene, const Tile& tile) {
  return fmt::format("the tile of {}, {}", describe_place(scene, tile.input), describe(tile.input.size()));
}

// The layers of partners have names of their own.
std::string key_of(const Model& model) { return "predict " + model.network.layers.front().name; }

}  // namespace

Predictor::Predictor(Engine& engine, const Model& model) : engine_(engine), model_(model), shape_(model.shape()) {}

void Predictor::average_views() {
  const bool is_square = is_seamless() || model_.tile_size.rows == model_.tile_size.columns;
  views_ = views_for(shape_.footprint, is_square && !has_radar(model_.inputs));
  if (is_seamless()) shape_.footprint = for_all_views(shape_.footprint);
}

void Predictor::take_settings_of(const Predictor& other) {
  overlap_ = other.overlap_;
  if (!other.views_.empty()) average_views();
}

Shape Predictor::input_shape(Size input, int64_t batch) const {
  return Shape::image(batch, {input.rows, input.columns}, std::ssize(model_.inputs.bands));
}

std::shared_ptr<TapeMachine> Predictor::machine_for(Size input, int64_t batch) {
  return engine_.machine(fmt::format("{} {}x{}x{}", key_of(model_), batch, input.rows, input.columns), [&] {
    return inference_graph(model_.network, input_shape(input, batch), model_.output.logits);
  });
}

// The crop lets the compiler leave out what only the halo's own outputs would need.
std::shared_ptr<TapeMachine> Predictor::machine_for_piece(const Tile& tile) {
  const Extent before{tile.output.row - tile.piece.row, tile.output.column - tile.piece.column};
  const Extent after{tile.piece.end_row() - tile.output.end_row(), tile.piece.end_column() - tile.output.end_column()};
  const Shape images = input_shape(tile.input.size());
  return engine_.machine(
      fmt::format("{} {} cut {} {}", key_of(model_), to_string(images), to_string(before), to_string(after)), [&] {
        Graph graph = inference_graph(model_.network, images, model_.output.logits);
        graph.add_output(kProbabilitiesOutput, pad(graph, graph.outputs().at(kProbabilitiesOutput), before, after));
        return graph;
      });
}

// A scene smaller than a tile is not padded to one if the network can do without, since padding would enter its means.
Patchwork Predictor::make_patchwork(Size scene) const {
  const Extent usual =
      chunk_size(model_.network) ? Extent() : Extent{shape_.output.rows / 4, shape_.output.columns / 4};
  const Extent overlap = overlap_ ? Extent{*overlap_, *overlap_} : usual;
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
  const auto arena = [&](Size input) { return machine_for(input)->memory_needs().back().arena_bytes; };
  const int64_t growth = std::max<int64_t>(0, arena({2 * small.rows, small.columns}) - arena(small));
  // A large network's weights and transformed filters come out of the budget too, up to half of it.
  const int64_t budget = memory_budget(engine_);
  const int64_t stored = std::min(machine_for(small)->memory_needs().back().stored_bytes, budget / 2);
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
      machine_for(is_seamless() ? input : make_patchwork(input).patch_size())->memory_needs();
  const auto held = [&](const MemoryNeeds& each) {
    return each.arena_bytes + (has_predicted_ ? 0 : each.stored_bytes);
  };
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

std::span<const float> Predictor::compute(const imagery::Scene& scene, const Tile& tile,
                                          const imagery::Pixels& pixels) {
  if (!is_seamless()) return compute_patches(scene, patchwork_for(scene.size()), tile, pixels);
  return views_.empty() ? compute_whole(scene, tile, pixels) : compute_views(scene, tile, pixels);
}

std::span<const float> Predictor::compute_whole(const imagery::Scene& scene, const Tile& tile,
                                                const imagery::Pixels& pixels) {
  const Size size = tile.input.size();
  const std::shared_ptr<TapeMachine> machine = machine_for_piece(tile);
  machine->let(kImagesInput, TensorView::of(input_shape(size), pixels.values.data()));
  engine_.run(*machine, [&] { return describe_tile(scene, tile); });
  return machine->output(kProbabilitiesOutput).floats();
}

std::span<const float> Predictor::compute_views(const imagery::Scene& scene, const Tile& tile,
                                                const imagery::Pixels& pixels) {
  const Window part{tile.piece.row - tile.output.row, tile.piece.column - tile.output.column, tile.piece.rows,
                    tile.piece.columns};
  turned_.resize(pixels.values.size());
  blended_.assign(part.area() * output_channels(), 0);
  for (const Orientation view : views_) {
    throw_if_interrupted();
    const Shape images = input_shape(size_in_view(tile.input.size(), view));
    turn_into_view(pixels.values.data(), tile.input.size(), images.channels(), view, turned_.data());
    const std::shared_ptr<TapeMachine> machine = machine_for(size_in_view(tile.input.size(), view));
    machine->let(kImagesInput, TensorView::of(images, turned_.data()));
    engine_.run(*machine, [&] { return describe_tile(scene, tile); });
    add_from_view(machine->output(kProbabilitiesOutput).floats().data(), tile.output.size(), output_channels(), view,
                  part, 1 / static_cast<float>(views_.size()), blended_.data());
  }
  return blended_;
}

std::span<const float> Predictor::run_patches(TapeMachine& machine, const Shape& batch, const DescribeBatch& describe) {
  const auto run = [&](const std::vector<float>& images) {
    machine.let(kImagesInput, TensorView::of(batch, images.data()));
    engine_.run(machine, describe);
    return machine.output(kProbabilitiesOutput);
  };
  if (views_.empty()) return run(patches_).floats();
  const Size patch{batch.extent().rows, batch.extent().columns};
  // A small scene makes oblong patches.
  const std::span views = std::span(views_).first(patch.rows == patch.columns ? views_.size() : 4);
  turned_.resize(patches_.size());
  patch_outputs_.clear();
  for (const Orientation view : views) {
    for (size_t at = 0; at < patches_.size(); at += patch.area() * batch.channels())
      turn_into_view(&patches_[at], patch, batch.channels(), view, &turned_[at]);
    const TensorView outputs = run(turned_);
    const Size size{outputs.type.shape.extent().rows, outputs.type.shape.extent().columns};
    patch_outputs_.resize(outputs.floats().size());
    for (size_t at = 0; at < patch_outputs_.size(); at += size.area() * output_channels()) {
      add_from_view(&outputs.floats()[at], size, output_channels(), view, whole(size),
                    1 / static_cast<float>(views.size()), &patch_outputs_[at]);
    }
  }
  return patch_outputs_;
}

std::span<const float> Predictor::compute_patches(const imagery::Scene& scene, const Patchwork& patchwork,
                                                  const Tile& tile, const imagery::Pixels& pixels) {
  std::vector<Window> windows = patchwork.patches_for(tile.piece);
  std::erase_if(windows, [&](const Window& window) { return !any_valid(pixels, window); });
  const Shape batch = input_shape(patchwork.patch_size(), patches_in_batch(patchwork));
  const std::shared_ptr<TapeMachine> machine = machine_for(patchwork.patch_size(), batch.batch());
  patches_.resize(batch.elements());
  blended_.assign(tile.piece.area() * output_channels(), 0);
  for (int64_t first = 0; first < std::ssize(windows); first += batch.batch()) {
    throw_if_interrupted();
    const std::span<const Window> part(&windows[first], std::min(batch.batch(), std::ssize(windows) - first));
    float* to = patches_.data();
    for (const Window& window : part) {
      for (int64_t row = window.row; row < window.end_row(); ++row) {
        to = std::copy_n(&pixels.values[pixels.window.index_of(row, window.column) * batch.channels()],
                         window.columns * batch.channels(), to);
      }
    }
    const std::span<const float> outputs = run_patches(*machine, batch, [&] {
      return fmt::format("{} from {}", count_of(std::ssize(part), "tile"), describe_place(scene, part[0]));
    });
    for (size_t index = 0; index < part.size(); ++index) {
      patchwork.blend(part[index], &outputs[index * (outputs.size() / batch.batch())], output_channels(), tile.piece,
                      blended_.data());
    }
  }
  return blended_;
}

void Predictor::predict(const imagery::Scene& scene, std::span<const Tile> tiles, const PredictionSinks& sinks,
                        Progress& progress, const imagery::AreaOnGrid* area) {
  has_predicted_ = true;
  const int members = engine_.members();
  Turns turns;
  std::mutex input_mutex;
  const auto take_share = [&](int member) {
    const std::vector<Tile> share = tiles_of({member, members}, tiles);
    PredictionSinks own = sinks;
    own.on_piece = [&, next = int64_t{member}](const MapPiece& piece) mutable {
      turns.take(std::exchange(next, next + members), [&] {
        sinks.on_piece(piece);
        progress.advance(static_cast<double>(piece.window.area()) / 1e6);
      });
    };
    if (sinks.on_input) {
      own.on_input = [&](const imagery::Pixels& rows) {
        const std::lock_guard lock(input_mutex);
        sinks.on_input(rows);
      };
    }
    if (member == 0) return predict_alone(scene, share, own, area);
    Predictor peer(engine_.member(member), model_);
    peer.take_settings_of(*this);
    peer.set_partners(partners_);
    peer.predict_alone(scene, share, own, area);
  };
  engine_.on_each_member(take_share, [&] { turns.abandon(); });
}

void Predictor::predict_alone(const imagery::Scene& scene, std::span<const Tile> tiles, const PredictionSinks& sinks,
                              const imagery::AreaOnGrid* area) {
  if (tiles.empty()) return;
  Partners partners(engine_, *this, partners_);
  auto unread = tiles.begin();
  ReadAhead<TileInput> inputs(kInputsAhead, [&](TileInput& input) {
    if (unread == tiles.end()) return false;
    input.tile = &*unread++;
    read_input(scene, model_.inputs, sinks, area, input);
    return true;
  });

  MapPiece piece;
  std::future<void> delivery;  // after `piece`, as its destructor waits for the last use of that
  while (const TileInput* input = inputs.next()) {
    throw_if_interrupted();
    std::span<const float> outputs;
    if (input->has_valid_pixels)
      outputs = partners.average(input->tile->piece, compute(scene, *input->tile, input->pixels));
    if (delivery.valid()) delivery.get();
    piece.window = input->tile->piece;
    if (outputs.empty()) {
      piece.probabilities.clear();
      piece.classes.clear();
    } else {
      DELTA_ASSERT(std::ssize(outputs) == input->tile->piece.area() * output_channels());
      choose_classes(scene, model_.output, {input->tile->piece, outputs}, input->pixels, input->inside,
                     sinks.needs_probabilities, piece);
    }
    delivery = std::async(std::launch::async, [&] { sinks.on_piece(piece); });
  }
  if (delivery.valid()) delivery.get();
}

double megapixels_of(std::span<const Tile> tiles) {
  int64_t pixels = 0;
  for (const Tile& tile : tiles) pixels += tile.piece.area();
  return static_cast<double>(pixels) / 1e6;
}

}  // namespace delta::ml
