#include "ml/novelty/scene_sample.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/interrupt.h"
#include "base/shared_work.h"
#include "ml/data/coverage.h"

namespace delta::ml {
namespace {

using imagery::Window;

// The usual blocks are this wide or twice that, so a place lies in one.
constexpr int64_t kPlaceColumns = 256;

// Squares that cover the area, and are small enough for it to fill a good part of them.
std::vector<Window> squares_over(const imagery::AreaOnGrid& area, const Window& ground) {
  constexpr size_t kEnoughSquares = 64;
  constexpr int64_t kLeastSide = 4;
  int64_t side = kLeastSide;
  while (side < std::max(ground.rows, ground.columns)) side *= 2;
  for (;; side /= 2) {
    std::vector<Window> squares =
        windows_where(ground, {side, side}, [&](const Window& square) { return area.touches(square); });
    if (squares.size() >= kEnoughSquares || side == kLeastSide) return squares;
  }
}

// The multiples of an irrational step spread evenly, however many of them are taken.
int64_t spread_below(int64_t bound, int64_t number, double step) {
  return static_cast<int64_t>(std::fmod(0.5 + static_cast<double>(number) * step, 1) * static_cast<double>(bound));
}

struct Place {
  Window window;
  int64_t first = 0;  // of the pixels that are taken
  int64_t spacing = 1;
  std::vector<float> values;
};

Place place_at(const std::vector<Window>& regions, int64_t number, int64_t pixels) {
  // Roberts's R2 sequence, from the plastic number.
  constexpr double kDown = 0.7548776662466927;
  constexpr double kAcross = 0.5698402909980532;
  const Window& region = regions[spread_below(std::ssize(regions), number, std::numbers::phi)];
  const int64_t row = region.row + spread_below(region.rows, number, kDown);
  const int64_t column = region.column + round_down(spread_below(region.columns, number, kAcross), kPlaceColumns);
  const Window window = intersection({row, column, 1, kPlaceColumns}, region);
  const int64_t spacing = ceil_div(window.columns, pixels);
  return {window, spread_below(spacing, number, std::numbers::sqrt2), spacing};
}

void read_place(const imagery::Scene& scene, const SampleRequest& request, Place& place) {
  if (scene.surely_invalid(place.window)) return;
  std::vector<uint8_t> inside(place.window.columns, 1);
  if (request.area != nullptr) request.area->mask(place.window, inside);
  if (std::ranges::count(inside, 1) == 0) return;
  imagery::Pixels pixels;
  scene.read(place.window, pixels);
  const std::vector<uint8_t> valid = pixels.valid;
  if (request.values_from != nullptr) request.values_from->read(place.window, pixels);
  const int64_t bands = std::ssize(pixels.values) / place.window.columns;
  for (int64_t pixel = place.first; pixel < place.window.columns; pixel += place.spacing) {
    const float* own = &pixels.values[pixel * bands];
    if (valid[pixel] != 0 && inside[pixel] != 0) place.values.insert(place.values.end(), own, own + bands);
  }
}

// An empty place costs a block too, so a scene that is mostly nodata makes do with fewer.
bool is_enough(int64_t wanted, int64_t tried, int64_t found) {
  constexpr int64_t kMostTries = 1024;
  return found >= wanted || (tried >= 2 * wanted && 4 * found >= wanted) || tried >= kMostTries;
}

}  // namespace

std::vector<float> sample_scene(const imagery::Scene& scene, const SampleRequest& request) {
  const Window ground{0, 0, std::min(scene.size().rows, request.rows), scene.size().columns};
  const std::vector<Window> regions =
      request.area != nullptr ? squares_over(*request.area, ground) : std::vector{ground};
  std::vector<float> values;
  for (int64_t tried = 0, found = 0; !regions.empty() && !is_enough(request.places, tried, found);) {
    throw_if_interrupted();
    // Where most are empty, larger rounds have a file that is read from the top rewound less often.
    std::vector<Place> places(std::max(request.places - found, tried / (found + 1)));
    for (Place& place : places) place = place_at(regions, tried++, request.pixels_in_place);
    std::ranges::stable_sort(places, {}, [](const Place& place) { return place.window.row; });
    const int64_t count = std::ssize(places);
    share_out_ranges(count, scene.info().sequential ? count : 1, [&](int64_t first, int64_t end) {
      for (int64_t index = first; index < end; ++index) read_place(scene, request, places[index]);
    });
    for (const Place& place : places) {
      values.insert(values.end(), place.values.begin(), place.values.end());
      found += place.values.empty() ? 0 : 1;
    }
  }
  return values;
}

}  // namespace delta::ml
