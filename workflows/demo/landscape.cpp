#include "workflows/demo/landscape.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string_view>

#include "delta/tensor/random.h"

namespace delta::ml {
namespace {

using Spectrum = std::array<double, kLandscapeBands.size()>;

constexpr Spectrum kDeepWater{0.075, 0.065, 0.030, 0.015};
constexpr Spectrum kShallowWater{0.105, 0.105, 0.055, 0.030};
constexpr Spectrum kSoil{0.095, 0.150, 0.185, 0.250};
constexpr Spectrum kCrop{0.045, 0.125, 0.070, 0.480};
constexpr Spectrum kShade{0.018, 0.032, 0.022, 0.140};
constexpr Spectrum kCanopy{0.040, 0.095, 0.050, 0.380};
constexpr Spectrum kAsphalt{0.150, 0.155, 0.160, 0.180};
constexpr Spectrum kConcrete{0.250, 0.255, 0.260, 0.280};
constexpr double kSensorNoise = 0.005;

// In pixels. Parcels are made of whole lots, and roads run between parcels, so no building stands on a road.
constexpr double kLot = 18;
constexpr double kParcelLength = 3 * kLot;
constexpr double kParcelWidth = 2 * kLot;
constexpr double kRoadWidth = 3.6;
constexpr double kVineSpacing = 5;

struct Point {
  double x;
  double y;
};

struct Surface {
  Cover cover;
  Spectrum spectrum;
};

Spectrum mix(const Spectrum& from, const Spectrum& to, double share) {
  Spectrum mixed;
  for (size_t band = 0; band < mixed.size(); ++band) mixed[band] = std::lerp(from[band], to[band], share);
  return mixed;
}

double distance_to_multiple(double value, double period) {
  return std::abs(value - period * std::round(value / period));
}

// Rises and falls between 0 and 1, and is uniformly distributed if its argument is spread over many periods.
double triangle_wave(double value, double period) { return 2 * distance_to_multiple(value, period) / period; }

class Terrain {
 public:
  explicit Terrain(uint64_t seed)
      : seed_(seed), bearing_(RandomStream(seed, 0, 0, "bearing").uniform(0, std::numbers::pi)) {}

  Surface at(Point point) const {
    const Point plan = on_plan(point);
    const Spectrum paving = mix(kAsphalt, kConcrete, noise("paving", point, 9));
    if (on_road(plan)) return {Cover::road, paving};
    if (const double depth = water_depth(point); depth > 0) {
      return {Cover::water, mix(kShallowWater, kDeepWater, std::min(1.0, 14 * depth))};
    }
    if (fractal("woods", point, 80) > 0.57) return {Cover::forest, mix(kShade, kCanopy, tree_crowns(point))};
    if (in_building(plan)) return {Cover::building, paving};
    return farmland(point, plan);
  }

 private:
  // `purpose` is a name, or its hash.
  RandomStream cell_random(const auto& purpose, double x, double y) const {
    const auto index = [](double value) { return static_cast<uint64_t>(static_cast<int64_t>(std::floor(value))); };
    return {seed_, index(x), index(y), purpose};
  }

  // Smooth noise between 0 and 1, with features about `scale` pixels across.
  double noise(std::string_view purpose, Point point, double scale) const {
    const double x = point.x / scale;
    const double y = point.y / scale;
    const auto ease = [](double value) {
      const double part = value - std::floor(value);
      return part * part * (3 - 2 * part);
    };
    const uint64_t hash = hash_text(purpose);
    const auto along = [&](double row) {
      return std::lerp(cell_random(hash, x, row).uniform(), cell_random(hash, x + 1, row).uniform(), ease(x));
    };
    return std::lerp(along(y), along(y + 1), ease(y));
  }

  double fractal(std::string_view purpose, Point point, double scale) const {
    return 0.66 * noise(purpose, point, scale) + 0.26 * noise(purpose, {point.y + 999, point.x}, scale / 2.7) +
           0.08 * noise(purpose, {point.x - 999, point.y}, scale / 8);
  }

  // The surveyor's coordinates, along which parcels and roads run: turned, and gently bent.
  Point on_plan(Point point) const {
    const double x = point.x + 30 * noise("bend x", point, 170);
    const double y = point.y + 30 * noise("bend y", point, 170);
    return {x * std::cos(bearing_) - y * std::sin(bearing_), x * std::sin(bearing_) + y * std::cos(bearing_)};
  }

  bool on_road(Point plan) const {
    const auto near = [&](std::string_view purpose, double position, double spacing) {
      return distance_to_multiple(position, spacing) < kRoadWidth / 2 &&
             cell_random(purpose, position / spacing + 0.5, 0).uniform() < 0.7;
    };
    return near("roads along", plan.x, 2 * kParcelLength) || near("roads across", plan.y, 2 * kParcelWidth);
  }

  // Positive in lakes, and in a river that follows a contour.
  double water_depth(Point point) const {
    const double lake = 0.24 - fractal("lakes", point, 100);
    const double river = 0.017 - std::abs(0.9 * noise("river", point, 210) + 0.1 * noise("meanders", point, 35) - 0.5);
    return std::max(lake, 2 * river);
  }

  bool in_building(Point plan) const {
    const Point centre{kLot * (std::floor(plan.x / kLot) + 0.5), kLot * (std::floor(plan.y / kLot) + 0.5)};
    RandomStream lot = cell_random("lots", plan.x / kLot, plan.y / kLot);
    if (lot.uniform() > (noise("villages", centre, 70) > 0.58 ? 0.8 : 0.03)) return false;
    const double half_length = lot.uniform(3.5, 6.5);
    const double half_width = lot.uniform(3.5, 6.5);
    return std::abs(plan.x - centre.x) < half_length && std::abs(plan.y - centre.y) < half_width;
  }

  // Folding the noise makes it uniform, like the rows of a vineyard.
  double tree_crowns(Point point) const { return triangle_wave(noise("crowns", point, 2.6), 0.5); }

  Surface farmland(Point point, Point plan) const {
    RandomStream parcel = cell_random("parcels", plan.x / kParcelLength, plan.y / kParcelWidth);
    if (parcel.uniform() < 0.3) {
      const double across_rows = parcel.uniform() < 0.5 ? plan.x : plan.y;
      return {Cover::vineyard, mix(kShade, kCanopy, triangle_wave(across_rows, kVineSpacing))};
    }
    return {Cover::field, mix(kSoil, kCrop, 0.85 * parcel.uniform() + 0.15 * noise("growth", point, 11))};
  }

  uint64_t seed_;
  double bearing_;
};

}  // namespace

imagery::ClassTable landscape_classes() {
  return imagery::make_class_table({{1, "water", 0x3f7fc4},
                                    {2, "field", 0xe6d78a},
                                    {3, "forest", 0x2a6e3a},
                                    {4, "vineyard", 0x9b62b0},
                                    {5, "road", 0x484848},
                                    {6, "building", 0xd6452f}});
}

Landscape generate_landscape(imagery::Size size, uint64_t seed) {
  const Terrain terrain(seed);
  Landscape landscape{size};
  for (int64_t row = 0; row < size.rows; ++row) {
    for (int64_t column = 0; column < size.columns; ++column) {
      const Surface surface = terrain.at({static_cast<double>(column), static_cast<double>(row)});
      landscape.classes.push_back(static_cast<int32_t>(surface.cover));
      RandomStream sensor(seed, row, column, "sensor");
      for (const double value : surface.spectrum) {
        landscape.reflectance.push_back(static_cast<float>(value + kSensorNoise * sensor.normal()));
      }
    }
  }
  return landscape;
}

}  // namespace delta::ml
