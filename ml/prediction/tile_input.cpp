#include "ml/prediction/tile_input.h"

#include <algorithm>

namespace delta::ml {
namespace {

using imagery::Window;

constexpr int64_t kRowsSampled = 32;

void make_room(const Window& window, int64_t bands, imagery::Pixels& pixels) {
  pixels.window = window;
  pixels.values.resize(window.area() * bands);
  pixels.valid.resize(window.area());
}

// Row `top + n * step` of the scene becomes row n of the sample.
void copy_sampled_rows(const imagery::Pixels& slice, int64_t top, int64_t step, imagery::Pixels& sample) {
  const Window& window = slice.window;
  const int64_t bands = std::ssize(slice.values) / window.area();
  for (int64_t line = ceil_div(window.row - top, step); top + line * step < window.end_row(); ++line) {
    const int64_t from = window.index_of(top + line * step, window.column);
    const int64_t to = sample.window.index_of(line, window.column);
    std::copy_n(&slice.values[from * bands], window.columns * bands, &sample.values[to * bands]);
    std::copy_n(&slice.valid[from], window.columns, &sample.valid[to]);
  }
}

}  // namespace

bool any_valid(const imagery::Pixels& pixels, const Window& part) {
  for (int64_t row = part.row; row < part.end_row(); ++row) {
    const uint8_t* valid = &pixels.valid[pixels.window.index_of(row, part.column)];
    if (std::find(valid, valid + part.columns, 1) != valid + part.columns) return true;
  }
  return false;
}

void read_input(const imagery::Scene& scene, const InputDescription& description, TileInput& input,
                const imagery::AreaOnGrid* area, bool takes_sample) {
  input.has_valid_pixels = false;
  if (scene.surely_invalid(input.tile->piece)) return;
  if (area != nullptr) {
    area->mask(input.tile->piece, input.inside);
    if (std::ranges::find(input.inside, 1) == input.inside.end()) return;
  }
  const Window& window = input.tile->input;
  make_room(window, scene.band_count(), input.pixels);
  const int64_t row_step = std::max<int64_t>(1, window.rows / kRowsSampled);
  if (takes_sample)
    make_room({0, window.column, ceil_div(window.rows, row_step), window.columns}, scene.band_count(), input.sample);
  read_in_slices(scene, window, [&](imagery::Pixels& slice) {
    if (takes_sample) copy_sampled_rows(slice, window.row, row_step, input.sample);
    preprocess(description, slice.values, slice.valid);
    copy_pixels(slice, input.pixels);
  });
  input.has_valid_pixels = any_valid(input.pixels, input.tile->piece);
}

}  // namespace delta::ml
