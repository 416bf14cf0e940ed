// Draws a batch as a sheet of its samples, under a legend.
#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "base/rounding.h"
#include "imagery/pictures/typesetter.h"
#include "imagery/scenes/scene.h"
#include "workflows/inspection/batch_preview.h"

namespace delta::ml {
namespace {

using imagery::blend;
using imagery::Color;
using imagery::kLineHeight;
using imagery::Picture;
using imagery::Size;
using imagery::typesetter;
using imagery::unlabelled_color;

constexpr Color kPaper = 0xffffff;
constexpr int64_t kGap = 4;
constexpr int64_t kMargin = 14;
constexpr int64_t kLargestPanel = 256;
constexpr int64_t kSheetWidth = 1640;

class Sheet {
 public:
  Sheet(const Batch& batch, const Dataset& dataset, const SamplingSettings& sampling, const ShownBands& bands)
      : batch_(batch),
        dataset_(dataset),
        tile_(sampling.tile_size),
        labels_(sampling.label_size()),
        bands_(bands),
        composite_(batch.images, band_count(), bands),
        panels_(batch.labels.empty()                             ? 1
                : batch.targets.empty() || dataset.task->units() ? 3
                                                                 : 2) {
    // Whole factors keep pixels square and sharp.
    const int64_t side = std::max(tile_.rows, tile_.columns);
    enlarge_ = std::max<int64_t>(kLargestPanel / side, 1);
    shrink_ = std::max<int64_t>(side / kLargestPanel, 1);
    panel_ = {ceil_div(tile_.rows * enlarge_, shrink_), ceil_div(tile_.columns * enlarge_, shrink_)};
  }

  Picture draw() const {
    const Size cell{kLineHeight + panel_.rows + kMargin, panels_ * (panel_.columns + kGap) + kMargin};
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
  int64_t band_count() const { return std::ssize(dataset_.inputs.bands); }

  // Gives its height. Without a picture it only measures.
  int64_t draw_legend(Picture* picture) const {
    constexpr int64_t kWidestText = 480;
    constexpr int64_t kSwatchWidth = 20;
    int64_t row = kMargin;
    int64_t column = kMargin;
    const auto add = [&](const std::string& text, auto color_at, bool has_swatch) {
      const int64_t indent = has_swatch ? kSwatchWidth + kGap : 0;
      const int64_t width = indent + std::min(typesetter().width_of(text), kWidestText) + kMargin;
      if (column + width > kSheetWidth) row += kLineHeight, column = kMargin;
      for (int64_t y = -2; picture != nullptr && y < kLineHeight - 6; ++y) {
        for (int64_t x = 0; x < indent - kGap; ++x) picture->at(row + y, column + x) = color_at(y + 2, x);
      }
      if (picture != nullptr)
        typesetter().draw(text, {row - kGap, column + indent, kLineHeight, width - indent}, *picture);
      column += width;
    };
    const auto number = [&](size_t channel) { return dataset_.inputs.bands[bands_[channel]].number; };
    add(fmt::format("RGB: bands {}, {}, {}", number(0), number(1), number(2)), unlabelled_color, false);
    if (panels_ == 2) add("invalid in the target", unlabelled_color, true);
    if (panels_ == 3) {
      for (const imagery::MapClass& entry : dataset_.classes) {
        add(
            entry.name, [&](int64_t, int64_t) { return entry.color; }, true);
      }
      if (dataset_.task->units()) {
        const ColorRamp ramp(*dataset_.task->units());
        for (const double value : {ramp.low, (ramp.low + ramp.high) / 2, ramp.high}) {
          add(
              fmt::format("{:.4g}", value), [&](int64_t, int64_t) { return ramp.color_of(value); }, true);
        }
      }
      add("unlabelled", unlabelled_color, true);
    }
    return row + kLineHeight;
  }

  Color image_color(int64_t sample, int64_t row, int64_t column) const {
    return composite_.color_of(&batch_.images[((sample * tile_.rows + row) * tile_.columns + column) * band_count()]);
  }

  // The labels, or an autoencoder's targets, are centred on the tile, and may be smaller.
  std::optional<Color> label_color(int64_t sample, int64_t row, int64_t column) const {
    row -= (tile_.rows - labels_.rows) / 2;
    column -= (tile_.columns - labels_.columns) / 2;
    if (row < 0 || column < 0 || row >= labels_.rows || column >= labels_.columns) return std::nullopt;
    const int64_t pixel = (sample * labels_.rows + row) * labels_.columns + column;
    if (batch_.labels[pixel] == imagery::kNoClass) return std::nullopt;
    if (const Units* quantity = dataset_.task->units())
      return ColorRamp(*quantity).color_of(quantity->in_units(batch_.targets[pixel]));
    return batch_.targets.empty() ? dataset_.classes[batch_.labels[pixel]].color
                                  : composite_.color_of(&batch_.targets[pixel * band_count()]);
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
        if (panels_ == 3) at(2) = blend(image, label.value_or(image));
      }
    }
  }

  const Batch& batch_;
  const Dataset& dataset_;
  Size tile_;
  Size labels_;
  ShownBands bands_;
  ColorComposite composite_;
  int64_t panels_;
  int64_t enlarge_ = 1;
  int64_t shrink_ = 1;
  Size panel_;
};

}  // namespace

Picture draw_contact_sheet(const BatchPreview& preview, const ShownBands& bands) {
  return Sheet(preview.batch, preview.subject.data, preview.subject.plan.sampling, bands).draw();
}

}  // namespace delta::ml
