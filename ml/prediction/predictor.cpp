#include "ml/prediction/predictor.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <future>
#include <limits>

#include "base/interrupt.h"
#include "base/machine.h"
#include "base/rounding.h"
#include "base/wording.h"
#include "ml/data/batch_description.h"
#include "ml/data/read_ahead.h"
#include "ml/networks/network_graph.h"

namespace delta::ml {
namespace {

using imagery::Size;
using imagery::Window;

// For the arena and this file's buffers. With the caches of reading and writing, the process stays under 1 GB.
constexpr int64_t kMemoryBudget = 500'000'000;
// Beyond this the halo costs next to nothing, and empty ground is skipped less often.
constexpr int64_t kLargestSide = 2048;
constexpr int kInputsAhead = 2;

struct Input {
  const Tile* tile = nullptr;
  bool has_valid_pixels = false;  // in its piece
  imagery::Pixels pixels;
};

bool any_valid(const imagery::Pixels& pixels, const Window& part) {
  for (int64_t row = part.row; row < part.end_row(); ++row) {
    const uint8_t* valid = &pixels.valid[pixels.window.index_of(row, part.column)];
    if (std::find(valid, valid + part.columns, 1) != valid + part.columns) return true;
  }
  return false;
}

void read_input(const imagery::Scene& scene, const InputDescription& description, const PredictionSinks& sinks,
                Input& input) {
  input.has_valid_pixels = false;
  if (scene.surely_invalid(input.tile->piece)) return;
  scene.read(input.tile->input, input.pixels);
  if (!any_valid(input.pixels, input.tile->piece)) return;
  input.has_valid_pixels = true;
  if (sinks.on_input) sinks.on_input(input.pixels);
  preprocess(description, input.pixels.values, input.pixels.valid);
}

// Copies the piece out of the arena and the input, which are about to be used again. Valid pixels get class 0 for now.
void cut_out_piece(const Input& input, std::span<const float> output, int64_t classes, MapPiece& piece) {
  const Tile& tile = *input.tile;
  DELTA_ASSERT(std::ssize(output) == tile.output.area() * classes);
  piece.probabilities.reserve(tile.output.area() * classes);
  piece.classes.resize(tile.piece.area());
  for (int64_t row = tile.piece.row; row < tile.piece.end_row(); ++row) {
    const float* probabilities = &output[tile.output.index_of(row, tile.piece.column) * classes];
    piece.probabilities.insert(piece.probabilities.end(), probabilities, probabilities + tile.piece.columns * classes);
    const uint8_t* valid = &input.pixels.valid[tile.input.index_of(row, tile.piece.column)];
    std::transform(valid, valid + tile.piece.columns, &piece.classes[tile.piece.index_of(row, tile.piece.column)],
                   [](uint8_t is_valid) { return is_valid != 0 ? 0 : imagery::kNoClass; });
  }
}

void choose_classes(const imagery::Scene& scene, int64_t classes, MapPiece& piece) {
  for (int64_t pixel = 0; pixel < std::ssize(piece.classes); ++pixel) {
    float* probabilities = &piece.probabilities[pixel * classes];
    if (piece.classes[pixel] == imagery::kNoClass) {
      std::fill_n(probabilities, classes, std::numeric_limits<float>::quiet_NaN());
      continue;
    }
    const float* best = std::max_element(probabilities, probabilities + classes);
    if (std::isnan(*best)) {
      throw Error(fmt::format("the network gives NaN at column {}, row {} of '{}'",
                              piece.window.column + pixel % piece.window.columns,
                              piece.window.row + pixel / piece.window.columns, scene.path().string()),
                  "look there for huge values that mean nodata, and declare them with dataset.images.nodata_value; "
                  "--watch nan names the layer where it starts");
    }
    piece.classes[pixel] = static_cast<int32_t>(best - probabilities);
  }
}

}  // namespace

Predictor::Predictor(Engine& engine, const Model& model)
    : engine_(engine),
      model_(model),
      footprint_(measure_network(model.network, std::ssize(model.inputs.bands),
                                 {model.tile_size.rows, model.tile_size.columns})
                     .footprint) {}

Shape Predictor::input_shape(Size input) const {
  return Shape::image(1, {input.rows, input.columns}, std::ssize(model_.inputs.bands));
}

std::shared_ptr<TapeMachine> Predictor::machine_for(Size input) {
  return engine_.machine(fmt::format("predict {}x{}", input.rows, input.columns),
                         [&] { return inference_graph(model_.network, input_shape(input)); });
}

int64_t Predictor::buffer_bytes_per_pixel() const {
  constexpr int64_t kValueBytes = 4;
  const int64_t input = std::ssize(model_.inputs.bands) * kValueBytes + 1;
  const int64_t piece = (std::ssize(model_.classes) + 3) * kValueBytes;  // the classes, and a writer's copies of them
  return kInputsAhead * input + piece;
}

// From the growth of the arena between two sizes, which leaves out the threads' scratch space.
int64_t Predictor::affordable_pixels() {
  if (affordable_pixels_) return *affordable_pixels_;
  constexpr int64_t kProbeSide = 512;
  constexpr int64_t kSideStep = 32;
  const Size small{round_up(std::max(kProbeSide, model_.tile_size.rows), footprint_.stride.rows),
                   round_up(std::max(kProbeSide, model_.tile_size.columns), footprint_.stride.columns)};
  const auto arena = [&](Size input) { return machine_for(input)->memory_needs().back().arena_bytes; };
  const int64_t growth = std::max<int64_t>(0, arena({2 * small.rows, small.columns}) - arena(small));
  const int64_t pixels = kMemoryBudget / (ceil_div(growth, small.area()) + buffer_bytes_per_pixel());
  const auto side = static_cast<int64_t>(std::sqrt(static_cast<double>(pixels)));
  const int64_t rounded = std::clamp(round_down(side, kSideStep), kSideStep, kLargestSide);
  return affordable_pixels_.emplace(rounded * rounded);
}

std::vector<Tile> Predictor::plan(Size scene, std::optional<int64_t> tile_size) {
  if (tile_size) return cut_into_tiles(scene, footprint_, {*tile_size, *tile_size});
  return cut_into_tiles(scene, footprint_, piece_within(affordable_pixels(), scene, footprint_));
}

void Predictor::check_memory(Size input) {
  const int64_t needed =
      machine_for(input)->memory_needs().front().arena_bytes + input.area() * buffer_bytes_per_pixel();
  const int64_t available = available_memory();
  if (needed <= available) return;
  throw Error(fmt::format("a tile of {}, halo included, needs {} of memory, but only {} is free", describe(input),
                          format_bytes(static_cast<double>(needed)), format_bytes(static_cast<double>(available))),
              "give a smaller --tile-size; the map does not depend on it");
}

void Predictor::predict(const imagery::Scene& scene, std::span<const Tile> tiles, const PredictionSinks& sinks,
                        Progress& progress) {
  const int64_t classes = std::ssize(model_.classes);
  auto unread = tiles.begin();
  ReadAhead<Input> inputs(kInputsAhead, [&](Input& input) {
    if (unread == tiles.end()) return false;
    input.tile = &*unread++;
    read_input(scene, model_.inputs, sinks, input);
    return true;
  });

  MapPiece piece;
  std::future<void> delivery;  // after `piece`, as its destructor waits for the last use of that
  while (const Input* input = inputs.next()) {
    throw_if_interrupted();
    std::shared_ptr<TapeMachine> machine;
    if (input->has_valid_pixels) {
      const Size size = input->tile->input.size();
      machine = machine_for(size);
      machine->let(kImagesInput, TensorView::of(input_shape(size), input->pixels.values.data()));
      engine_.run(*machine, [&] {
        return fmt::format("the tile of {}, {}", describe_place(scene, input->tile->input), describe(size));
      });
    }
    if (delivery.valid()) delivery.get();
    piece.window = input->tile->piece;
    piece.probabilities.clear();
    piece.classes.clear();
    if (machine) cut_out_piece(*input, machine->output(kProbabilitiesOutput).floats(), classes, piece);
    delivery = std::async(std::launch::async, [&] {
      choose_classes(scene, classes, piece);
      sinks.on_piece(piece);
    });
    progress.advance(megapixels_of({input->tile, 1}));
  }
  if (delivery.valid()) delivery.get();
}

double megapixels_of(std::span<const Tile> tiles) {
  int64_t pixels = 0;
  for (const Tile& tile : tiles) pixels += tile.piece.area();
  return static_cast<double>(pixels) / 1e6;
}

}  // namespace delta::ml
