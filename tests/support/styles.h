// Reads QGIS's styles through GDAL's XML parser, and the tables of a GeoPackage through its SQL.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/error.h"
#include "imagery/gdal/gdal_api.h"

namespace delta::testing {

using Texts = std::vector<std::string>;

// The first column of each row.
inline Texts query(const std::filesystem::path& path, const std::string& sql) {
  imagery::start_gdal();
  const imagery::GdalDataset dataset(GDALOpenEx(path.c_str(), GDAL_OF_VECTOR, nullptr, nullptr, nullptr));
  DELTA_ASSERT(dataset != nullptr);
  OGRLayerH rows = GDALDatasetExecuteSQL(dataset.get(), sql.c_str(), nullptr, nullptr);
  DELTA_ASSERT(rows != nullptr);
  Texts cells;
  while (const imagery::Feature row{OGR_L_GetNextFeature(rows)})
    cells.emplace_back(OGR_F_GetFieldAsString(row.get(), 0));
  GDALDatasetReleaseResultSet(dataset.get(), rows);
  return cells;
}

inline std::string default_style(const std::filesystem::path& path, const std::string& layer) {
  return query(path, "SELECT styleQML FROM layer_styles WHERE useAsDefault AND f_table_name = '" + layer + "'").at(0);
}

inline void gather_attributes(const CPLXMLNode* node, const std::string& element, const char* attribute, Texts& found) {
  for (; node != nullptr; node = node->psNext) {
    if (node->eType != CXT_Element) continue;
    const char* value = CPLGetXMLValue(node, attribute, nullptr);
    if (node->pszValue == element && value != nullptr) found.emplace_back(value);
    gather_attributes(node->psChild, element, attribute, found);
  }
}

// Of all elements of that name, in order.
inline Texts attributes_in(const std::string& xml, const std::string& element, const char* attribute) {
  const CPLXMLTreeCloser tree(CPLParseXMLString(xml.c_str()));
  DELTA_ASSERT(tree != nullptr);
  Texts found;
  gather_attributes(tree.get(), element, attribute, found);
  return found;
}

}  // namespace delta::testing
