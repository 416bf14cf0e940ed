#include "imagery/scene_search.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/log.h"
#include "base/wording.h"
#include "imagery/band_files.h"
#include "imagery/composites/ground.h"
#include "imagery/image_reading.h"
#include "imagery/joined_scenes.h"
#include "imagery/locations.h"
#include "imagery/pairing.h"
#include "imagery/stamp.h"

namespace delta::imagery {
namespace {

namespace fs = std::filesystem;
using Shared = std::shared_ptr<const ImageSettings>;

std::vector<RasterInfo> read_group(const FoundFiles& found, const std::vector<size_t>& group,
                                   const ImageSettings& settings) {
  std::vector<RasterInfo> infos;
  for (const size_t index : group) {
    infos.push_back(read_image(found.files[index].path, settings.selection.type, settings.reading, settings.trained));
  }
  return infos;
}

// Unset unless every name holds a band, and each scene has several.
std::optional<Groups> group_by_name(const FoundFiles& found) {
  std::map<fs::path, size_t> group_of_scene;
  Groups groups;
  for (size_t index = 0; index < found.files.size(); ++index) {
    const std::optional<BandFileName> name = parse_band_file(public_name(found.files[index].path));
    if (!name) return std::nullopt;
    const size_t group = group_of_scene.try_emplace(name->scene, groups.size()).first->second;
    groups.resize(std::max(groups.size(), group + 1));
    groups[group].push_back(index);
  }
  return groups.size() < found.files.size() ? std::optional(groups) : std::nullopt;
}

// Tiles may be called B1 and B2 too, so the first scene's files are looked at.
bool are_band_files(const FoundFiles& found, const Groups& groups, const ImageSettings& settings) {
  const std::vector<RasterInfo> files =
      read_group(found, *std::ranges::find_if(groups, [](const auto& group) { return group.size() > 1; }), settings);
  const auto is_a_placed_band = [](const RasterInfo& file) {
    return file.bands.size() == 1 && is_placed(file.georeference);
  };
  return std::ranges::all_of(files, is_a_placed_band) && group_by_ground(files).size() == 1;
}

std::optional<Groups> group_band_files(const FoundFiles& found, const ImageSettings& settings) {
  if (settings.stack == false || found.files.size() < 2) return std::nullopt;
  const std::optional<Groups> named = group_by_name(found);
  if (settings.stack != true) return named && are_band_files(found, *named, settings) ? named : std::nullopt;
  if (named) return named;
  Groups all(1);
  for (size_t index = 0; index < found.files.size(); ++index) all[0].push_back(index);
  const std::vector<RasterInfo> files = read_group(found, all[0], settings);
  return is_placed(files[0].georeference) ? group_by_ground(files) : all;
}

FoundFile stack_of(const FoundFiles& found, const std::vector<size_t>& group, const Shared& settings) {
  FoundFiles own;
  for (const size_t index : group) own.files.push_back(found.files[index]);
  // Named as a file would be that held all the bands.
  const auto name_for = [](const fs::path& first) {
    const std::optional<BandFileName> parsed = parse_band_file(first);
    const fs::path scene = parsed ? parsed->scene : fs::path(first).replace_extension();
    return fs::path((scene.has_filename() && scene != "." ? scene : "stack").string() + ".bands");
  };
  const fs::path name = name_for(public_name(own.files[0].path));
  return {name, name_for(own.files[0].relative), [own, name, settings] {
            std::vector<size_t> all;
            while (all.size() < own.files.size()) all.push_back(all.size());
            RasterInfo scene = stack_band_files(read_group(own, all, *settings), *settings);
            scene.path = name;
            return scene;
          }};
}

}  // namespace

FoundFiles find_scenes(const ImageSettings& images, const FileSelection& labels, Joining joining) {
  if (!images.sources.empty()) return join_scenes(images, {}, joining);
  FoundFiles found = find_images_among_labels(images.selection, labels);
  leave_out_own_outputs(found);
  if (images.mosaic == true) return join_scenes(images, found, joining);

  const Shared settings = std::make_shared<const ImageSettings>(images);
  if (const std::optional<Groups> groups = group_band_files(found, images)) {
    std::vector<FoundFile> scenes;
    for (const std::vector<size_t>& group : *groups) scenes.push_back(stack_of(found, group, settings));
    log::note(fmt::format("{} are taken as the bands of {} [images.stack]", count_of(std::ssize(found.files), "file"),
                          count_of(std::ssize(scenes), "scene")));
    return {std::move(scenes), found.listed};
  }
  if (!images.grid.empty()) log::note("images.grid has no effect, since the images are neither sources nor band files");
  for (FoundFile& file : found.files) {
    file.assemble = [path = file.path, settings] {
      RasterInfo scene = read_image(path, settings->selection.type, settings->reading, settings->trained);
      name_bands(scene, settings->reading, settings->trained, settings->bands);
      return at_wanted_pixel_size(std::move(scene), *settings);
    };
    file.path = public_name(file.path);
  }
  return found;
}

}  // namespace delta::imagery
