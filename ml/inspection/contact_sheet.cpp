#include "ml/inspection/contact_sheet.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <sstream>

#include "base/error.h"
#include "base/rounding.h"
#include "base/wording.h"
#include "imagery/lettering.h"
#include "imagery/scene.h"

namespace delta::ml {
namespace {

using imagery::Color;
using imagery::kLetterSize;
using imagery::Picture;
using imagery::Size;

constexpr Color kPaper = 0xffffff;
constexpr Color kInk = 0x202020;
constexpr int64_t kGap = 4;
constexpr int64_t kMargin = 14;
constexpr int64_t kLineHeight = kLetterSize.rows + 8;
constexpr int64_t kLargestPanel = 256;
constexpr int64_t kSheetWidth = 1640;

std::optional<int> find_band(const InputDescription& inputs, const std::string& word) {
  for (int index = 0; index < std::ssize(inputs.bands); ++index) {
    const InputBand& band = inputs.bands[index];
    if (word == std::to_string(band.number) || (!word.empty() && lower_case(word) == lower_case(band.name)))
      return index;
  }
  return std::nullopt;
}

Color unlabelled_color(int64_t row, int64_t column) { return (row / 4 + column / 4) % 2 == 0 ? 0xb0b0b0 : 0xe0e0e0; }

// Two thirds of the first and one of the second.
Color blend(Color first, Color second) {
  Color mixed = 0;
  for (const int shift : {16, 8, 0}) mixed |= (2 * (first >> shift & 0xff) + (second >> shift & 0xff)) / 3 << shift;
  return mixed;
}

// Maps a band's 2nd to 98th percentile over the whole batch to 0 to 255, so that samples can be compared.
class Stretch {
 public:
  Stretch(const std::vector<float>& images, int64_t bands, int band) {
    std::vector<float> values;
    for (size_t at = band; at < images.size(); at += bands) {
      if (std::isfinite(images[at])) values.push_back(images[at]);
    }
    if (values.empty()) return;
    std::ranges::sort(values);
    // A tile that is mostly padding has one value between those percentiles.
    const size_t cut =
        values[values.size() / 50] < values[values.size() - 1 - values.size() / 50] ? values.size() / 50 : 0;
    low_ = values[cut];
    high_ = values[values.size() - 1 - cut];
  }

  Color level(float value) const {
    return high_ > low_ && !std::isnan(value)
               ? static_cast<Color>(255 * std::clamp((value - low_) / (high_ - low_), 0.0, 1.0))
               : 128;
  }

 private:
  double low_ = 0;
  double high_ = 0;
};

class Sheet {
 public:
  Sheet(const Batch& batch, const Dataset& dataset, const SamplingSettings& sampling, const ShownBands& bands)
      : batch_(batch),
        dataset_(dataset),
        tile_(sampling.tile_size),
        labels_(sampling.label_size()),
        bands_(bands),
        panels_(batch.labels.empty()    ? 1
                : batch.targets.empty() ? 3
                                        : 2) {
    for (const int band : bands) stretches_.emplace_back(batch.images, band_count(), band);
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
    constexpr size_t kLongestName = 40;
    int64_t row = kMargin;
    int64_t column = kMargin;
    const auto add = [&](const std::string& text, auto color_at, bool has_swatch) {
      const int64_t indent = has_swatch ? 2 * kLetterSize.columns : 0;
      const int64_t width = indent + (std::ssize(text) + 2) * kLetterSize.columns;
      if (column + width > kSheetWidth) row += kLineHeight, column = kMargin;
      for (int64_t y = -2; picture != nullptr && y < kLetterSize.rows + 2; ++y) {
        for (int64_t x = 0; x < indent - kGap; ++x) picture->at(row + y, column + x) = color_at(y + 2, x);
      }
      if (picture != nullptr) draw_text(*picture, {row, column + indent, kLetterSize.rows, width}, text, kInk);
      column += width;
    };
    const auto number = [&](size_t channel) { return dataset_.inputs.bands[bands_[channel]].number; };
    add(fmt::format("RGB: bands {}, {}, {}", number(0), number(1), number(2)), unlabelled_color, false);
    if (panels_ == 2) add("invalid in the target", unlabelled_color, true);
    if (panels_ == 3) {
      for (const imagery::MapClass& entry : dataset_.classes) {
        add(
            entry.name.substr(0, kLongestName), [&](int64_t, int64_t) { return entry.color; }, true);
      }
      add("unlabelled", unlabelled_color, true);
    }
    return row + kLineHeight;
  }

  Color image_color(int64_t sample, int64_t row, int64_t column) const {
    return pixel_color(&batch_.images[((sample * tile_.rows + row) * tile_.columns + column) * band_count()]);
  }

  Color pixel_color(const float* pixel) const {
    Color color = 0;
    for (size_t channel = 0; channel < bands_.size(); ++channel)
      color = color << 8 | stretches_[channel].level(pixel[bands_[channel]]);
    return color;
  }

  // The labels, or an autoencoder's targets, are centred on the tile, and may be smaller.
  std::optional<Color> label_color(int64_t sample, int64_t row, int64_t column) const {
    row -= (tile_.rows - labels_.rows) / 2;
    column -= (tile_.columns - labels_.columns) / 2;
    if (row < 0 || column < 0 || row >= labels_.rows || column >= labels_.columns) return std::nullopt;
    const int64_t pixel = (sample * labels_.rows + row) * labels_.columns + column;
    if (batch_.labels[pixel] == imagery::kNoClass) return std::nullopt;
    return batch_.targets.empty() ? dataset_.classes[batch_.labels[pixel]].color
                                  : pixel_color(&batch_.targets[pixel * band_count()]);
  }

  void draw_sample(Picture& picture, int64_t sample, int64_t top, int64_t left) const {
    const std::string name = dataset_.scenes[batch_.samples[sample].scene].image->path().filename().string();
    draw_text(picture, {top + kGap, left, kLetterSize.rows, panels_ * panel_.columns},
              fmt::format("{}: {}", sample, name), kInk);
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
  int64_t panels_;
  std::vector<Stretch> stretches_;
  int64_t enlarge_ = 1;
  int64_t shrink_ = 1;
  Size panel_;
};

}  // namespace

ShownBands choose_shown_bands(const InputDescription& inputs, const std::string& choice) {
  if (choice.empty()) {
    const std::array named = {find_band(inputs, "red"), find_band(inputs, "green"), find_band(inputs, "blue")};
    if (named[0] && named[1] && named[2]) return {*named[0], *named[1], *named[2]};
    return inputs.bands.size() >= 3 ? ShownBands{0, 1, 2} : ShownBands{0, 0, 0};
  }
  std::vector<std::string> known;
  for (const InputBand& band : inputs.bands)
    known.push_back(band.name.empty() ? std::to_string(band.number) : band.name);
  std::vector<int> chosen;
  std::istringstream words(choice);
  for (std::string word; std::getline(words >> std::ws, word, ',');) {
    const std::optional<int> index = find_band(inputs, word);
    if (!index)
      throw Error(fmt::format("--rgb names the band '{}', which the network does not get", word),
                  "its bands are " + join(known));
    chosen.push_back(*index);
  }
  if (chosen.size() != 1 && chosen.size() != 3)
    throw UsageError("--rgb needs three bands, or one for grey", "write --rgb 4,3,2");
  return {chosen.front(), chosen[chosen.size() / 2], chosen.back()};
}

Picture draw_contact_sheet(const Batch& batch, const Dataset& dataset, const SamplingSettings& sampling,
                           const ShownBands& bands) {
  return Sheet(batch, dataset, sampling, bands).draw();
}

}  // namespace delta::ml
