// GDAL's C interface, with owners for its handles and the calls that many sources make. For imagery/ only.
#pragma once

#include <cpl_conv.h>
#include <cpl_minixml.h>
#include <cpl_string.h>
#include <gdal.h>
#include <ogr_api.h>
#include <ogr_srs_api.h>

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "imagery/gdal/gdal_dataset.h"

namespace delta::imagery {

template <auto kRelease>
struct Release {
  void operator()(auto* handle) const { kRelease(handle); }
};
template <auto kRelease, class Object = void>
using Owned = std::unique_ptr<Object, Release<kRelease>>;

using Crs = Owned<OSRRelease>;
using CrsTransformation = Owned<OCTDestroyCoordinateTransformation>;
using Feature = Owned<OGR_F_Destroy>;
using Geometry = Owned<OGR_G_DestroyGeometry>;
using VsiFile = Owned<VSIFCloseL, VSILFILE>;

// GDAL gives null for text that is absent.
inline std::string text_of(const char* text) { return text != nullptr ? text : ""; }
// For text that the caller has to free.
inline std::string take_text(char* text) { return text_of(Owned<VSIFree, char>(text).get()); }
inline std::vector<std::string> texts_of(CSLConstList list) { return {list, list + CSLCount(list)}; }
inline std::string escape_xml(const std::string& text) {
  return take_text(CPLEscapeString(text.c_str(), -1, CPLES_XML));
}

inline std::string_view driver_of(GDALDatasetH dataset) {
  return GDALGetDriverShortName(GDALGetDatasetDriver(dataset));
}
inline std::string metadata_of(GDALMajorObjectH object, const std::string& key, const char* domain = nullptr) {
  return text_of(GDALGetMetadataItem(object, key.c_str(), domain));
}

// With east before north, whatever its authority says. Null for no text, and for text that is not WKT.
inline Crs crs_from(const std::string& wkt) {
  Crs crs(wkt.empty() ? nullptr : OSRNewSpatialReference(wkt.c_str()));
  if (crs) OSRSetAxisMappingStrategy(crs.get(), OAMS_TRADITIONAL_GIS_ORDER);
  return crs;
}

inline bool add_field(OGRLayerH layer, const char* name, OGRFieldType type) {
  return OGR_L_CreateField(layer, Owned<OGR_Fld_Destroy>(OGR_Fld_Create(name, type)).get(), 1) == OGRERR_NONE;
}

// Null if it cannot be read.
inline CPLXMLTreeCloser parse_xml_file(const std::filesystem::path& path) {
  const GdalFailures silenced;
  return CPLXMLTreeCloser(CPLParseXMLFile(path.c_str()));
}

// While this lives, files that this thread creates get no .aux.xml, which would be left under their temporary name.
// Nor does GDAL list a folder to find the sidecars of a file that it opens or creates.
struct NoSidecars {
  CPLConfigOptionSetter no_aux_xml{"GDAL_PAM_ENABLED", "NO", false};
  CPLConfigOptionSetter no_listing{"GDAL_DISABLE_READDIR_ON_OPEN", "EMPTY_DIR", false};
};

// While the result lives, GDAL asks for the file's sidecars by name. That finds them only in the usual spellings, so a
// file with a sidecar in another case (SCENE.TIF and scene.tfw) still has its folder listed.
[[nodiscard]] CPLConfigOptionSetter find_sidecars_by_name(const std::filesystem::path& file);
// The same for the sources of a VRT, which GDAL opens as it reads them.
[[nodiscard]] CPLConfigOptionSetter find_sources_sidecars_by_name(GDALDatasetH dataset);

}  // namespace delta::imagery
