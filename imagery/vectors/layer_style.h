// The fields of a layer of features, and the style with which QGIS opens it.
#pragma once

#include <string>
#include <vector>

#include "imagery/grids/shapes.h"
#include "imagery/rasters/classes.h"

namespace delta::imagery {

enum class FieldType { integer, integer64, real, text };

// An entry of a drop-down.
struct Choice {
  std::string value;  // what the field gets
  std::string label;
};

struct Field {
  std::string name;
  FieldType type = FieldType::text;
  std::vector<Choice> choices;  // if there are any, QGIS offers these and "no value"
};

struct Category {
  std::string value;  // of the style's field, as text; empty for all values that no other category has
  std::string label;
  Color color = 0;
};

struct LayerStyle {
  std::string field;  // empty to draw all features as the first category
  std::vector<Category> categories;
  bool is_filled = true;  // or else outlined, so that the imagery shows through
  double opacity = 1;
};

// For a field that holds the classes' values, or their names.
std::vector<Category> categories_by_value(const ClassTable& classes);
std::vector<Category> categories_by_name(const ClassTable& classes);

// A QML document. A style without categories leaves the symbols to QGIS.
std::string vector_qml(const LayerStyle& style, const std::vector<Field>& fields, Shape::Kind kind);

// For the writers of other styles.
std::string vector_renderer_xml(const LayerStyle& style, Shape::Kind kind);
std::string qml_document(const std::string& attributes, const std::string& body);
// Any text as an XML attribute's value, in quotes.
std::string quoted_xml(const std::string& text);

}  // namespace delta::imagery
