// Finds and reads scenes as training would, for the tests of products and composites.
#pragma once

#include <cpl_vsi.h>

#include "imagery/rasters/raster_cache.h"
#include "imagery/scenes/scene.h"
#include "imagery/search/scene_search.h"
#include "tests/support/checks.h"
#include "tests/support/rasters.h"

namespace delta::testing {

using Names = std::vector<std::string>;

// All of a scene.
struct Read {
  imagery::RasterInfo info;
  Names names;
  imagery::Pixels pixels;

  float at(int row, int column, size_t band = 0) const {
    return pixels.values.at(pixels.window.index_of(row, column) * names.size() + band);
  }
  bool is_valid(int row, int column) const { return pixels.valid.at(pixels.window.index_of(row, column)) != 0; }
};

inline imagery::Scene open_scene(const imagery::FoundFile& found, const imagery::ImageSettings& settings = {}) {
  const imagery::RasterInfo info = found.read_info();
  return {info, choose_bands(info, settings.bands, settings.validity.alpha, settings.bands_exclude), settings.validity,
          std::make_shared<imagery::RasterCache>(1 << 24)};
}

inline Read read_scene(const imagery::ImageSettings& settings) {
  const imagery::FoundFiles found = find_scenes(settings, {}, imagery::Joining::all);
  EXPECT_EQ(found.files.size(), 1u);
  const imagery::Scene scene = open_scene(found.files.at(0), settings);
  Read read{scene.info()};
  for (const int band : scene.bands()) read.names.push_back(scene.info().bands[band].name);
  scene.read(whole(scene.size()), read.pixels);
  return read;
}

inline Read read_scene(const std::filesystem::path& path, imagery::ImageSettings settings = {}) {
  settings.selection.files = {path};
  return read_scene(settings);
}

// Moves a folder's files into a zip or tar beside it.
inline std::filesystem::path pack(const std::filesystem::path& folder, const std::string& extension) {
  const std::filesystem::path archive = folder.string() + extension;
  if (extension == ".zip") {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
      if (entry.is_directory()) continue;
      const std::string bytes = contents_of(entry.path());
      VSILFILE* file = VSIFOpenL(
          ("/vsizip/" + (archive / entry.path().lexically_relative(folder.parent_path())).string()).c_str(), "wb");
      VSIFWriteL(bytes.data(), 1, bytes.size(), file);
      VSIFCloseL(file);
    }
  } else {
    EXPECT_EQ(std::system(("tar -caf '" + archive.string() + "' -C '" + folder.string() + "' .").c_str()), 0);
  }
  std::filesystem::remove_all(folder);
  return archive;
}

}  // namespace delta::testing
