// A composite of rasters that lie side by side, or on top of one another.
#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/wording.h"
#include "imagery/grids/window_index.h"
#include "imagery/rasters/band_matching.h"
#include "imagery/scenes/composite.h"
#include "imagery/scenes/ground.h"

namespace delta::imagery {
namespace {

// For each piece that has a place on the grid.
struct Layout {
  WindowIndex places;
  std::vector<std::vector<int>> bands;  // its index of each of the mosaic's bands, or -1
  std::vector<BandInfo> mosaic_bands;

  Window in_piece(const Window& window, size_t piece) const {
    return shifted(window, -places[piece].row, -places[piece].column);
  }
};

void read_mosaic(const Layout& layout, const std::vector<Scene>& pieces, int64_t bands, const Window& window,
                 Pixels& pixels) {
  clear_pixels(window, bands, pixels);
  int64_t uncovered = window.area();
  Pixels own;
  for (const size_t piece : layout.places.meeting(window)) {
    if (uncovered == 0) return;
    const Window part = intersection(window, layout.places[piece]);
    pieces[piece].read(layout.in_piece(part, piece), own);
    pixels.not_finite += own.not_finite;
    for (int64_t row = part.row; row < part.end_row(); ++row) {
      int64_t from = part.index_of(row, part.column);
      for (int64_t to = window.index_of(row, part.column), end = to + part.columns; to < end; ++to, ++from) {
        if (pixels.valid[to] != 0 || own.valid[from] == 0) continue;
        pixels.valid[to] = 1;
        std::copy_n(&own.values[from * bands], bands, &pixels.values[to * bands]);
        --uncovered;
      }
    }
  }
}

PixelReader open_mosaic(const std::shared_ptr<const Layout>& layout, const Composite::Parts& parts,
                        const BandRequest& request) {
  const auto pieces = std::make_shared<std::vector<Scene>>();
  for (const RasterInfo& piece : parts) {
    std::vector<int> own;
    for (const int band : request.bands) {
      const BandInfo& wanted = layout->mosaic_bands[band];
      own.push_back(layout->bands[pieces->size()][band]);
      if (own.back() < 0) {
        throw Error(fmt::format("'{}' lacks the band {}, which other pieces of its mosaic have", piece.path.string(),
                                wanted.name.empty() ? std::to_string(band + 1) : wanted.name),
                    "choose the bands that all have with images.bands, or leave that file out");
      }
      check_units(piece, own.back(), wanted.units, "other pieces of its mosaic hold");
    }
    pieces->emplace_back(piece, std::move(own), request.rules, request.cache);
  }
  const auto read = [=, bands = std::ssize(request.bands)](const Window& window, Pixels& pixels) {
    read_mosaic(*layout, *pieces, bands, window, pixels);
  };
  const auto surely_invalid = [=](const Window& window) {
    return std::ranges::all_of(layout->places.meeting(window), [&](size_t piece) {
      return (*pieces)[piece].surely_invalid(layout->in_piece(window, piece));
    });
  };
  return {read, surely_invalid, std::ranges::all_of(*pieces, &Scene::declares_validity)};
}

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
  return intersection(grown(found, {slack, slack}), whole(grid.size));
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
  RasterInfo info = described_like(first);
  Composite mosaic;
  std::vector<Window> places;
  std::vector<std::vector<int>> bands;
  for (size_t index = 0; index < pieces.size(); ++index) {
    const RasterInfo& piece = pieces[index];
    throw_if_interrupted();
    check_can_be_mosaicked(piece);
    const Window place = place_on(piece, grid);
    if (place.empty()) continue;
    places.push_back(place);
    bands.push_back(bands_in(piece, first));
    mosaic.parts.push_back(brought_onto(sub_grid(grid, place), index));
  }
  info.size = grid.size;
  info.georeference = grid.georeference;
  mosaic.open =
      std::bind_front(open_mosaic, std::make_shared<const Layout>(Layout{WindowIndex(places), bands, info.bands}));
  info.composite = std::make_shared<const Composite>(std::move(mosaic));
  return info;
}

}  // namespace delta::imagery
