// Draws a batch as a sheet of its samples, under a legend.
#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "base/rounding.h"
#include "imagery/pictures/typesetter.h"
#include "workflows/inspection/batch_preview.h"

namespace delta::ml {
namespace {

using imagery::Color;
using imagery::kLineHeight;
using imagery::Picture;
using imagery::typesetter;
using imagery::unlabelled_color;

constexpr Color kPaper = 0xffffff;
constexpr int64_t kGap = 4;
constexpr int64_t kMargin = 14;
constexpr int64_t kLargestPanel = 256;
constexpr int64_t kSheetWidth = 1640;
constexpr int64_t kWidestText = 480;
constexpr int64_t kSwatchWidth = 20;

struct LegendEntry {
  std::string text;
  std::optional<Color> color;  // unset for the pattern of unlabelled pixels
};

class Sheet {
 public:
  Sheet(const BatchPreview& preview, const ShownBands& bands)
      : batch_(preview.batch),
        dataset_(preview.subject.data),
        tile_(preview.images().extent()),
        labels_(preview.subject.plan.shape.output),
        bands_(bands) {}

  Picture draw() const {
    const Extent cell{kLineHeight + panel_.rows + kMargin, panels_ * (panel_.columns + kGap) + kMargin};
    const int64_t samples = std::min(std::ssize(batch_.samples), kMostSamplesOnSheet);
    const int64_t across = (kSheetWidth - kMargin) / cell.columns;
    Picture picture({kMargin + draw_legend(nullptr) + ceil_div(samples, across) * cell.rows, kSheetWidth}, kPaper);
    const int64_t top = kMargin + draw_legend(&picture);
    for (int64_t sample = 0; sample < samples; ++sample) {
      draw_sample(picture, sample, top + sample / across * cell.rows, kMargin + sample % across * cell.columns);
    }
    return picture;
  }

 private:
  std::vector<LegendEntry> legend() const {
    const auto number = [&](size_t channel) { return dataset_.inputs.bands[bands_[channel]].number; };
    std::vector<LegendEntry> entries = {{fmt::format("RGB: bands {}, {}, {}", number(0), number(1), number(2))}};
    if (panels_ == 2) entries.push_back({"invalid in the target"});
    if (panels_ < 3) return entries;
    for (const imagery::MapClass& each : dataset_.classes) entries.push_back({each.name, each.color});
    if (units_ != nullptr) {
      const ColorRamp ramp(*units_);
      for (const double value : {ramp.low, (ramp.low + ramp.high) / 2, ramp.high})
        entries.push_back({fmt::format("{:.4g}", value), ramp.color_of(value)});
    }
    entries.push_back({"unlabelled"});
    return entries;
  }

  // Gives its height. Without a picture it only measures.
  int64_t draw_legend(Picture* picture) const {
    int64_t row = kMargin;
    int64_t column = kMargin;
    int64_t indent = 0;  // only the first entry has no swatch
    for (const auto& [text, color] : legend()) {
      const int64_t width = indent + std::min(typesetter().width_of(text), kWidestText) + kMargin;
      if (column + width > kSheetWidth) row += kLineHeight, column = kMargin;
      for (int64_t y = 0; picture != nullptr && y < kLineHeight - kGap; ++y) {
        for (int64_t x = 0; x < indent - kGap; ++x)
          picture->at(row + y - 2, column + x) = color.value_or(unlabelled_color(y, x));
      }
      if (picture != nullptr)
        typesetter().draw(text, {row - kGap, column + indent, kLineHeight, width - indent}, *picture);
      column += width;
      indent = kSwatchWidth + kGap;
    }
    return row + kLineHeight;
  }

  Color image_color(int64_t sample, int64_t row, int64_t column) const {
    return composite_.color_of(&batch_.images[((sample * tile_.rows + row) * tile_.columns + column) * band_count_]);
  }

  // The labels, or an autoencoder's targets, are centred on the tile, and may be smaller.
  std::optional<Color> label_color(int64_t sample, int64_t row, int64_t column) const {
    row -= (tile_.rows - labels_.rows) / 2;
    column -= (tile_.columns - labels_.columns) / 2;
    if (row < 0 || column < 0 || row >= labels_.rows || column >= labels_.columns) return std::nullopt;
    const int64_t pixel = (sample * labels_.rows + row) * labels_.columns + column;
    if (batch_.labels[pixel] == imagery::kNoClass) return std::nullopt;
    if (units_ != nullptr) return ColorRamp(*units_).color_of(units_->in_units(batch_.targets[pixel]));
    return batch_.targets.empty() ? dataset_.classes[batch_.labels[pixel]].color
                                  : composite_.color_of(&batch_.targets[pixel * band_count_]);
  }

  void draw_sample(Picture& picture, int64_t sample, int64_t top, int64_t left) const {
    const std::string name = dataset_.scenes[batch_.samples[sample].scene].image->path().filename().string();
    typesetter().draw(fmt::format("{}: {}", sample, name), {top, left, kLineHeight, panels_ * panel_.columns}, picture);
    for (int64_t y = 0; y < panel_.rows; ++y) {
      for (int64_t x = 0; x < panel_.columns; ++x) {
        const int64_t row = y * shrink_ / enlarge_;
        const int64_t column = x * shrink_ / enlarge_;
        const auto at = [&](int64_t panel) -> Color& {
          return picture.at(top + kLineHeight + y, left + panel * (panel_.columns + kGap) + x);
        };
        const Color image = at(0) = image_color(sample, row, column);
        if (panels_ == 1) continue;
        const std::optional<Color> label = label_color(sample, row, column);
        at(1) = label.value_or(unlabelled_color(y, x));
        if (panels_ == 3) at(2) = imagery::blend(image, label.value_or(image));
      }
    }
  }

  const Batch& batch_;
  const Dataset& dataset_;
  Extent tile_;
  Extent labels_;
  ShownBands bands_;
  int64_t band_count_ = std::ssize(dataset_.inputs.bands);
  ColorComposite composite_{batch_.images, band_count_, bands_};
  const Units* units_ = dataset_.task->units();
  // The image, its targets, and labels over the image.
  int64_t panels_ = batch_.labels.empty() ? 1 : dataset_.task->uses_labels ? 3 : 2;
  // Whole factors keep pixels square and sharp.
  int64_t enlarge_ = std::max<int64_t>(kLargestPanel / std::max(tile_.rows, tile_.columns), 1);
  int64_t shrink_ = std::max<int64_t>(std::max(tile_.rows, tile_.columns) / kLargestPanel, 1);
  Extent panel_ = ceil_div(tile_ * enlarge_, {shrink_, shrink_});
};

}  // namespace

Picture draw_contact_sheet(const BatchPreview& preview, const ShownBands& bands) {
  return Sheet(preview, bands).draw();
}

}  // namespace delta::ml
