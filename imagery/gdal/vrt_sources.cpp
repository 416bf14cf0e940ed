#include "imagery/gdal/vrt_sources.h"

#include <cpl_conv.h>
#include <cpl_minixml.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "imagery/gdal/gdal_dataset.h"

namespace delta::imagery {
namespace {

namespace fs = std::filesystem;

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

std::vector<VrtSource> vrt_sources(const fs::path& vrt) {
  const GdalFailures silenced;
  const CPLXMLTreeCloser tree(CPLParseXMLFile(vrt.c_str()));
  const CPLXMLNode* root = tree ? CPLGetXMLNode(tree.get(), "=VRTDataset") : nullptr;
  std::vector<VrtSource> sources;
  for (const CPLXMLNode* band = root != nullptr ? root->psChild : nullptr; band != nullptr; band = band->psNext) {
    if (std::string_view(band->pszValue) == "VRTRasterBand") sources.push_back(source_of(band, vrt.parent_path()));
  }
  return sources;
}

}  // namespace delta::imagery
