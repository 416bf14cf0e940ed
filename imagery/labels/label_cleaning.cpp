// Finds out whether a set of label rasters is noisy, and if so has them give the classes that were meant.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <cstdint>
#include <numeric>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/faults.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/wording.h"
#include "imagery/gdal/gdal_dataset.h"
#include "imagery/labels/label_noise.h"
#include "imagery/labels/labels.h"
#include "imagery/rasters/gdal_reading.h"

namespace delta::imagery {
namespace {

// Finds JPEG's noise in a mask of close values, such as 0 to 5, that was saved again without loss.
//
// Such noise differs from a rare class only in where it lies. JPEG ripples only the blocks of 8 x 8 pixels that hold an
// edge, so the block of a stray value holds that edge, and a square that straddles four blocks often does not. A real
// class knows nothing of the blocks.
class JpegTraces {
 public:
  // `trusted` codes are never noise.
  JpegTraces(LabelEncoding encoding, const std::vector<LabelCode>& trusted);

  // Of a window that starts at a multiple of 8 pixels.
  void add(std::span<const LabelCode> codes, int64_t columns);

  bool are_found() const;
  // More of the labels may show them.
  bool are_suspected() const;

 private:
  // In cells of 4 x 4 pixels that hold one value. Each cell is a quarter of a block, and of a straddling square.
  struct Count {
    bool is_trusted = false;
    int64_t cells = 0;
    int64_t filled = 0;
    std::array<int64_t, 4> edge_in_block{};  // and not in the square; for each quarter
    int64_t edge_in_square = 0;              // and not in the block

    bool follows_blocks(int64_t fewest, int64_t ratio) const;
  };

  // Negative for what JPEG cannot have given.
  int byte_of(LabelCode code) const;

  bool are_colours_;
  std::array<Count, 256> counts_;
};

constexpr int64_t kCellSide = 4;

struct Cell {
  std::bitset<256> values;
  int low = 255;
  int high = 0;
  bool is_whole = true;
};

// Of the 2 x 2 cells that start at `first`. Negative if a pixel is missing.
int spread_from(const Cell* first, int64_t columns) {
  int low = 255;
  int high = 0;
  for (const Cell* cell : {first, first + 1, first + columns, first + columns + 1}) {
    if (!cell->is_whole) return -1;
    low = std::min(low, cell->low);
    high = std::max(high, cell->high);
  }
  return high - low;
}

JpegTraces::JpegTraces(LabelEncoding encoding, const std::vector<LabelCode>& trusted)
    : are_colours_(encoding == LabelEncoding::color) {
  for (const LabelCode code : trusted) {
    if (byte_of(code) >= 0) counts_[byte_of(code)].is_trusted = true;
  }
}

int JpegTraces::byte_of(LabelCode code) const {
  const bool is_byte = code >= 0 && (are_colours_ ? is_grey(code) : code <= 255);
  return is_byte ? static_cast<int>(code & 0xff) : -1;
}

void JpegTraces::add(std::span<const LabelCode> codes, int64_t columns) {
  const int64_t down = std::ssize(codes) / columns / kCellSide;
  const int64_t across = columns / kCellSide;
  std::vector<Cell> cells(down * across);
  for (int64_t row = 0; row < down * kCellSide; ++row) {
    for (int64_t column = 0; column < across * kCellSide; ++column) {
      Cell& cell = cells[row / kCellSide * across + column / kCellSide];
      const int value = byte_of(codes[row * columns + column]);
      cell.is_whole = cell.is_whole && value >= 0;
      if (value < 0) continue;
      cell.values[value] = true;
      cell.low = std::min(cell.low, value);
      cell.high = std::max(cell.high, value);
    }
  }
  for (int64_t row = 1; row + 1 < down; ++row) {
    for (int64_t column = 1; column + 1 < across; ++column) {
      const Cell* cell = &cells[row * across + column];
      const int block = spread_from(cell - row % 2 * across - column % 2, across);
      const int square = spread_from(cell - (1 - row % 2) * across - (1 - column % 2), across);
      if (block < 0 || square < 0) continue;
      for (int value = cell->low; value <= cell->high; ++value) {
        if (!cell->values[value]) continue;
        Count& count = counts_[value];
        ++count.cells;
        count.filled += cell->low == cell->high ? 1 : 0;
        // A ripple lies beside the next value.
        if (!(value > 0 && cell->values[value - 1]) && !(value < 255 && cell->values[value + 1])) continue;
        count.edge_in_block[row % 2 * 2 + column % 2] += block >= 2 * square ? 1 : 0;
        count.edge_in_square += square >= 2 * block ? 1 : 0;
      }
    }
  }
}

bool JpegTraces::Count::follows_blocks(int64_t fewest, int64_t ratio) const {
  const int64_t in_block = std::accumulate(edge_in_block.begin(), edge_in_block.end(), int64_t{0});
  return !is_trusted && 20 * filled < cells && in_block >= fewest + ratio * edge_in_square;
}

// By chance, 16 cells fall on one side once in 65,000 times. A straight road can do so, but in two quarters only.
bool JpegTraces::are_found() const {
  return std::ranges::any_of(counts_, [](Count count) {
    std::ranges::sort(count.edge_in_block);
    return count.follows_blocks(16, 4) && 10 * count.edge_in_block[1] >= count.edge_in_block[3];
  });
}

bool JpegTraces::are_suspected() const {
  return std::ranges::any_of(counts_, [](const Count& count) { return count.follows_blocks(1, 3); });
}

using Rasters = std::vector<std::shared_ptr<LabelRaster>>;

constexpr Size kWindow{256, 1024};
// The sample ends at this many edges, or at this many pixels if the labels are sparse.
constexpr int64_t kEnoughEdges = 5'000;
constexpr int64_t kMostSampledPixels = 4 << 20;

// Those named as JPEGs first, since one may hide among many PNGs.
Rasters in_sampling_order(Rasters rasters) {
  std::stable_partition(rasters.begin(), rasters.end(), [](const auto& raster) {
    const std::string extension = lower_case(raster->path().extension().string());
    return extension == ".jpg" || extension == ".jpeg";
  });
  return rasters;
}

// Until `take` returns false. A file's fault is reported when it is surveyed.
template <class Take>
void read_windows(const LabelRaster& raster, Take take) {
  std::vector<LabelCode> codes;
  const auto read_all = [&] {
    for (const Window& window : cut_into_windows(whole(raster.size()), kWindow)) {
      throw_if_interrupted();
      raster.read_codes(window, codes);
      if (!take(codes, window.columns)) return;
    }
  };
  survives([](const Error&) {}, read_all);
}

}  // namespace

void clean_if_noisy(const Rasters& rasters, LabelEncoding encoding, std::vector<LabelCode> trusted) {
  if (const std::optional<LabelCode> nodata = rasters.at(0)->nodata()) trusted.push_back(*nodata);
  CodeTally sample(encoding, trusted);
  JpegTraces traces(encoding, trusted);
  int64_t pixels = 0;
  const auto wants_more = [&] {
    return pixels < kMostSampledPixels && !traces.are_found() &&
           (sample.edges() < kEnoughEdges || traces.are_suspected());
  };
  const Rasters ordered = in_sampling_order(rasters);
  const LabelRaster* example = ordered[0].get();
  bool is_lossy = imagery::is_lossy(open_raster(example->info().source()).get());
  if (!is_lossy) {
    for (auto raster = ordered.begin(); raster != ordered.end() && wants_more(); ++raster) {
      if (sample.edges() == 0) example = raster->get();
      read_windows(**raster, [&](const std::vector<LabelCode>& codes, int64_t columns) {
        sample.add(codes, columns);
        traces.add(codes, columns);
        pixels += std::ssize(codes);
        return wants_more();
      });
    }
    is_lossy = traces.are_found();
    if (!is_lossy && !sample.is_noisy(false)) return;
  }

  CodeTally all(encoding, std::move(trusted));
  for (const auto& raster : rasters) {
    read_windows(*raster, [&](const std::vector<LabelCode>& codes, int64_t columns) {
      all.add(codes, columns);
      return true;
    });
  }
  if (!all.is_noisy(is_lossy)) return;
  auto recovered = all.recover();
  if (!recovered) throw noisy_labels(example->path());
  auto& [levels, unlabelled] = *recovered;
  std::ranges::sort(levels.codes);
  std::vector<std::string> names;
  for (const LabelCode code : levels.codes)
    names.push_back(levels.are_colours ? format_color(static_cast<Color>(code)) : std::to_string(code));
  log::note(
      fmt::format("The labels are noisy from lossy compression or resizing, so each pixel takes the nearest of "
                  "{}; {:.2g}% are near none, and unlabelled [dataset.classes]",
                  join(names), 100 * unlabelled));
  for (const auto& raster : rasters) raster->set_levels(levels);
}

}  // namespace delta::imagery
