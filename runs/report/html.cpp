#include "runs/report/html.h"

#include "base/url_secrets.h"
#include "base/wording.h"
#include "imagery/gdal/gdal_dataset.h"

namespace delta::ml {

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
  return html("<img alt='{}' src='data:image/png;base64,{}'>", description, Html{imagery::base64(png)});
}

}  // namespace delta::ml
