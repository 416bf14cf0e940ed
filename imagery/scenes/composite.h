// Rasters that are put together from others as they are read. Each function gives the description of one, which a
// Scene reads as it does a file's. Only the files behind the chosen bands are ever decoded.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "imagery/grids/grid_mapping.h"
#include "imagery/scenes/scene.h"

namespace delta::imagery {

// Some bands of a composite. Safe to use from several threads.
struct PixelReader {
  // As Scene::read(), before the composite's own scale and offset. Invalid pixels may hold anything.
  std::function<void(const Window&, Pixels&)> read;
  std::function<bool(const Window&)> surely_invalid;
  bool declares_validity = false;
};

// What a Scene asks of its composite.
struct BandRequest {
  const std::vector<int>& bands;
  const ValidityRules& rules;
  const std::shared_ptr<RasterCache>& cache;

  Scene open(const RasterInfo& part) const { return {part, bands, rules, cache}; }
};

struct Composite {
  using Parts = std::vector<RasterInfo>;
  using Open = std::function<PixelReader(const Parts&, const BandRequest&)>;

  Parts parts;
  Open open;
};

// The path, grid and bands of `part`, as a composite of it has them: its values come already scaled.
RasterInfo described_like(const RasterInfo& part);
// A composite that is described like its first part.
RasterInfo composite_of(Composite::Parts parts, Composite::Open open);

// All the files that are read for a raster, such as the sources of a VRT or the pieces of a mosaic.
std::vector<std::filesystem::path> files_behind(const RasterInfo& info);

// All invalid.
void clear_pixels(const Window& window, int64_t bands, Pixels& pixels);

// Gives `raster` itself if it is on that grid already. If either is not placed, they must have one size.
RasterInfo regridded(RasterInfo raster, const Grid& grid, Resampling resampling);

// Gets a piece's index, and the piece on its part of the mosaic's grid.
using PieceChange = std::function<RasterInfo(size_t, RasterInfo)>;

// Later pieces lie on top, where they are valid. Their bands are matched by name if they have names.
RasterInfo mosaicked(std::vector<RasterInfo> pieces, const Grid& grid, Resampling resampling,
                     const PieceChange& change = {});

struct StackLayer {
  RasterInfo raster;  // on the stack's grid
  std::vector<int> bands;
  // These replace the rules that the stack is read with.
  std::optional<NodataValue> nodata_value;
  std::optional<NodataRule> nodata_rule;
  Alpha alpha = Alpha::data;
  // Where it is invalid and another layer is not, its values are NaN and the pixel stays valid.
  bool fills = false;
};

// A pixel needs every layer that does not fill.
RasterInfo stacked(std::vector<StackLayer> layers);
// For the files of one image's bands, on one grid: a pixel is valid as it would be in a file that held them all.
RasterInfo stacked_bands(std::vector<RasterInfo> files, std::optional<NodataRule> rule = {});

// Makes the pixels invalid for which a band of `mask`, which is on the same grid, has a value that it `hides`.
RasterInfo masked(RasterInfo raster, RasterInfo mask, std::function<bool(int64_t)> hides, int band = 0);

// `change` gets the values of a window of a single band, and must be safe to call from several threads.
RasterInfo recomputed(RasterInfo band, std::function<void(const Window&, std::span<float>)> change);

// (first - second) / (first + second), and 0 where that sum is.
float normalised_difference(float first, float second);

// Appends a band of that for each pair of band indices.
struct BandPair {
  std::string name;
  int first = 0;
  int second = 0;
};
RasterInfo with_indices(RasterInfo raster, const std::vector<BandPair>& indices);

}  // namespace delta::imagery
