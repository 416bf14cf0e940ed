// Scenes that are put together from many files: mosaics, and stacks of sources.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "base/collect.h"
#include "base/files/places.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/wording.h"
#include "imagery/grids/reprojection.h"
#include "imagery/rasters/raster_cache.h"
#include "imagery/scenes/composite.h"
#include "imagery/scenes/ground.h"
#include "imagery/scenes/pixel_size.h"
#include "imagery/search/band_files.h"
#include "imagery/search/files.h"
#include "imagery/search/image_reading.h"
#include "imagery/search/pairing.h"
#include "imagery/search/scene_search.h"
#include "imagery/search/stamp.h"

namespace delta::imagery {
namespace {

struct Source {
  SourceSettings settings;  // without a name for the files of a plain mosaic
  FoundFiles files;
  std::vector<BandPieces> bands;
  std::vector<RasterInfo> masks;
};

const Reading& trained_reading(const SourceSettings& source, const ImageSettings& settings) {
  return source.trained ? source.trained->reading : settings.trained;
}

std::vector<RasterInfo> read_files(const FoundFiles& files, const SourceSettings& source,
                                   const ImageSettings& settings) {
  return collect(files.files, [&](const FoundFile& file) {
    throw_if_interrupted();
    return read_image(file.path, source.selection.type, source.reading, trained_reading(source, settings));
  });
}

std::vector<RasterInfo> read_masks(SourceSettings& source, const FoundFiles& images) {
  std::vector<RasterInfo> masks;
  if (!source.mask) return masks;
  if (source.mask->values.empty() && source.mask->bits.empty()) {
    throw Error(fmt::format("the source '{}' has a mask that hides nothing", source.name),
                "list the 'values' or 'bits' that mark clouds");
  }
  for (const FoundFile& file : find_files(source.mask->selection).files) {
    masks.push_back(read_raster_info(file.path));
    const bool is_image = std::ranges::any_of(images.files, [&](const FoundFile& image) {
      return image.path.filename() == file.path.filename() && identity_of(image.path) == identity_of(file.path);
    });
    if (is_image && masks.back().bands.size() > 1 && !source.mask->band) {
      source.mask->band = plain_mask_band(masks.back());
      log::note(fmt::format("The source '{}' is masked by its own band '{}' [mask.band]", source.name,
                            std::get<std::string>(*source.mask->band)));
    }
    // Each code counts as it is stored.
    for (BandInfo& band : masks.back().bands) band = {.name = source.mask->band ? band.name : "", .type = band.type};
  }
  return masks;
}

// The source and the band whose pixels the scene has: those that `grid` names, or else the first source's finest.
const BandPieces& reference_band(const std::vector<Source>& sources, const std::string& grid) {
  std::vector<std::string> names;
  for (const Source& source : sources) {
    const std::string& name = source.settings.name;
    if (grid.empty() || grid == name) {
      return *std::ranges::max_element(source.bands, {},
                                       [](const BandPieces& band) { return band.pieces[0].size.area(); });
    }
    if (!name.empty()) names.push_back(name);
    for (const BandPieces& band : source.bands) {
      if (band.band.empty()) continue;
      names.push_back(name.empty() ? band.band : name + "." + band.band);
      if (lower_case(names.back()) == lower_case(grid)) return band;
    }
  }
  throw Error(fmt::format("images.grid is '{}', which is no source and no band file", grid),
              names.empty() ? "remove that key" : suggest_name(grid, names));
}

std::vector<RasterInfo> pieces_on(const Grid& grid, const std::vector<RasterInfo>& pieces) {
  std::vector<RasterInfo> found;
  std::ranges::copy_if(pieces, std::back_inserter(found), [&](const RasterInfo& piece) {
    if (!is_placed(piece.georeference) || !is_placed(grid.georeference)) return true;
    return !GridMapping(grid_of(piece), grid).source_window(whole(grid.size)).empty();
  });
  return found;
}

// Each tile is masked before the mosaic, so that another shows through its clouds. `unmasked` gets those that lack one.
RasterInfo masked_mosaic(const Grid& grid, const std::vector<RasterInfo>& tiles, const Source& source,
                         Resampling resampling, std::set<fs::path>& unmasked) {
  const MaskSettings& mask = *source.settings.mask;
  const std::vector<std::vector<RasterInfo>> masks = masks_of_tiles(tiles, source.masks, grid);
  return mosaicked(tiles, grid, resampling, [&](size_t index, RasterInfo tile) {
    constexpr double kLeastCovered = 0.9;  // leaves room for the edges of files at other resolutions
    const Grid own = grid_of(tile);
    if (share_covered(own, masks[index]) < kLeastCovered * share_covered(own, {tiles[index]}))
      unmasked.insert(tiles[index].path);
    if (masks[index].empty()) return tile;
    return masked_by_codes(std::move(tile), mosaicked(masks[index], own, Resampling::nearest), mask.band, mask.values,
                           mask.bits);
  });
}

RasterInfo source_on(const Grid& grid, const Source& source, const ImageSettings& settings) {
  const SourceSettings& own = source.settings;
  const Resampling resampling = resampling_for(own.reading, trained_reading(own, settings));
  std::set<fs::path> unmasked;
  std::vector<RasterInfo> bands = collect(source.bands, [&](const BandPieces& band) {
    return source.masks.empty() ? mosaicked(band.pieces, grid, resampling)
                                : masked_mosaic(grid, band.pieces, source, resampling, unmasked);
  });
  if (!unmasked.empty() && !own.mask->is_partial) {
    throw Error(
        fmt::format("the mask of the source '{}' leaves all or part of {} unmasked, such as '{}'", own.name,
                    count_of(std::ssize(unmasked), "file"), unmasked.begin()->string()),
        "name a mask for each tile in mask.files; or set mask.partial: true to take all of that ground as clear");
  }
  return bands.size() == 1 ? std::move(bands[0]) : stacked_bands(std::move(bands));
}

// A model finds its bands by name among all that there are, but some are only read when they are asked for.
void add_trained_bands(const RasterInfo& raster, const TrainedSource& trained, std::vector<int>& bands) {
  for (const BandChoice& choice : trained.bands) {
    const std::string* name = std::get_if<std::string>(&choice);
    const std::optional<int> band = name != nullptr ? find_band(raster, *name) : std::nullopt;
    if (band && raster.bands[*band].by_name_only) bands.push_back(*band);
  }
}

StackLayer layer_of(RasterInfo raster, const SourceSettings& source) {
  const TrainedSource trained = source.trained.value_or(TrainedSource());
  name_bands(raster, source.reading, trained.reading, source.bands.empty() ? trained.bands : source.bands);
  const Alpha alpha = source.alpha == Alpha::automatic ? Alpha::data : source.alpha;
  std::vector<int> bands = choose_bands(
      raster, source.bands, alpha,
      source.trained ? source.bands_exclude : excluding_mask(source.bands_exclude, source.bands, source.reading));
  if (source.bands.empty()) add_trained_bands(raster, trained, bands);
  const bool is_single = count_data_bands(raster, alpha) == 1 && bands.size() == 1;
  for (const int index : std::set<int>(bands.begin(), bands.end())) {
    BandInfo& band = raster.bands[index];
    const bool is_own_name = !band.name.empty() && std::ranges::count(raster.bands, band.name, &BandInfo::name) == 1;
    band.name = is_single ? source.name
                          : fmt::format("{}.{}", source.name, is_own_name ? band.name : std::to_string(index + 1));
    if (!band.common_name.empty()) band.common_name = source.name + "." + band.common_name;
    band.by_name_only = false;
    band.has_guessed_place = band.has_guessed_place && source.bands.empty();
    if (!band.asset.empty()) band.asset = source.name + "." + band.asset;
  }
  return {std::move(raster),           std::move(bands), source.nodata_value, source.nodata_rule, alpha,
          source.fills.value_or(false)};
}

RasterInfo assemble(const std::vector<Source>& sources, const Grid& own_grid, const fs::path& name,
                    const ImageSettings& settings) {
  const Grid grid = at_wanted_pixel_size(own_grid, name, settings);
  std::vector<StackLayer> layers;
  RasterInfo scene;
  for (const Source& source : sources) {
    scene = source_on(grid, source, settings);
    if (!source.settings.name.empty()) layers.push_back(layer_of(std::exchange(scene, {}), source.settings));
  }
  if (!layers.empty()) scene = stacked(std::move(layers));
  if (!scene.composite && scene.location.empty()) scene.location = scene.path;
  scene.path = name;
  scene.georeference = grid.georeference;
  name_bands(scene, settings.reading, settings.trained, settings.bands);
  return scene;
}

// The map would look complete, though the network sees only means in place of this source.
void warn_if_mostly_filled(const Source& source, const Grid& grid, const fs::path& name) {
  constexpr double kLeastCovered = 0.5;
  const double share = share_covered(grid, source.bands[0].pieces);
  if (share >= kLeastCovered) return;
  log::warning(
      fmt::format("the source '{}' covers {} of '{}', and its bands are filled with their means", source.settings.name,
                  share > 0 ? fmt::format("only about {:.2g}%", 100 * share) : "none", name.string()),
      "check its files and their CRS");
}

// Without the files that lie elsewhere. A source that has none here keeps one, for its bands.
std::vector<Source> sources_on(const Grid& grid, const std::vector<Source>& sources, const fs::path& name) {
  std::vector<Source> near;
  for (const Source& source : sources) {
    Source& own = near.emplace_back(Source{source.settings, {}, {}, pieces_on(grid, source.masks)});
    const bool fills = source.settings.fills.value_or(false);
    bool is_here = false;
    for (const BandPieces& band : source.bands) {
      own.bands.push_back({band.band, pieces_on(grid, band.pieces)});
      is_here = is_here || !own.bands.back().pieces.empty();
      if (!own.bands.back().pieces.empty()) continue;
      if (!fills) {
        throw Error(fmt::format("the source '{}' has no file on the ground of '{}' ({})", source.settings.name,
                                name.string(), describe_extent(grid)),
                    "check its files and their CRS, or give it 'missing: fill'");
      }
      own.bands.back().pieces = {band.pieces[0]};
    }
    if (fills) warn_if_mostly_filled(own, grid, name);
    if (is_here && own.masks.empty() && !source.masks.empty() && !source.settings.mask->is_partial) {
      throw Error(fmt::format("the mask of the source '{}' has no file on the ground of '{}'", source.settings.name,
                              name.string()),
                  "check its files and their CRS");
    }
  }
  return near;
}

FoundFile found_as(RasterInfo scene, const fs::path& relative, bool is_joined) {
  return {scene.path, relative, [info = std::make_shared<const RasterInfo>(std::move(scene))] { return *info; },
          is_joined};
}

// Pictures without georeferencing, such as chips from before and after a change, go together by their names.
FoundFiles join_by_name(const std::vector<Source>& sources, const ImageSettings& settings) {
  const FoundFiles& leading = sources[0].files;
  std::vector<std::vector<fs::path>> partners(leading.files.size());
  for (const Source& source : sources) {
    if (source.settings.mask)
      throw Error("a source's mask.files need georeferencing, or a single file for each source",
                  "a mask that is a band of each image is named as mask.band");
    const bool leads = &source == sources.data();
    const auto pairs =
        leads ? std::vector<FilePair>() : pair_files(leading, source.files, PairBy::automatic, Unpaired::error);
    if (!leads && pairs.size() != partners.size()) {
      throw Error(fmt::format("the sources '{}' and '{}' name some of the same files", sources[0].settings.name,
                              source.settings.name),
                  "give each a glob or a folder of its own");
    }
    for (size_t index = 0; index < partners.size(); ++index)
      partners[index].push_back(pairs.empty() ? leading.files[index].path : pairs.at(index).labels);
  }
  FoundFiles found = leading;
  const auto shared = std::make_shared<const ImageSettings>(settings);
  const auto each = std::make_shared<const std::vector<SourceSettings>>(collect(sources, &Source::settings));
  for (size_t index = 0; index < partners.size(); ++index) {
    found.files[index].assemble = [shared, each, paths = partners[index]] {
      std::vector<Source> parts;
      for (const SourceSettings& source : *each) {
        parts.push_back({source, {}, {{"", read_files({.files = {{paths[parts.size()]}}}, source, *shared)}}});
      }
      return assemble(parts, grid_of(reference_band(parts, shared->grid).pieces[0]), paths[0], *shared);
    };
  }
  return found;
}

bool are_unplaced_images(const std::vector<RasterInfo>& files) {
  return files.size() > 1 && !is_placed(files[0].georeference) &&
         (files[0].bands.size() > 1 || !parse_band_file(files[0].path));
}

}  // namespace

FoundFiles join_scenes(const ImageSettings& settings, const FoundFiles& files, Joining joining) {
  std::vector<Source> sources;
  for (const SourceSettings& source : settings.sources) sources.push_back({source, find_files(source.selection)});
  for (Source& source : sources) {
    leave_out_own_outputs(source.files);
    if (!settings.stack && !source.files.listed) leave_out_companions(source.files);
  }
  if (sources.empty()) sources.push_back({{.selection = settings.selection, .reading = settings.reading}, files});
  bool goes_by_name = false;
  for (Source& source : sources) {
    std::vector<RasterInfo> infos = read_files(source.files, source.settings, settings);
    if (source.settings.alpha == Alpha::automatic)
      source.settings.alpha = judge_alpha(infos, std::make_shared<RasterCache>(16 << 20));
    goes_by_name = goes_by_name || (!settings.sources.empty() && settings.mosaic != true && are_unplaced_images(infos));
    if (goes_by_name) continue;
    if (settings.mosaic == true) std::ranges::for_each(infos, check_can_be_mosaicked);
    source.bands = settings.stack == false
                       ? std::vector{BandPieces{"", std::move(infos)}}
                       : sort_into_bands(std::move(infos), settings.stack == true, source.settings.reading.band_names);
    source.masks = read_masks(source.settings, source.files);
  }
  if (goes_by_name) return join_by_name(sources, settings);

  const std::vector<RasterInfo>& pieces = reference_band(sources, settings.grid).pieces;
  const bool is_one = pieces.size() == 1 || (joining == Joining::all && settings.mosaic != false);
  const Groups groups = is_one ? Groups(1) : group_neighbours(pieces);
  FoundFiles found{.listed = false};
  for (const std::vector<size_t>& group : groups) {
    const std::vector<RasterInfo> own = is_one ? pieces : collect(group, [&](size_t index) { return pieces[index]; });
    const std::string stem = settings.sources.empty() ? "mosaic" : "stack";
    const fs::path relative = groups.size() == 1 ? stem : fmt::format("{}_{}", stem, found.files.size() + 1);
    const fs::path name = own[0].path.parent_path() / relative;
    const Grid grid = common_grid(own);
    found.files.push_back(found_as(assemble(sources_on(grid, sources, name), grid, name, settings), relative,
                                   is_placed(grid.georeference)));
    log::verbose(fmt::format("'{}' is {}, from '{}' and {}", name.string(), describe(grid.size), own[0].path.string(),
                             count_of(std::ssize(own) - 1, "neighbour")));
  }
  if (pieces.size() > 1) {
    log::note(fmt::format("{} are mosaicked into {} [images.mosaic]", count_of(std::ssize(pieces), "tile"),
                          count_of(std::ssize(groups), "scene")));
  }
  return found;
}

RasterInfo stack_band_files(std::vector<RasterInfo> files, const ImageSettings& settings) {
  const fs::path name = files.at(0).path;
  const std::vector<Source> sources = {
      {{.reading = settings.reading}, {}, sort_into_bands(std::move(files), true, settings.reading.band_names)}};
  return assemble(sources, common_grid(reference_band(sources, settings.grid).pieces), name, settings);
}

RasterInfo at_wanted_pixel_size(RasterInfo scene, const ImageSettings& settings) {
  const Grid grid = at_wanted_pixel_size(grid_of(scene), scene.path, settings);
  if (grid.size == scene.size && grid.georeference.transform == scene.georeference.transform) return scene;
  return regridded(std::move(scene), grid, resampling_for(settings.reading, settings.trained));
}

}  // namespace delta::imagery
