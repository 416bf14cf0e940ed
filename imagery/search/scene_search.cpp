#include "imagery/search/scene_search.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/collect.h"
#include "base/faults.h"
#include "base/log.h"
#include "base/wording.h"
#include "imagery/gdal/locations.h"
#include "imagery/scenes/ground.h"
#include "imagery/search/band_files.h"
#include "imagery/search/image_reading.h"
#include "imagery/search/pairing.h"
#include "imagery/search/stamp.h"

namespace delta::imagery {
namespace {

using Shared = std::shared_ptr<const ImageSettings>;

// A file that comes with an `assemble` throws its fault from there.
RasterInfo info_of(const FoundFile& file, const ImageSettings& settings) {
  return file.assemble ? file.assemble()
                       : read_image(file.path, settings.selection.type, settings.reading, settings.trained);
}

// A file's fault is reported when its scene is read, so that it does not keep the others from being found.
std::optional<RasterInfo> try_to_read(const FoundFile& file, const ImageSettings& settings) {
  std::optional<RasterInfo> info;
  survives([](const Error&) {}, [&] { info = info_of(file, settings); });
  return info;
}

// Each holds indices of the files found.
struct Stacking {
  Groups scenes;
  std::vector<size_t> companions;
  std::map<size_t, fs::path> named_after;  // named after a scene, but as no band or companion
  std::vector<size_t> others;
};

// The scenes that have several band files. Landsat's are also known without the SR that only its bands have.
std::set<fs::path> names_of_stacks(const std::vector<std::optional<BandFileName>>& names) {
  std::set<fs::path> seen;
  std::set<fs::path> stacks;
  for (const std::optional<BandFileName>& name : names) {
    if (!name || seen.insert(name->scene).second) continue;
    const std::string scene = name->scene.string();
    stacks.insert(scene);
    if (lower_case(scene).ends_with("_sr")) stacks.insert(scene.substr(0, scene.rfind('_')));
  }
  return stacks;
}

Stacking group_by_name(const FoundFiles& found, bool takes_all) {
  const std::vector names =
      collect(found.files, [](const FoundFile& file) { return parse_band_file(public_name(file.path)); });
  const std::set<fs::path> stacks = names_of_stacks(names);
  std::map<fs::path, size_t> group_of_scene;
  Stacking stacking;
  for (size_t index = 0; index < names.size(); ++index) {
    const std::optional<BandFileName>& name = names[index];
    std::vector<BandFileName> owners;
    if (!takes_all && !stacks.empty()) owners = possible_scenes(public_name(found.files[index].path));
    std::erase_if(owners, [&](const BandFileName& owner) { return !stacks.contains(owner.scene); });
    // A band of a scene that is merely called so, as in "st_louis_B2", is no companion.
    const auto is_companion = [&](const BandFileName& owner) {
      // Landsat 7's thermal band, at its two gains.
      if (name && name->scene.string().starts_with(owner.scene.string() + "_VCID_")) return true;
      return is_companion_word(owner.band) && (!name || name->scene == owner.scene.string() + "_" + owner.band);
    };
    if (std::ranges::any_of(owners, is_companion)) {
      stacking.companions.push_back(index);
    } else if (name) {
      const size_t group = group_of_scene.try_emplace(name->scene, stacking.scenes.size()).first->second;
      stacking.scenes.resize(std::max(stacking.scenes.size(), group + 1));
      stacking.scenes[group].push_back(index);
    } else {
      if (!owners.empty()) stacking.named_after.emplace(index, owners.back().scene);
      stacking.others.push_back(index);
    }
  }
  return stacking;
}

// Tiles may be called B1 and B2 too, so the files of the first scene that can be read are looked at.
bool are_band_files(const FoundFiles& found, const Groups& groups, const ImageSettings& settings) {
  for (const std::vector<size_t>& group : groups) {
    if (group.size() < 2) continue;
    std::vector<RasterInfo> files;
    for (const size_t index : group) {
      std::optional<RasterInfo> file = try_to_read(found.files[index], settings);
      if (!file) continue;
      if (file->bands.size() != 1 || !is_placed(file->georeference)) return false;
      files.push_back(std::move(*file));
    }
    if (files.size() > 1) return group_by_ground(files).size() == 1;
  }
  return true;
}

Stacking group_by_place(const FoundFiles& found, const ImageSettings& settings) {
  Stacking stacking;
  std::vector<RasterInfo> files;
  std::vector<size_t> readable;
  for (size_t index = 0; index < found.files.size(); ++index) {
    std::optional<RasterInfo> file = try_to_read(found.files[index], settings);
    (file ? readable : stacking.others).push_back(index);
    if (file) files.push_back(std::move(*file));
  }
  if (files.empty()) return stacking;
  if (!is_placed(files[0].georeference)) return {.scenes = {readable}, .others = stacking.others};
  stacking.scenes = group_by_ground(files);
  for (std::vector<size_t>& group : stacking.scenes) {
    for (size_t& index : group) index = readable[index];
  }
  return stacking;
}

std::optional<Stacking> group_band_files(const FoundFiles& found, const ImageSettings& settings) {
  if (settings.stack == false || found.files.size() < 2) return std::nullopt;
  const Stacking named = group_by_name(found, settings.stack == true);
  const bool has_stacks = std::ranges::any_of(named.scenes, [](const auto& group) { return group.size() > 1; });
  if (settings.stack == true) return has_stacks && named.others.empty() ? named : group_by_place(found, settings);
  return has_stacks && are_band_files(found, named.scenes, settings) ? std::optional(named) : std::nullopt;
}

FoundFile stack_of(const FoundFiles& found, const std::vector<size_t>& group, const Shared& settings) {
  const std::vector<FoundFile> own = collect(group, [&](size_t index) { return found.files[index]; });
  // Named as a file would be that held all the bands.
  const auto name_for = [](const fs::path& first) {
    const std::optional<BandFileName> parsed = parse_band_file(first);
    const fs::path scene = parsed ? parsed->scene : fs::path(first).replace_extension();
    return fs::path((scene.has_filename() && scene != "." ? scene : "stack").string() + ".bands");
  };
  const fs::path name = name_for(public_name(own[0].path));
  return {name, name_for(own[0].relative), [own, name, settings] {
            const auto read = [&](const FoundFile& file) { return info_of(file, *settings); };
            RasterInfo scene = stack_band_files(collect(own, read), *settings);
            scene.path = name;
            return scene;
          }};
}

// `named_after` is the scene of band files that it is named after, if any.
FoundFile scene_of(const FoundFile& file, const Shared& settings, const std::optional<fs::path>& named_after = {}) {
  return {public_name(file.path), file.relative, [file, settings, named_after] {
            RasterInfo scene = info_of(file, *settings);
            if (named_after && scene.bands.size() == 1) {
              throw Error(
                  fmt::format("'{}' could be a further band of '{}' or an image of its own: its name holds no band",
                              scene.path.string(), named_after->empty() ? "." : named_after->string()),
                  "name only the band files, with a glob such as '*_B*.tif'; or set images.stack to true to "
                  "stack them all, or to false to stack none");
            }
            name_bands(scene, settings->reading, settings->trained, settings->bands);
            return at_wanted_pixel_size(std::move(scene), *settings);
          }};
}

void note_stacking(const FoundFiles& found, const Stacking& stacking) {
  const int64_t bands = std::ssize(found.files) - std::ssize(stacking.companions) - std::ssize(stacking.others);
  log::note(fmt::format("{} are taken as the bands of {} [images.stack]", count_of(bands, "file"),
                        count_of(std::ssize(stacking.scenes), "scene")));
  if (!stacking.companions.empty())
    log::note("Leaving out what comes with the bands: " + name_some(found, stacking.companions));
  if (!stacking.others.empty())
    log::note("Not stacked, but each taken by itself: " + name_some(found, stacking.others));
}

// In the order of their first files, as labels may be paired by position.
std::vector<FoundFile> scenes_of(const FoundFiles& found, const Stacking& stacking, const Shared& settings) {
  std::map<size_t, FoundFile> by_first_file;
  for (const std::vector<size_t>& group : stacking.scenes) by_first_file[group[0]] = stack_of(found, group, settings);
  for (const size_t index : stacking.others) {
    const auto named_after = stacking.named_after.find(index);
    by_first_file[index] =
        scene_of(found.files[index], settings,
                 named_after == stacking.named_after.end() ? std::nullopt : std::optional(named_after->second));
  }
  return collect(by_first_file, [](const auto& entry) { return entry.second; });
}

}  // namespace

FoundFiles find_scenes(const ImageSettings& images, const FileSelection& labels, Joining joining) {
  if (!images.sources.empty()) return join_scenes(images, {}, joining);
  // Training needs all of its images, and a mosaic all of its tiles.
  const bool is_batch = joining == Joining::all && images.mosaic != true;
  FoundFiles found =
      images_among_labels(is_batch ? find_batch_files(images.selection) : find_files(images.selection), labels);
  leave_out_own_outputs(found);
  if (!images.stack) leave_out_companions(found);
  if (images.mosaic == true) return join_scenes(images, found, joining);

  const Shared settings = std::make_shared<const ImageSettings>(images);
  if (const std::optional<Stacking> stacking = group_band_files(found, images)) {
    note_stacking(found, *stacking);
    return {scenes_of(found, *stacking, settings), found.listed};
  }
  if (!images.grid.empty()) log::note("images.grid has no effect, since the images are neither sources nor band files");
  for (FoundFile& file : found.files) file = scene_of(file, settings);
  return found;
}

}  // namespace delta::imagery
