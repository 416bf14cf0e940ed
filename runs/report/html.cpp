#include "runs/report/html.h"

#include "base/url_secrets.h"
#include "base/wording.h"

namespace delta::ml {
namespace {

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string digits;
  for (size_t first = 0; first < bytes.size(); first += 3) {
    const std::string_view group = bytes.substr(first, 3);
    uint32_t bits = 0;
    for (size_t at = 0; at < 3; ++at) bits = bits << 8 | (at < group.size() ? static_cast<uint8_t>(group[at]) : 0);
    for (size_t at = 0; at < 4; ++at) digits += at <= group.size() ? kDigits[bits >> (18 - 6 * at) & 63] : '=';
  }
  return digits;
}

}  // namespace

// All of a page's text passes through here, and pages are passed on.
std::string escape_html(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(without_url_secrets(std::string(text)))) {
    switch (letter) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '"': escaped += "&quot;"; break;
      case '\'': escaped += "&#39;"; break;
      default: escaped += letter;
    }
  }
  return escaped;
}

Html swatch(imagery::Color color) {
  return html("<i class='swatch' style='background:{}'></i>", imagery::format_color(color));
}

// <bdi> keeps a right-to-left name from reordering what stands beside it.
Html class_label(const imagery::MapClass& each) { return html("{}<bdi>{}</bdi>", swatch(each.color), each.name); }

Html inline_png(std::string_view png, std::string_view description) {
  return html("<img alt='{}' src='data:image/png;base64,{}'>", description, Html{base64(png)});
}

}  // namespace delta::ml
