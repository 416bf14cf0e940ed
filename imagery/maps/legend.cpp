#include "imagery/maps/legend.h"

#include <fmt/core.h>

#include <vector>

#include "imagery/gdal/gdal_api.h"
#include "imagery/maps/map_writer.h"

namespace delta::imagery {
namespace {

struct TableField {
  const char* name;
  GDALRATFieldType type;
  GDALRATFieldUsage usage;
};

// A count is real, since GDAL's integers end at two thousand million.
constexpr TableField kTableFields[] = {{"Value", GFT_Integer, GFU_MinMax}, {"Class", GFT_String, GFU_Name},
                                       {"Red", GFT_Integer, GFU_Red},      {"Green", GFT_Integer, GFU_Green},
                                       {"Blue", GFT_Integer, GFU_Blue},    {"Count", GFT_Real, GFU_PixelCount},
                                       {"Area_m2", GFT_Real, GFU_Generic}};
constexpr int kCountField = 5;
constexpr int kAreaField = 6;

std::string attribute_table_xml(const ClassTable& classes, const ClassAreas& areas) {
  std::string xml = "    <GDALRasterAttributeTable tableType=\"thematic\">\n";
  const int fields = kCountField + (areas.pixels.empty() ? 0 : 1) + (areas.square_metres.empty() ? 0 : 1);
  for (int index = 0; index < fields; ++index) {
    const TableField& field = kTableFields[index];
    xml += fmt::format("      <FieldDefn index=\"{}\"><Name>{}</Name><Type>{}</Type><Usage>{}</Usage></FieldDefn>\n",
                       index, field.name, int{field.type}, int{field.usage});
  }
  for (size_t row = 0; row < classes.size(); ++row) {
    const MapClass& entry = classes[row];
    xml +=
        fmt::format("      <Row index=\"{}\"><F>{}</F><F>{}</F><F>{}</F><F>{}</F><F>{}</F>", row, entry.value,
                    escape_xml(entry.name), channel(entry.color, 16), channel(entry.color, 8), channel(entry.color, 0));
    if (fields > kCountField) xml += fmt::format("<F>{}</F>", areas.pixels[row]);
    if (fields > kAreaField) xml += fmt::format("<F>{}</F>", areas.square_metres[row]);
    xml += "</Row>\n";
  }
  return xml + "    </GDALRasterAttributeTable>\n";
}

}  // namespace

std::string legend_xml(const ClassTable& classes, const ClassAreas& areas) {
  std::string xml = "  <PAMRasterBand band=\"1\">\n";
  if (classes.front().value >= 0 && classes.back().value <= UINT16_MAX) {
    std::vector<std::string> names(classes.back().value + 1);
    for (const MapClass& entry : classes) names[entry.value] = escape_xml(entry.name);
    xml += "    <CategoryNames>\n";
    for (const std::string& name : names) xml += fmt::format("      <Category>{}</Category>\n", name);
    xml += "    </CategoryNames>\n";
  }
  return xml + attribute_table_xml(classes, areas) + "  </PAMRasterBand>\n";
}

std::optional<ClassAreas> read_class_areas(const std::filesystem::path& map) {
  const GdalDataset dataset = open_raster(map);
  GDALRasterAttributeTableH table = GDALGetDefaultRAT(GDALGetRasterBand(dataset.get(), 1));
  const auto has = [&](int field) {
    return table != nullptr && field < GDALRATGetColumnCount(table) &&
           std::string_view(GDALRATGetNameOfCol(table, field)) == kTableFields[field].name;
  };
  if (!has(kCountField)) return std::nullopt;
  ClassAreas areas;
  for (int row = 0; row < GDALRATGetRowCount(table); ++row) {
    areas.pixels.push_back(static_cast<int64_t>(GDALRATGetValueAsDouble(table, row, kCountField)));
    if (has(kAreaField)) areas.square_metres.push_back(GDALRATGetValueAsDouble(table, row, kAreaField));
  }
  return areas;
}

}  // namespace delta::imagery
