#include "imagery/vectors/layer_style.h"

#include <fmt/core.h>

#include <string_view>

#include "base/collect.h"
#include "base/wording.h"

namespace delta::imagery {
namespace {

// What QGIS stores for the entry of a drop-down that clears the field.
constexpr const char* kQgisNull = "{2839923C-8B7D-419E-B84B-CA2FE9B80EC7}";

std::string option_xml(const std::string& name, const std::string& value) {
  return fmt::format(R"(<Option type="QString" name={} value={}/>)", quoted_xml(name), quoted_xml(value));
}

std::string rgba_of(Color color, int alpha = 255) {
  return fmt::format("{},{},{},{}", color >> 16 & 0xff, color >> 8 & 0xff, color & 0xff, alpha);
}

// One layer of a symbol. Sizes are in millimetres, and a `width` of 0 is the thinnest line that can be drawn.
std::string stroke_xml(Shape::Kind kind, Color color, double width, bool is_filled) {
  const std::string ink = rgba_of(color);
  const std::string thickness = fmt::format("{}", width);
  const char* type = "SimpleLine";
  std::string options = option_xml("line_color", ink) + option_xml("line_width", thickness);
  if (kind != Shape::Kind::line) {
    type = kind == Shape::Kind::point ? "SimpleMarker" : "SimpleFill";
    options = option_xml("color", rgba_of(color, is_filled ? 255 : 0)) + option_xml("outline_color", ink) +
              option_xml("outline_width", thickness) + option_xml("joinstyle", "miter");
  }
  if (kind == Shape::Kind::point) options += option_xml("name", "circle") + option_xml("size", is_filled ? "2.4" : "4");
  return fmt::format(R"(<layer class="{}" enabled="1"><Option type="Map">{}</Option></layer>)", type, options);
}

std::string symbol_xml(size_t number, Shape::Kind kind, Color color, const LayerStyle& style) {
  const bool is_filled = style.is_filled;
  // Filled polygons have no dark edge, which would blacken a map of many small ones. All else lies on imagery of any
  // colour, and needs one to be seen.
  const bool is_area = kind == Shape::Kind::polygon && is_filled;
  const std::string layers = is_area ? stroke_xml(kind, color, 0, true)
                                     : stroke_xml(kind, 0x202020, 1, false) + stroke_xml(kind, color, 0.6, is_filled);
  const char* type = kind == Shape::Kind::point ? "marker" : kind == Shape::Kind::line ? "line" : "fill";
  return fmt::format("      <symbol name=\"{}\" type=\"{}\" alpha=\"{}\">{}</symbol>\n", number, type, style.opacity,
                     layers);
}

std::string drop_down_xml(const Field& field) {
  std::vector<Choice> choices = field.choices;
  choices.push_back({kQgisNull, "(no value)"});
  std::string entries;
  for (const Choice& choice : choices)
    entries += fmt::format("        <Option type=\"Map\">{}</Option>\n", option_xml(choice.label, choice.value));
  return fmt::format(
      "    <field name={}>\n      <editWidget type=\"ValueMap\"><config><Option type=\"Map\">"
      "<Option type=\"List\" name=\"map\">\n{}      </Option></Option></config></editWidget>\n    </field>\n",
      quoted_xml(field.name), entries);
}

}  // namespace

std::vector<Category> categories_by_value(const ClassTable& classes) {
  return collect(classes, [](const MapClass& each) {
    return Category{std::to_string(each.value), each.name, each.color};
  });
}

std::vector<Category> categories_by_name(const ClassTable& classes) {
  return collect(classes, [](const MapClass& each) { return Category{each.name, each.name, each.color}; });
}

std::string vector_renderer_xml(const LayerStyle& style, Shape::Kind kind) {
  if (style.categories.empty()) return "";
  if (style.field.empty()) {
    return fmt::format("  <renderer-v2 type=\"singleSymbol\">\n    <symbols>\n{}    </symbols>\n  </renderer-v2>\n",
                       symbol_xml(0, kind, style.categories[0].color, style));
  }
  std::string categories;
  std::string symbols;
  for (size_t index = 0; index < style.categories.size(); ++index) {
    const Category& category = style.categories[index];
    categories += fmt::format("      <category symbol=\"{}\" value={} label={} render=\"true\"/>\n", index,
                              quoted_xml(category.value), quoted_xml(category.label));
    symbols += symbol_xml(index, kind, category.color, style);
  }
  return fmt::format(
      "  <renderer-v2 type=\"categorizedSymbol\" attr={}>\n    <categories>\n{}    </categories>\n"
      "    <symbols>\n{}    </symbols>\n  </renderer-v2>\n",
      quoted_xml(style.field), categories, symbols);
}

std::string vector_qml(const LayerStyle& style, const std::vector<Field>& fields, Shape::Kind kind) {
  std::string forms;
  for (const Field& field : fields) {
    if (!field.choices.empty()) forms += drop_down_xml(field);
  }
  if (!forms.empty()) forms = "  <fieldConfiguration>\n" + forms + "  </fieldConfiguration>\n";
  return qml_document(fmt::format(R"(styleCategories="{}Forms")", style.categories.empty() ? "" : "Symbology|"),
                      vector_renderer_xml(style, kind) + forms);
}

std::string qml_document(const std::string& attributes, const std::string& body) {
  return fmt::format("<!DOCTYPE qgis>\n<qgis version=\"3.22.0\" {}>\n{}</qgis>\n", attributes, body);
}

std::string quoted_xml(const std::string& text) {
  std::string quoted = "\"";
  for (const std::string_view character : characters_of(text)) {
    const auto first = static_cast<unsigned char>(character[0]);
    if (std::string_view("&<>\"\t\n\r").find(character[0]) != std::string_view::npos) {
      quoted += fmt::format("&#{};", first);
    } else if (first < ' ' || !is_utf8(character) || character == "\uFFFE" || character == "\uFFFF") {
      quoted += "\uFFFD";  // XML has no way to hold these
    } else {
      quoted += character;
    }
  }
  return quoted + '"';
}

}  // namespace delta::imagery
