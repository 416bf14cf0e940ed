#include "ml/metrics/confusion_picture.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/wording.h"

namespace delta::ml {
namespace {

// In points.
constexpr double kCell = 64;
constexpr double kMargin = 24;
constexpr double kFontSize = 10;
// Courier needs no embedding, and its one width lets text be set right or centred without a table of widths.
constexpr double kLetterWidth = 0.6;

// The standard fonts have Latin-1. Any other character becomes a question mark.
std::string to_latin1(const std::string& utf8) {
  std::string text;
  for (size_t index = 0; index < utf8.size(); ++index) {
    const auto byte = static_cast<unsigned char>(utf8[index]);
    if ((byte == 0xC2 || byte == 0xC3) && index + 1 < utf8.size()) {
      text += static_cast<char>(byte << 6 | (utf8[++index] & 0x3F));
    } else if (byte < 0x80 || byte >= 0xC0) {
      text += byte >= ' ' && byte < 0x7F ? utf8[index] : '?';
    }
  }
  return text;
}

std::string label_of(const imagery::MapClass& entry) {
  constexpr size_t kLongest = 40;
  const std::string name = to_latin1(entry.name);
  const bool is_whole = name.size() <= kLongest && name.find('?') == std::string::npos;
  return is_whole ? name : fmt::format("{} ({})", name.substr(0, kLongest), entry.value);
}

double width_of(const std::string& text, double size = kFontSize) {
  return static_cast<double>(text.size()) * kLetterWidth * size;
}

// `anchor` is how much of the text lies before the point: 0, a half or all. Upright text runs upwards.
struct Lettering {
  double anchor = 0.5;
  bool upright = false;
  double size = kFontSize;
  double grey = 0;
};

std::string draw_text(const std::string& text, double x, double y, Lettering style = {}) {
  std::string hexadecimal;
  for (const char letter : text) hexadecimal += fmt::format("{:02x}", static_cast<unsigned char>(letter));
  const double back = style.anchor * width_of(text, style.size);
  const double half_height = 0.3 * style.size;
  const std::string place = style.upright ? fmt::format("0 1 -1 0 {:.2f} {:.2f}", x + half_height, y - back)
                                          : fmt::format("1 0 0 1 {:.2f} {:.2f}", x - back, y - half_height);
  return fmt::format("{} g BT /F1 {:.2f} Tf {} Tm <{}> Tj ET\n", style.grey, style.size, place, hexadecimal);
}

std::string draw_cell(int64_t pixels, int64_t in_row, double x, double y) {
  const double share = in_row > 0 ? static_cast<double>(pixels) / static_cast<double>(in_row) : 0;
  const double grey = share > 0.55 ? 1 : 0;
  const std::string count = format_count(pixels);
  const double count_size = std::min(8.0, (kCell - 4) / width_of(count, 1));
  return fmt::format("{:.3f} {:.3f} {:.3f} rg 0.7 G {:.2f} {:.2f} {} {} re B\n", 1 - 0.97 * share, 1 - 0.8 * share,
                     1 - 0.55 * share, x, y, kCell, kCell) +
         draw_text(in_row > 0 ? fmt::format("{:.1f}%", 100 * share) : "-", x + kCell / 2, y + kCell / 2 + 6,
                   {.size = 12, .grey = grey}) +
         draw_text(count, x + kCell / 2, y + kCell / 2 - 9, {.size = count_size, .grey = grey});
}

std::string one_page_pdf(double width, double height, const std::string& drawing) {
  const std::vector<std::string> objects = {
      "<< /Type /Catalog /Pages 2 0 R >>", "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
      fmt::format("<< /Type /Page /Parent 2 0 R /MediaBox [0 0 {} {}] /Contents 5 0 R "
                  "/Resources << /Font << /F1 4 0 R >> >> >>",
                  std::ceil(width), std::ceil(height)),
      "<< /Type /Font /Subtype /Type1 /BaseFont /Courier /Encoding /WinAnsiEncoding >>",
      fmt::format("<< /Length {} >>\nstream\n{}\nendstream", drawing.size(), drawing)};
  std::string file = "%PDF-1.4\n";
  std::string table = fmt::format("xref\n0 {}\n0000000000 65535 f \n", objects.size() + 1);
  for (size_t index = 0; index < objects.size(); ++index) {
    table += fmt::format("{:010} 00000 n \n", file.size());
    file += fmt::format("{} 0 obj\n{}\nendobj\n", index + 1, objects[index]);
  }
  return fmt::format("{}{}trailer\n<< /Size {} /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n", file, table, objects.size() + 1,
                     file.size());
}

}  // namespace

std::string confusion_pdf(const ConfusionMatrix& confusion, const imagery::ClassTable& classes,
                          const std::string& title) {
  constexpr double kGap = 6;
  double longest = 0;
  for (const imagery::MapClass& entry : classes) longest = std::max(longest, width_of(label_of(entry)));
  const double corner = 2 * kMargin + longest + kGap;  // of the cells, from the left and from the bottom
  const double side = kCell * confusion.classes();
  const std::string heading = to_latin1(title);
  const double width = std::max(corner + side + kMargin, width_of(heading) + 2 * kMargin);

  std::string drawing = draw_text(heading, width / 2, corner + side + kMargin) +
                        draw_text("True class", kMargin, corner + side / 2, {.upright = true}) +
                        draw_text("Predicted class", corner + side / 2, kMargin);
  const Scores scores = compute_scores(confusion);
  for (int truth = 0; truth < confusion.classes(); ++truth) {
    const double y = corner + side - (truth + 1) * kCell;
    drawing += draw_text(label_of(classes[truth]), corner - kGap, y + kCell / 2, {.anchor = 1});
    drawing += draw_text(label_of(classes[truth]), corner + (truth + 0.5) * kCell, corner - kGap,
                         {.anchor = 1, .upright = true});
    for (int predicted = 0; predicted < confusion.classes(); ++predicted) {
      drawing += draw_cell(confusion.at(truth, predicted), scores.classes[truth].pixels, corner + predicted * kCell, y);
    }
  }
  return one_page_pdf(width, corner + side + 2 * kMargin, drawing);
}

}  // namespace delta::ml
