#include "imagery/gdal/files_behind.h"

#include <algorithm>
#include <array>
#include <set>
#include <string>
#include <string_view>
#include <system_error>

#include "base/files/buckets.h"
#include "base/files/places.h"
#include "base/wording.h"
#include "imagery/gdal/gdal_api.h"
#include "imagery/gdal/locations.h"

namespace delta::imagery {
namespace {

// A mosaic may have thousands of tiles, so only those sources are opened whose pixels may lie in other files.
bool may_have_sources(const std::filesystem::path& name) {
  const std::string extension = extension_of(name);
  constexpr std::array kSelfContained = {".tif", ".tiff", ".jp2", ".png", ".jpg", ".jpeg", ".ovr", ".msk"};
  return extension == ".vrt" || (!is_url(file_holding(name)) && std::ranges::count(kSelfContained, extension) == 0);
}

// GDAL leaves out a VRT's sources that are parts of files, such as NETCDF:"rain.nc":may or GTIFF_DIR:2:scan.tif.
void add_files_of_subdatasets(const CPLXMLNode* node, const std::filesystem::path& folder,
                              std::set<std::filesystem::path>& files) {
  for (; node != nullptr; node = node->psNext) {
    if (node->eType != CXT_Element) continue;
    add_files_of_subdatasets(node->psChild, folder, files);
    if (!EQUAL(node->pszValue, "SourceFilename") && !EQUAL(node->pszValue, "SourceDataset")) continue;
    const std::string name = CPLGetXMLValue(node, nullptr, "");
    if (name.starts_with('/') || !is_gdal_name(name)) continue;
    const bool is_relative = CPLTestBool(CPLGetXMLValue(node, "relativeToVRT", "0"));
    const CPLStringList parts(CSLTokenizeString2(name.c_str(), ":", CSLT_HONOURSTRINGS));
    for (int index = 1; index < parts.size(); ++index) {
      const std::filesystem::path file = is_relative ? folder / parts[index] : parts[index];
      if (std::error_code absent; std::filesystem::is_regular_file(file, absent)) files.insert(file);
    }
  }
}

// GDAL lists a VRT's sources, but not theirs. `seen` ends a circle of them.
void add_files_of(const GdalDataset& dataset, std::set<std::filesystem::path>& seen,
                  std::vector<std::filesystem::path>& files) {
  const bool is_vrt = driver_of(dataset.get()) == "VRT";
  const std::filesystem::path own = GDALGetDescription(dataset.get());
  for (const std::filesystem::path name : texts_of(CPLStringList(GDALGetFileList(dataset.get())))) {
    if (!seen.insert(is_gdal_name(name) ? name.lexically_normal() : identity_of(name)).second) continue;
    files.push_back(file_holding(name));
    if (!is_vrt || name == own || !may_have_sources(name)) continue;
    try {
      add_files_of(open_raster(is_bucket_url(files.back()) ? files.back() : name), seen, files);
    } catch (const Error&) {
      // It is a sidecar or raw pixels, or else reading will report it.
    }
  }
  if (std::error_code absent; !is_vrt || !std::filesystem::is_regular_file(own, absent)) return;
  std::set<std::filesystem::path> of_subdatasets;
  add_files_of_subdatasets(parse_xml_file(own).get(), own.parent_path(), of_subdatasets);
  for (const std::filesystem::path& file : of_subdatasets) {
    if (seen.insert(identity_of(file)).second) files.push_back(file);
  }
}

bool changes_values(const CPLXMLNode* source) {
  return std::ranges::any_of(std::array{"ScaleOffset", "ScaleRatio", "Exponent", "LUT", "Kernel"},
                             [&](const char* key) { return CPLGetXMLNode(source, key) != nullptr; });
}

VrtSource source_of(const CPLXMLNode* band, const fs::path& folder) {
  VrtSource source;
  if (CPLGetXMLNode(band, "PixelFunctionType") != nullptr) return source;
  for (const CPLXMLNode* part = band->psChild; part != nullptr; part = part->psNext) {
    const std::string file = CPLGetXMLValue(part, "SourceFilename", "");
    if (file.empty() || std::string_view(part->pszValue) == "Overview") continue;
    if (!source.file.empty()) return {source.file, source.band, false};
    const bool is_relative = std::string_view(CPLGetXMLValue(part, "SourceFilename.relativeToVRT", "0")) == "1";
    source = {is_relative ? folder / file : fs::path(file),
              static_cast<size_t>(CPLAtoGIntBig(CPLGetXMLValue(part, "SourceBand", "1"))) - 1, !changes_values(part)};
  }
  return source;
}

}  // namespace

bool is_made_by_viewers(const std::filesystem::path& file) {
  const std::string name = lower_case(file.filename().string());
  return name.ends_with(".aux.xml") || name.ends_with(".ovr");
}

std::vector<std::filesystem::path> files_behind(const GdalDataset& dataset) {
  std::vector<std::filesystem::path> files;
  std::set<std::filesystem::path> seen;
  add_files_of(dataset, seen, files);
  return files;
}

std::vector<VrtSource> vrt_sources(const fs::path& vrt) {
  const CPLXMLTreeCloser tree = parse_xml_file(vrt);
  const CPLXMLNode* root = tree ? CPLGetXMLNode(tree.get(), "=VRTDataset") : nullptr;
  std::vector<VrtSource> sources;
  for (const CPLXMLNode* band = root != nullptr ? root->psChild : nullptr; band != nullptr; band = band->psNext) {
    if (std::string_view(band->pszValue) == "VRTRasterBand") sources.push_back(source_of(band, vrt.parent_path()));
  }
  return sources;
}

}  // namespace delta::imagery
