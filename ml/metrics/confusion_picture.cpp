#include "ml/metrics/confusion_picture.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/wording.h"
#include "imagery/pictures/typesetter.h"

namespace delta::ml {
namespace {

using imagery::Color;
using imagery::Point;
using imagery::typesetter;

// In points.
constexpr double kCell = 64;
constexpr double kMargin = 24;
constexpr double kGap = 6;
constexpr double kFontSize = 10;

double width_of(const std::string& text, double size = kFontSize) {
  return static_cast<double>(typesetter().width_of(text, size));
}

// From white to dark blue.
void add_cell(int64_t pixels, int64_t in_row, Point corner, imagery::Page& page) {
  const double share = in_row > 0 ? static_cast<double>(pixels) / static_cast<double>(in_row) : 0;
  const auto channel = [&](double darkening) { return static_cast<Color>(std::lround(255 * (1 - darkening * share))); };
  page.cells.push_back(
      {{corner, {corner.x + kCell, corner.y + kCell}}, channel(0.97) << 16 | channel(0.8) << 8 | channel(0.55)});
  const auto add = [&](const std::string& text, double down, double size) {
    page.captions.push_back(
        {text, {corner.x + kCell / 2, corner.y + kCell / 2 + down}, size, 0.5, false, share > 0.55 ? 0xffffffU : 0});
  };
  add(in_row > 0 ? fmt::format("{:.1f}%", 100 * share) : "-", -6, 12);
  const std::string count = format_count(pixels);
  add(count, 9, 8 * std::min(1.0, (kCell - 4) / std::max(1.0, width_of(count, 8))));
}

}  // namespace

std::string confusion_pdf(const ConfusionMatrix& confusion, const imagery::ClassTable& classes,
                          const std::string& title) {
  double longest = 0;
  for (const imagery::MapClass& entry : classes) longest = std::max(longest, width_of(entry.name));
  const double side = kCell * confusion.classes();
  const Point corner{2 * kMargin + longest + kGap, 2 * kMargin};  // the cells' top left
  imagery::Page page{{std::max(corner.x + side + kMargin, width_of(title) + 2 * kMargin), corner.y + side + corner.x}};
  page.captions = {{title, {page.size.x / 2, kMargin}, kFontSize, 0.5},
                   {"True class", {kMargin, corner.y + side / 2}, kFontSize, 0.5, true},
                   {"Predicted class", {corner.x + side / 2, page.size.y - kMargin}, kFontSize, 0.5}};
  const Scores scores = compute_scores(confusion);
  for (int truth = 0; truth < confusion.classes(); ++truth) {
    const double middle = (truth + 0.5) * kCell;
    page.captions.push_back({classes[truth].name, {corner.x - kGap, corner.y + middle}, kFontSize, 1});
    page.captions.push_back({classes[truth].name, {corner.x + middle, corner.y + side + kGap}, kFontSize, 1, true});
    for (int predicted = 0; predicted < confusion.classes(); ++predicted) {
      add_cell(confusion.at(truth, predicted), scores.classes[truth].pixels,
               {corner.x + predicted * kCell, corner.y + truth * kCell}, page);
    }
  }
  std::string pdf = typesetter().to_pdf(page);
  if (pdf.empty()) throw Error("cannot draw the confusion matrix as a PDF");
  return pdf;
}

}  // namespace delta::ml
