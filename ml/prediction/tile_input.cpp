#include "ml/prediction/tile_input.h"

#include <algorithm>

namespace delta::ml {
namespace {

using imagery::Window;

void make_room(const Window& window, int64_t bands, imagery::Pixels& pixels) {
  pixels.window = window;
  pixels.values.resize(window.area() * bands);
  pixels.valid.resize(window.area());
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
                const imagery::AreaOnGrid* area) {
  input.has_valid_pixels = false;
  if (scene.surely_invalid(input.tile->piece)) return;
  if (area != nullptr) {
    area->mask(input.tile->piece, input.inside);
    if (std::ranges::find(input.inside, 1) == input.inside.end()) return;
  }
  const Window& window = input.tile->input;
  make_room(window, scene.band_count(), input.pixels);
  read_in_slices(scene, window, [&](imagery::Pixels& slice) {
    preprocess(description, slice.values, slice.valid);
    copy_pixels(slice, input.pixels);
  });
  input.has_valid_pixels = any_valid(input.pixels, input.tile->piece);
}

}  // namespace delta::ml
