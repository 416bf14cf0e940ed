#include "imagery/maps/style_file.h"

#include <fmt/core.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/files/atomic_file.h"
#include "base/files/places.h"
#include "base/fingerprint.h"
#include "imagery/vectors/layer_style.h"

namespace delta::imagery {
namespace {

Ramp spread_evenly(std::span<const Color> colors, double low, double high) {
  Ramp ramp;
  for (const Color color : colors) {
    const double share = static_cast<double>(ramp.size()) / static_cast<double>(colors.size() - 1);
    ramp.push_back({low + share * (high - low), color});
  }
  return ramp;
}

std::string paletted_xml(const ClassTable& classes) {
  std::string entries;
  for (const MapClass& each : classes) {
    entries += fmt::format("        <paletteEntry value=\"{}\" color=\"{}\" alpha=\"255\" label={}/>\n", each.value,
                           format_color(each.color), quoted_xml(each.name));
  }
  return fmt::format(
      "    <rasterrenderer type=\"paletted\" band=\"1\" opacity=\"1\" alphaBand=\"-1\">\n"
      "      <colorPalette>\n{}      </colorPalette>\n    </rasterrenderer>\n",
      entries);
}

std::string pseudocolor_xml(const Ramp& ramp) {
  constexpr const char* kFourDigits =
      "        <rampLegendSettings orientation=\"2\"><numericFormat id=\"basic\"><Option type=\"Map\">"
      "<Option type=\"int\" name=\"rounding_type\" value=\"1\"/><Option type=\"int\" name=\"decimals\" value=\"4\"/>"
      "</Option></numericFormat></rampLegendSettings>\n";
  std::string items;
  for (const RampStop& stop : ramp) {
    items += fmt::format("        <item value=\"{0:.9g}\" color=\"{1}\" alpha=\"255\" label=\"{0:.4g}\"/>\n",
                         stop.value, format_color(stop.color));
  }
  return fmt::format(
      "    <rasterrenderer type=\"singlebandpseudocolor\" band=\"1\" opacity=\"1\" alphaBand=\"-1\" "
      "classificationMin=\"{0:.9g}\" classificationMax=\"{1:.9g}\">\n"
      "      <rastershader><colorrampshader colorRampType=\"INTERPOLATED\" clip=\"0\" minimumValue=\"{0:.9g}\" "
      "maximumValue=\"{1:.9g}\">\n{2}{3}      </colorrampshader></rastershader>\n    </rasterrenderer>\n",
      ramp.front().value, ramp.back().value, items, kFourDigits);
}

std::string qml_of(const FileStyle& style) {
  std::string body;
  if (!style.raster_classes.empty()) body = paletted_xml(style.raster_classes);
  if (!style.ramp.empty()) body = pseudocolor_xml(style.ramp);
  if (!body.empty()) body = "  <pipe>\n" + body + "  </pipe>\n";
  body += vector_renderer_xml({"value", categories_by_value(style.polygon_classes)}, Shape::Kind::polygon);
  return qml_document(R"(styleCategories="Symbology")", body);
}

// The last line of a file. Unlike a seal, it outlasts copying, and needs nothing of a bucket or a file system.
std::string signature_for(std::string_view qml) {
  return fmt::format("<!-- delta replaces this style unless it has been edited. Checksum: {} -->\n",
                     Fingerprint().add(qml).text());
}

bool is_signed(std::string_view text) {
  const size_t length = signature_for("").size();
  return text.size() > length && text.ends_with(signature_for(text.substr(0, text.size() - length)));
}

}  // namespace

Ramp viridis_ramp(double low, double high) {
  constexpr Color kColors[] = {0x440154, 0x3b528b, 0x21918c, 0x5ec962, 0xfde725};
  return spread_evenly(kColors, low, high);
}

Ramp magma_ramp(double low, double high) {
  constexpr Color kColors[] = {0x000004, 0x51127c, 0xb73779, 0xfc8961, 0xfcfdbf};
  return spread_evenly(kColors, low, high);
}

std::filesystem::path style_file_of(const std::filesystem::path& data) {
  return std::filesystem::path(data).replace_extension(".qml");
}

bool update_style_file(const std::filesystem::path& path, const FileStyle& style) {
  constexpr int64_t kLargestStyle = 64 << 20;
  const std::optional<int64_t> size = size_of_file(path);
  const std::string before = size && *size <= kLargestStyle ? first_bytes_of(path, *size) : "";
  if (size && !is_signed(before)) return false;
  if (style.is_empty()) {
    if (size) remove_file(path);
    return true;
  }
  std::string text = qml_of(style);
  text += signature_for(text);
  if (text != before) write_file(path, text);
  return true;
}

}  // namespace delta::imagery
