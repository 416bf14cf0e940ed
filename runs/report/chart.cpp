#include "runs/report/chart.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "base/wording.h"

namespace delta::ml {
namespace {

constexpr double kWidth = 480;
constexpr double kHeight = 236;
constexpr double kLeft = 54;
constexpr double kRight = kWidth - 22;
constexpr double kTop = 14;
constexpr double kBottom = kHeight - 36;
// A longer curve is averaged into this many slices, each about two pixels wide.
constexpr int64_t kSlices = 200;
constexpr size_t kMostDots = 40;
constexpr double kLeastRatioForLogarithm = 50;

// Figures are computed in float32, and its limit also keeps the axis's arithmetic finite.
bool can_be_drawn(double value) { return std::abs(value) <= std::numeric_limits<float>::max(); }

// 1, 2 or 5 times a power of ten, which cuts `span` into six parts at most.
double round_spacing(double span) {
  const double power = std::pow(10, std::floor(std::log10(span / 6)));
  for (const double factor : {1, 2, 5}) {
    if (span <= 6 * factor * power) return factor * power;
  }
  return 10 * power;
}

// Its ends and ticks are whole multiples of the spacing; on a logarithmic axis, in powers of ten.
class ValueAxis {
 public:
  explicit ValueAxis(const Chart& chart) {
    double low = std::numeric_limits<double>::infinity();
    double high = -low;
    for (const Curve& curve : chart.curves) {
      for (const auto& [step, value] : curve.points) {
        if (can_be_drawn(value)) low = std::min(low, value), high = std::max(high, value);
      }
    }
    if (low > high) low = 0, high = 1;
    if (chart.from_zero) low = std::min(low, 0.0);
    is_logarithmic_ = low > 0 && high > kLeastRatioForLogarithm * low;
    if (is_logarithmic_) {
      low = std::log10(low), high = std::log10(high);
    } else if (high - low <= std::max(1e-3 * std::abs(high), 1e-30)) {
      const double margin = std::abs(high) > 1e-30 ? std::abs(high) / 20 : 1;
      low = low >= 0 ? std::max(low - margin, 0.0) : low - margin;
      high = high == 1 ? 1 : high + margin;  // a perfect score cannot rise
    }
    spacing_ = is_logarithmic_ ? std::ceil((high - low) / 6) : round_spacing(high - low);
    constexpr double kRounding = 1e-6;
    first_ = std::floor(low / spacing_ + kRounding);
    parts_ = static_cast<int>(std::ceil(high / spacing_ - kRounding) - first_);
  }

  bool is_logarithmic() const { return is_logarithmic_; }

  double y_of(double value) const {
    const double ticks = (is_logarithmic_ ? std::log10(value) : value) / spacing_ - first_;
    return kBottom - (kBottom - kTop) * ticks / parts_;
  }

  Html draw() const {
    Html lines;
    for (int tick = 0; tick <= parts_; ++tick) {
      const double position = (first_ + tick) * spacing_;
      const double y = kBottom - (kBottom - kTop) * tick / parts_;
      lines += html("<path class='grid' d='M{} {:.1f}H{}'/><text class='value' x='{}' y='{:.1f}'>{:.5g}</text>", kLeft,
                    y, kRight, kLeft - 7, y + 4, is_logarithmic_ ? std::pow(10, position) : position);
    }
    return lines;
  }

 private:
  bool is_logarithmic_ = false;
  double spacing_ = 1;
  double first_ = 0;
  int parts_ = 1;
};

struct StepAxis {
  double last = 1;

  double x_of(double step) const { return kLeft + (kRight - kLeft) * std::clamp(step / last, 0.0, 1.0); }

  Html draw() const {
    Html labels = html("<path class='axis' d='M{} {}H{}'/><text x='{}' y='{}'>step</text>", kLeft, kBottom, kRight,
                       (kLeft + kRight) / 2, kHeight - 3);
    const double spacing = std::max(round_spacing(last), 1.0);
    for (double step = 0; step <= last; step += spacing) {
      labels += html("<path class='axis' d='M{0:.1f} {1}v4'/><text x='{0:.1f}' y='{2}'>{3}</text>", x_of(step), kBottom,
                     kBottom + 17, format_count(std::llround(step)));
    }
    return labels;
  }
};

// Neighbouring points, as one.
struct Slice {
  int64_t count = 0;
  double step = 0;
  double mean = 0;
  double low = 0;
  double high = 0;
  bool follows_gap = false;
};

std::vector<Slice> slices_of(const Curve& curve) {
  const int64_t points = std::ssize(curve.points);
  const int64_t count = std::min(points, kSlices);
  std::vector<Slice> slices;
  bool follows_gap = true;
  for (int64_t index = 0; index < count; ++index) {
    Slice slice{.follows_gap = follows_gap};
    for (int64_t at = index * points / count; at < (index + 1) * points / count; ++at) {
      const auto [step, value] = curve.points[at];
      if (!can_be_drawn(value)) continue;
      if (slice.count++ == 0) slice.low = slice.high = value;
      slice.step += (static_cast<double>(step) - slice.step) / static_cast<double>(slice.count);
      slice.mean += (value - slice.mean) / static_cast<double>(slice.count);
      slice.low = std::min(slice.low, value);
      slice.high = std::max(slice.high, value);
    }
    follows_gap = slice.count == 0;
    if (slice.count > 0) slices.push_back(slice);
  }
  return slices;
}

// The means as a line, over pale strokes from each slice's least value to its greatest, so that a spike is not lost.
Html draw_curve(const Curve& curve, const StepAxis& steps, const ValueAxis& values) {
  const std::vector<Slice> slices = slices_of(curve);
  Html ranges;
  Html line;
  Html dots;
  for (const Slice& slice : slices) {
    const double x = steps.x_of(slice.step);
    const double y = values.y_of(slice.mean);
    if (slice.count > 1) ranges += html("M{:.1f} {:.1f}V{:.1f}", x, values.y_of(slice.low), values.y_of(slice.high));
    // A stroke of no length still shows, by its round ends.
    line += slice.follows_gap ? html("M{:.1f} {:.1f}h0", x, y) : html("L{:.1f} {:.1f}", x, y);
    if (slices.size() > kMostDots) continue;
    dots += html("<circle cx='{:.1f}' cy='{:.1f}' r='2.6'><title>{:.4g} at step {}</title></circle>", x, y, slice.mean,
                 format_count(std::llround(slice.step)));
  }
  return html("<g color='{}'><path class='range' d='{}'/><path class='curve' d='{}'/>{}</g>",
              imagery::format_color(curve.color), ranges, line, dots);
}

Html draw_marks(const Chart& chart, const StepAxis& steps) {
  std::set<int64_t> columns;
  for (const int64_t step : chart.resumed_steps) columns.insert(std::llround(steps.x_of(static_cast<double>(step))));
  Html marks;
  for (const int64_t x : columns) marks += html("<path class='resumed' d='M{} {}l-3.5 -7h7z'/>", x, kBottom);
  if (chart.kept_step) {
    marks += html("<path class='kept' d='M{0:.1f} {1}V{2}'/><text x='{0:.1f}' y='{3}'>kept</text>",
                  steps.x_of(static_cast<double>(*chart.kept_step)), kTop, kBottom, kTop - 4);
  }
  return marks;
}

Html legend_entry(const Curve& curve) {
  const auto gap = std::ranges::find_if_not(curve.points, can_be_drawn, &Curve::Point::value);
  const Html warning =
      gap == curve.points.end() ? Html{} : html(" <em>not finite at step {}</em>", format_count(gap->step));
  return html("<span>{}{}{}</span>", swatch(curve.color), curve.name, warning);
}

}  // namespace

Html draw_chart(Chart chart) {
  std::erase_if(chart.curves, [](const Curve& curve) { return curve.points.empty(); });
  if (chart.curves.empty()) return {};
  for (const Curve& curve : chart.curves) chart.last_step = std::max(chart.last_step, curve.points.back().step);
  const StepAxis steps{static_cast<double>(std::max<int64_t>(chart.last_step, 1))};
  const ValueAxis values(chart);

  Html drawing = html("{}{}{}", values.draw(), steps.draw(), draw_marks(chart, steps));
  Html legend;
  for (const Curve& curve : chart.curves) {
    drawing += draw_curve(curve, steps, values);
    legend += legend_entry(curve);
  }
  if (!chart.resumed_steps.empty()) legend += html("<span>&#9662; resumed</span>");
  if (values.is_logarithmic()) legend += html("<span>logarithmic axis</span>");
  return html(
      "<figure class='chart'><figcaption class='legend'><b>{0}</b>{1}</figcaption>"
      "<svg viewBox='0 0 {2} {3}' role='img' aria-label='{0} by step'>{4}</svg></figure>\n",
      chart.title, legend, kWidth, kHeight, drawing);
}

}  // namespace delta::ml
