#include "imagery/scenes/parallel_reading.h"

#include "base/interrupt.h"
#include "base/shared_work.h"
#include "imagery/rasters/raster.h"

namespace delta::imagery {
namespace {

// As floats, these take half of the smallest usual second-level cache.
constexpr int64_t kValuesInSlice = 1 << 16;

// One task for each part that is decoded as a whole, so that no thread waits for another's decoding. Tasks that start
// together lie above one another, since the files behind a composite may be stored in strips.
std::vector<Window> tasks_for(const Scene& scene, const Window& window) {
  const Size unit = decoding_unit(scene.info(), scene.bands());
  std::vector<Window> tasks;
  for (int64_t left = round_down(window.column, unit.columns); left < window.end_column(); left += unit.columns) {
    for (int64_t top = round_down(window.row, unit.rows); top < window.end_row(); top += unit.rows) {
      tasks.push_back(intersection({top, left, unit.rows, unit.columns}, window));
    }
  }
  return tasks;
}

}  // namespace

void read_in_slices(const Scene& scene, const Window& window, const std::function<void(Pixels&)>& use) {
  const std::vector<Window> tasks = tasks_for(scene, window);
  share_out(std::ssize(tasks), [&](int64_t index) {
    const Window& task = tasks[index];
    const int64_t rows = std::max<int64_t>(1, kValuesInSlice / (task.columns * scene.band_count()));
    Pixels pixels;
    for (const Window& slice : cut_into_windows(task, {rows, task.columns})) {
      throw_if_interrupted();
      scene.read(slice, pixels);
      use(pixels);
    }
  });
}

void copy_pixels(const Pixels& from, Pixels& to) {
  const Window both = intersection(from.window, to.window);
  const int64_t bands = std::ssize(from.values) / from.window.area();
  for (int64_t row = both.row; row < both.end_row(); ++row) {
    const int64_t source = from.window.index_of(row, both.column);
    const int64_t target = to.window.index_of(row, both.column);
    std::copy_n(&from.values[source * bands], both.columns * bands, &to.values[target * bands]);
    std::copy_n(&from.valid[source], both.columns, &to.valid[target]);
  }
}

}  // namespace delta::imagery
