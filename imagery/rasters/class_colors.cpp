#include "imagery/rasters/class_colors.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "imagery/rasters/color_conventions.h"
#include "imagery/rasters/color_vision.h"

namespace delta::imagery {
namespace {

// In the units of color_difference().
constexpr double kFarApart = 20;
constexpr double kClearlyApart = 12;
constexpr double kApart = 10;
constexpr double kBarelyApart = 7;

// No eye tells more colours apart, and the search for each takes a while.
constexpr size_t kMostSpacedColors = 256;

// From Okabe and Ito's palette, and Paul Tol's "muted". The first four suggest no kind of cover, so they are tried
// twice before a blue that would pass for water.
constexpr std::array<Color, 12> kSafePalette{0x332288, 0xe69f00, 0xcc79a7, 0x882255, 0x56b4e9, 0xf0e442,
                                             0x009e73, 0xd55e00, 0x0072b2, 0x117733, 0xddcc77, 0x999933};
constexpr size_t kNeutralColors = 4;

struct ColorCandidate {
  Color color = 0;
  Appearance appearance;
  double room = std::numeric_limits<double>::infinity();  // the difference from the nearest colour that is taken
};

// All that can be written as #rgb.
const std::vector<ColorCandidate>& color_cube() {
  static const std::vector<ColorCandidate> cube = [] {
    std::vector<ColorCandidate> all;
    for (Color digits = 0; digits <= 0xfff; ++digits) {
      const Color color = 0x11 * ((digits & 0xf00) << 8 | (digits & 0xf0) << 4 | (digits & 0xf));
      all.push_back({color, appearance_of(color)});
    }
    return all;
  }();
  return cube;
}

// Of the same hue, and neither garish nor faded. A grey's shades are greys.
bool is_shade_of(const SeenColor& color, const SeenColor& base) {
  constexpr double kGreyChroma = 10;
  constexpr double kCosineOfHues = 0.95;  // about 18 degrees
  if (color.lightness < 15 || std::abs(color.lightness - base.lightness) > 50) return false;
  if (base.chroma < kGreyChroma) return color.chroma < base.chroma + 4;
  return color.chroma > base.chroma / 2 && color.chroma < base.chroma + 25 &&
         color.a * base.a + color.b * base.b > kCosineOfHues * color.chroma * base.chroma;
}

class ColorSupply {
 public:
  Color take(Color color) {
    taken_.insert(color);
    if (is_spacing()) spaced_.push_back(appearance_of(color));
    return color;
  }

  bool has_room_for(Color color) const { return !taken_.contains(color) && room_at(color) >= kApart; }

  // The nearest that is clearly apart from all others, or else the one that is most so, if that will do.
  std::optional<Color> shade_of(Color base) {
    if (!is_spacing()) return std::nullopt;
    const SeenColor wanted = appearance_of(base)[0];
    const auto merit = [&](const ColorCandidate& each) {
      if (!is_shade_of(each.appearance[0], wanted)) return std::pair(0.0, 0.0);
      return std::pair(std::min(each.room, kClearlyApart), -color_difference(each.appearance[0], wanted));
    };
    const ColorCandidate& best = *std::ranges::max_element(candidates(), {}, merit);
    return merit(best).first >= kBarelyApart ? std::optional(best.color) : std::nullopt;
  }

  Color any_color() {
    if (!is_spacing()) return unused_color();
    const std::span<const Color> all = kSafePalette;
    const std::span<const Color> neutral = all.first(kNeutralColors);
    for (const auto& [colors, room] : {std::pair(neutral, kFarApart), {neutral, kApart}, {all, kApart}}) {
      for (const Color color : colors) {
        if (room_at(color) >= room) return color;
      }
    }
    // White and black would pass for nodata, and neon colours hurt.
    const auto merit = [](const ColorCandidate& each) {
      const SeenColor& seen = each.appearance[0];
      return seen.lightness > 15 && seen.lightness < 93 && seen.chroma < 80 ? each.room : 0;
    };
    return std::ranges::max_element(candidates(), {}, merit)->color;
  }

 private:
  bool is_spacing() const { return spaced_.size() < kMostSpacedColors; }

  double room_at(Color color) const {
    const Appearance appearance = appearance_of(color);
    double room = std::numeric_limits<double>::infinity();
    for (const Appearance& other : spaced_) room = std::min(room, least_difference(appearance, other));
    return room;
  }

  // Most tables never need them.
  const std::vector<ColorCandidate>& candidates() {
    if (candidates_.empty()) candidates_ = color_cube();
    for (; measured_ < spaced_.size(); ++measured_) {
      for (ColorCandidate& each : candidates_)
        each.room = std::min(each.room, least_difference(each.appearance, spaced_[measured_]));
    }
    return candidates_;
  }

  // An odd step comes to every colour once.
  Color unused_color() {
    while (taken_.contains(next_)) next_ = (next_ + 0x9e3779) & 0xffffff;
    return next_;
  }

  std::set<Color> taken_;
  std::vector<Appearance> spaced_;
  std::vector<ColorCandidate> candidates_;
  size_t measured_ = 0;  // how many of `spaced_` the candidates' room allows for
  Color next_ = 0x808080;
};

}  // namespace

void choose_colors(ClassTable& classes) {
  struct Waiting {
    MapClass* entry;
    std::optional<ColorConvention> convention;
  };
  ColorSupply supply;
  std::vector<Waiting> waiting;
  for (MapClass& each : classes) {
    if (each.has_default_color) waiting.push_back({&each, color_convention_for(each.name)});
    if (!each.has_default_color) supply.take(each.color);
  }
  // Serves those for which `choose` has a colour, in order.
  const auto serve = [&](const auto& choose) {
    std::vector<Waiting> rest;
    for (const Waiting& each : waiting) {
      const std::optional<Color> color = choose(each.convention);
      if (color) each.entry->color = supply.take(*color);
      if (!color) rest.push_back(each);
    }
    waiting = std::move(rest);
  };
  using Wish = std::optional<ColorConvention>;
  for (const bool of_absence : {false, true}) {
    const auto has_turn = [&](const Wish& wish) { return wish && wish->is_absence == of_absence; };
    serve([&](const Wish& wish) {
      return has_turn(wish) && supply.has_room_for(wish->color) ? std::optional(wish->color) : std::nullopt;
    });
    serve([&](const Wish& wish) { return has_turn(wish) ? supply.shade_of(wish->color) : std::nullopt; });
  }
  serve([&](const Wish&) { return supply.any_color(); });
}

}  // namespace delta::imagery
