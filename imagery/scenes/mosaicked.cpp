#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/wording.h"
#include "imagery/grids/window_index.h"
#include "imagery/rasters/band_matching.h"
#include "imagery/scenes/composite.h"
#include "imagery/scenes/ground.h"

namespace delta::imagery {
namespace {

struct Piece {
  RasterInfo raster;  // on the grid of `place`
  Window place;
  std::vector<int> bands;  // its index of each of the mosaic's bands, or -1
};

std::shared_ptr<const WindowIndex> index_of(const std::vector<Piece>& pieces) {
  std::vector<Window> places;
  for (const Piece& piece : pieces) places.push_back(piece.place);
  return std::make_shared<const WindowIndex>(std::move(places));
}

class MosaicReader final : public PixelReader {
 public:
  MosaicReader(std::vector<Scene> scenes, std::shared_ptr<const WindowIndex> index, int64_t bands)
      : scenes_(std::move(scenes)), index_(std::move(index)), bands_(bands) {}

  void read(const Window& window, Pixels& pixels) const override {
    clear_pixels(window, bands_, pixels);
    int64_t uncovered = window.area();
    Pixels own;
    for (const size_t piece : index_->meeting(window)) {
      if (uncovered == 0) return;
      const Window part = intersection(window, (*index_)[piece]);
      scenes_[piece].read(in_piece(part, piece), own);
      pixels.not_finite += own.not_finite;
      for (int64_t row = part.row; row < part.end_row(); ++row) {
        int64_t from = part.index_of(row, part.column);
        for (int64_t to = window.index_of(row, part.column), end = to + part.columns; to < end; ++to, ++from) {
          if (pixels.valid[to] != 0 || own.valid[from] == 0) continue;
          pixels.valid[to] = 1;
          std::copy_n(&own.values[from * bands_], bands_, &pixels.values[to * bands_]);
          --uncovered;
        }
      }
    }
  }

  bool surely_invalid(const Window& window) const override {
    return std::ranges::all_of(index_->meeting(window),
                               [&](size_t piece) { return scenes_[piece].surely_invalid(in_piece(window, piece)); });
  }
  bool declares_validity() const override { return std::ranges::all_of(scenes_, &Scene::declares_validity); }

 private:
  Window in_piece(const Window& window, size_t piece) const {
    return {window.row - (*index_)[piece].row, window.column - (*index_)[piece].column, window.rows, window.columns};
  }

  std::vector<Scene> scenes_;
  std::shared_ptr<const WindowIndex> index_;
  int64_t bands_;
};

class Mosaic final : public Composite {
 public:
  Mosaic(std::vector<Piece> pieces, std::vector<BandInfo> bands)
      : pieces_(std::move(pieces)), bands_(std::move(bands)), index_(index_of(pieces_)) {}

  std::shared_ptr<const PixelReader> open(const std::vector<int>& bands, const ValidityRules& rules,
                                          const std::shared_ptr<RasterCache>& cache) const override {
    std::vector<Scene> scenes;
    for (const Piece& piece : pieces_) {
      std::vector<int> own;
      for (const int band : bands) {
        if (piece.bands[band] < 0) {
          throw Error(
              fmt::format("'{}' lacks the band {}, which other pieces of its mosaic have", piece.raster.path.string(),
                          bands_[band].name.empty() ? std::to_string(band + 1) : bands_[band].name),
              "choose the bands that all have with images.bands, or leave that file out");
        }
        own.push_back(piece.bands[band]);
        check_units(piece.raster, own.back(), bands_[band].units, "other pieces of its mosaic hold");
      }
      scenes.emplace_back(piece.raster, std::move(own), rules, cache);
    }
    return std::make_shared<MosaicReader>(std::move(scenes), index_, std::ssize(bands));
  }

  std::vector<const RasterInfo*> parts() const override {
    std::vector<const RasterInfo*> all;
    for (const Piece& piece : pieces_) all.push_back(&piece.raster);
    return all;
  }

 private:
  std::vector<Piece> pieces_;
  std::vector<BandInfo> bands_;
  std::shared_ptr<const WindowIndex> index_;
};

std::vector<int> bands_in(const RasterInfo& piece, const RasterInfo& first) {
  const bool has_same_count = count_data_bands(piece, Alpha::mask) == count_data_bands(first, Alpha::mask) ||
                              piece.bands.size() == first.bands.size();
  std::vector<int> bands = find_like(piece, {first.bands, all_bands(first, Alpha::data)}, has_same_count);
  if (has_same_count || std::ranges::max(bands) >= 0) return bands;
  throw Error(fmt::format("'{}' has {}, but '{}' has {}, so they cannot be one mosaic", piece.path.string(),
                          count_of(std::ssize(piece.bands), "band"), first.path.string(), first.bands.size()),
              "give different kinds of files a source each, in images.sources");
}

// The grid's pixels under a raster. A world map has no sensible outline in a UTM zone, but the part of it in use has.
Window place_on(const RasterInfo& raster, const Grid& grid) {
  const GridMapping mapping(grid_of(raster), grid);
  const Window found = mapping.target_window(mapping.source_window(whole(grid.size), {1, 1}));
  if (mapping.shift() || found.empty()) return intersection(found, whole(grid.size));
  const int64_t slack = 1 + std::max(found.rows, found.columns) / 100;
  return intersection({found.row - slack, found.column - slack, found.rows + 2 * slack, found.columns + 2 * slack},
                      whole(grid.size));
}

}  // namespace

RasterInfo mosaicked(std::vector<RasterInfo> pieces, const Grid& grid, Resampling resampling,
                     const PieceChange& change) {
  DELTA_ASSERT(!pieces.empty());
  const auto brought_onto = [&](const Grid& own, size_t index) {
    RasterInfo piece = regridded(std::move(pieces[index]), own, resampling);
    return change ? change(index, std::move(piece)) : piece;
  };
  if (pieces.size() == 1) return brought_onto(grid, 0);
  const RasterInfo first = pieces[0];
  RasterInfo info = described_like(first, nullptr);
  std::vector<Piece> placed;
  for (size_t index = 0; index < pieces.size(); ++index) {
    const RasterInfo& piece = pieces[index];
    throw_if_interrupted();
    check_can_be_mosaicked(piece);
    const Window place = place_on(piece, grid);
    if (place.empty()) continue;
    std::vector<int> bands = bands_in(piece, first);
    placed.push_back({brought_onto(sub_grid(grid, place), index), place, std::move(bands)});
  }
  info.size = grid.size;
  info.georeference = grid.georeference;
  info.composite = std::make_shared<Mosaic>(std::move(placed), info.bands);
  return info;
}

}  // namespace delta::imagery
