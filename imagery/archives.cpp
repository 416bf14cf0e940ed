#include <cpl_string.h>
#include <cpl_vsi.h>
#include <fmt/core.h>
#include <gdal.h>
#include <gdal_utils.h>

#include <algorithm>
#include <map>
#include <vector>

#include "base/error.h"
#include "base/wording.h"
#include "imagery/containers.h"

namespace delta::imagery {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

Names take_list(char** list) {
  const std::unique_ptr<char*, decltype(&CSLDestroy)> owner(list, CSLDestroy);
  return {list, list + CSLCount(list)};
}

struct Archive {
  explicit Archive(const fs::path& file)
      : path(file),
        root(fmt::format("/{}/{}", lower_case(file.extension().string()) == ".zip" ? "vsizip" : "vsitar",
                         fs::absolute(file).string())),
        members(take_list(VSIReadDirRecursive(root.c_str()))) {
    // macOS adds a hidden twin of each file.
    std::erase_if(members, [](const std::string& name) { return fs::path(name).filename().string().starts_with('.'); });
  }

  std::string name_of(const std::string& member) const { return root + "/" + member; }

  // `ending` and `part` are in lower case.
  Names find(std::string_view ending, std::string_view part = {}) const {
    Names found;
    for (const std::string& member : members) {
      const std::string name = lower_case(member);
      if (name.ends_with(ending) && name.find(part) != std::string::npos) found.push_back(member);
    }
    return found;
  }

  fs::path path;
  std::string root;
  Names members;
};

// The first value of each key: a Level-2 product goes on to describe the Level-1 product that it was made from.
std::map<std::string, std::string> read_mtl(const std::string& name) {
  constexpr int kMostLines = 10'000;
  std::map<std::string, std::string> values;
  for (const std::string& line : take_list(CSLLoad2(name.c_str(), kMostLines, kMostLines, nullptr))) {
    const Names words = take_list(CSLTokenizeString2(line.c_str(), " =\t", CSLT_HONOURSTRINGS));
    if (words.size() == 2) values.emplace(words[0], words[1]);
  }
  return values;
}

std::string landsat_band_file(const Archive& archive, const std::string& mtl_name,
                              const std::map<std::string, std::string>& mtl, int band) {
  // Landsat 7 has its thermal band at two gains, of which this takes the low one.
  for (const char* key : {"FILE_NAME_BAND_{}", "FILE_NAME_BAND_{}_VCID_1", "FILE_NAME_BAND_ST_B{}"}) {
    const auto entry = mtl.find(fmt::format(fmt::runtime(key), band));
    if (entry == mtl.end()) continue;
    const std::string member = (fs::path(mtl_name).parent_path() / entry->second).string();
    if (std::ranges::count(archive.members, member) > 0) return archive.name_of(member);
  }
  throw Error(fmt::format("the Landsat archive '{}' has no file for band {}", archive.path.string(), band),
              "use the whole Level-1 product, or unpack it and stack the bands with gdalbuildvrt -separate");
}

GdalDataset open_landsat(const Archive& archive, const std::string& mtl_name) {
  std::map<std::string, std::string> mtl = read_mtl(archive.name_of(mtl_name));
  const std::string spacecraft = mtl["SPACECRAFT_ID"];
  std::vector<int> bands = {1, 2, 3, 4, 5, 6, 7};
  if (spacecraft == "LANDSAT_8" || spacecraft == "LANDSAT_9") {
    bands.push_back(9);
  } else if (spacecraft != "LANDSAT_5" && spacecraft != "LANDSAT_7") {
    throw Error(fmt::format("'{}' is from '{}', and delta knows the bands of Landsat 5, 7, 8 and 9",
                            archive.path.string(), printable(spacecraft)),
                "unpack it and stack the bands with gdalbuildvrt -separate");
  }
  Names files;
  for (const int band : bands) files.push_back(landsat_band_file(archive, mtl_name, mtl, band));
  std::vector<const char*> sources;
  for (const std::string& file : files) sources.push_back(file.c_str());

  const GdalFailures failures;
  std::string separate = "-separate";
  char* arguments[] = {separate.data(), nullptr};
  const std::unique_ptr<GDALBuildVRTOptions, decltype(&GDALBuildVRTOptionsFree)> options(
      GDALBuildVRTOptionsNew(arguments, nullptr), GDALBuildVRTOptionsFree);
  GdalDataset stack(
      GDALBuildVRT("", static_cast<int>(sources.size()), nullptr, sources.data(), options.get(), nullptr));
  failures.check_read(stack && GDALGetRasterCount(stack.get()) == std::ssize(bands), archive.path);
  for (int index = 0; index < std::ssize(bands); ++index) {
    GDALSetDescription(GDALGetRasterBand(stack.get(), index + 1), fmt::format("B{}", bands[index]).c_str());
  }
  return stack;
}

GdalDataset open_worldview(const Archive& archive) {
  Names images = archive.find(".tif");
  std::erase_if(images, [](const std::string& name) { return lower_case(name).find("vendor_metadata/") != name.npos; });
  if (images.size() != 1) {
    throw Error(fmt::format("the WorldView archive '{}' holds {}, where one is expected", archive.path.string(),
                            count_of(std::ssize(images), ".tif file")),
                "unpack it and name the images");
  }
  const GdalFailures failures;
  GdalDataset image(GDALOpenEx(archive.name_of(images[0]).c_str(),
                               GDAL_OF_RASTER | GDAL_OF_READONLY | GDAL_OF_VERBOSE_ERROR, nullptr, nullptr, nullptr));
  failures.check_read(image != nullptr, archive.path);
  return image;
}

}  // namespace

bool is_archive(const fs::path& path) {
  const std::string name = lower_case(path.filename().string());
  return name.ends_with(".zip") || name.ends_with(".tar") || name.ends_with(".tar.gz") || name.ends_with(".tgz");
}

GdalDataset open_archive(const fs::path& path) {
  const Archive archive(path);
  if (const Names mtl = archive.find("mtl.txt"); !mtl.empty()) return open_landsat(archive, mtl[0]);
  if (!archive.find(".imd", "vendor_metadata/").empty()) return open_worldview(archive);
  if (!archive.find(".tiff", "measurement/s1").empty()) refuse_raw_sentinel1(path);
  return nullptr;
}

void refuse_raw_sentinel1(const fs::path& path) {
  throw Error(fmt::format("'{}' is a Sentinel-1 product as downloaded, and delta does not run SNAP", path.string()),
              "calibrate and terrain-correct it with ESA SNAP's gpt, and name the .tif or .vrt that results");
}

}  // namespace delta::imagery
