#include "ml/prediction/predictor.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/interrupt.h"
#include "base/rounding.h"
#include "base/shared_work.h"
#include "base/wording.h"
#include "delta/graph/ops/resampling.h"
#include "ml/data/batch_description.h"
#include "ml/prediction/tile_input.h"

namespace delta::ml {
namespace {

using imagery::Size;
using imagery::Window;

// All eight, or the four flips if the network or its patches are not alike in rows and columns.
std::vector<Orientation> views_for(const Footprint& footprint, bool may_transpose) {
  if (footprint.shrink.rows % 2 != 0 || footprint.shrink.columns % 2 != 0) {
    throw Error("--tta flips the imagery, which would move this network's output by a pixel, as it is not centred",
                "leave --tta out, or use a network whose output is smaller than its input by an even number");
  }
  const bool is_square =
      footprint.stride.rows == footprint.stride.columns && footprint.shrink.rows == footprint.shrink.columns;
  std::vector<Orientation> views;
  for (int index = 0; index < (may_transpose && is_square ? 8 : 4); ++index)
    views.push_back({(index & 4) != 0, (index & 1) != 0, (index & 2) != 0});
  return views;
}

// With a halo that serves every view.
Footprint for_all_views(Footprint footprint) {
  const int64_t halo =
      std::max({footprint.before.rows, footprint.before.columns, footprint.after.rows, footprint.after.columns});
  // A flipped output begins at its input's other end, which is off the stride by the shrinkage.
  const auto widened = [&](Axis axis) {
    const int64_t stride = footprint.stride[axis];
    const int64_t shrink = footprint.shrink[axis];
    return round_up(halo + (shrink > 0 ? shrink + stride : 0), stride);
  };
  footprint.before = footprint.after = {widened(Axis::rows), widened(Axis::columns)};
  return footprint;
}

Size size_in_view(Size size, Orientation view) { return view.transposed ? Size{size.columns, size.rows} : size; }

// Calls `visit(pixel of part, pixel of the turned image)`.
template <class Visit>
void for_each_pixel(Size size, Orientation view, const Window& part, Visit visit) {
  constexpr int64_t kPixelsInTask = 1 << 15;
  const Size turned = size_in_view(size, view);
  share_out_ranges(part.rows, ceil_div(kPixelsInTask, part.columns), [&](int64_t first, int64_t end) {
    for (int64_t row = part.row + first; row < part.row + end; ++row) {
      for (int64_t column = part.column; column < part.end_column(); ++column) {
        const int64_t down = view.transposed ? column : row;
        const int64_t across = view.transposed ? row : column;
        visit(part.index_of(row, column), (view.flipped_up_down ? turned.rows - 1 - down : down) * turned.columns +
                                              (view.flipped_left_right ? turned.columns - 1 - across : across));
      }
    }
  });
}

// Both take images of (row, column, channel) that are of `size` when upright.
void turn_into_view(const float* upright, Size size, int64_t channels, Orientation view, float* turned) {
  for_each_pixel(size, view, whole(size), [&](int64_t from, int64_t to) {
    for (int64_t channel = 0; channel < channels; ++channel)
      turned[to * channels + channel] = upright[from * channels + channel];
  });
}

// Adds `share` of the values of `part`, a window of the upright image, to `sums`, which holds just that window.
void add_from_view(const float* turned, Size size, int64_t channels, Orientation view, const Window& part, float share,
                   float* sums) {
  for_each_pixel(size, view, part, [&](int64_t to, int64_t from) {
    for (int64_t channel = 0; channel < channels; ++channel)
      sums[to * channels + channel] += share * turned[from * channels + channel];
  });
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
