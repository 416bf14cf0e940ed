#include "imagery/rasters/color_vision.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace delta::imagery {
namespace {

using Light = std::array<double, 3>;
using LightMixing = std::array<Light, 3>;

// On linear RGB. The deficiencies are those of Machado, Oliveira and Fernandes (2009) at full severity.
constexpr std::array<LightMixing, 4> kVisions{
    {{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}},
     {{{0.152286, 1.052583, -0.204868}, {0.114503, 0.786281, 0.099216}, {-0.003882, -0.048116, 1.051998}}},
     {{{0.367322, 0.860646, -0.227968}, {0.280085, 0.672501, 0.047413}, {-0.011820, 0.042940, 0.968881}}},
     {{{1.255528, -0.076749, -0.178779}, {-0.078411, 0.930809, 0.147602}, {0.004733, 0.691367, 0.303900}}}}};

// Their model only approaches tritanopia, so that of Brettel, Viénot and Mollon (1997) is asked too. It has one mixing
// for each side of a plane.
constexpr Light kTritanPlane{1, -0.71483, -0.28517};
constexpr LightMixing kTritanReds{
    {{1.01353, 0.14267, -0.1562}, {-0.0118, 0.87561, 0.13619}, {0.07702, 0.81212, 0.11086}}};
constexpr LightMixing kTritanBlues{
    {{0.93337, 0.19997, -0.13334}, {0.0581, 0.82564, 0.11626}, {-0.37929, 1.1383, 0.24099}}};

// From linear sRGB to XYZ as shares of white's.
constexpr LightMixing kToXyz{{{0.43395, 0.37621, 0.18984}, {0.21267, 0.71515, 0.07218}, {0.01776, 0.10947, 0.87277}}};

double linear_light(Color color, int shift) {
  const double value = (color >> shift & 0xff) / 255.0;
  return value <= 0.04045 ? value / 12.92 : std::pow((value + 0.055) / 1.055, 2.4);
}

Light mix_light(const LightMixing& mixing, const Light& light) {
  Light mixed{};
  for (size_t row = 0; row < mixed.size(); ++row) {
    const Light& weights = mixing[row];
    mixed[row] = std::clamp(weights[0] * light[0] + weights[1] * light[1] + weights[2] * light[2], 0.0, 1.0);
  }
  return mixed;
}

SeenColor in_cielab(const Light& light) {
  Light xyz = mix_light(kToXyz, light);
  for (double& share : xyz) share = share > 0.008856 ? std::cbrt(share) : 7.787 * share + 16.0 / 116;
  const double a = 500 * (xyz[0] - xyz[1]);
  const double b = 200 * (xyz[1] - xyz[2]);
  return {116 * xyz[1] - 16, a, b, std::sqrt(a * a + b * b)};
}

}  // namespace

Appearance appearance_of(Color color) {
  const Light light{linear_light(color, 16), linear_light(color, 8), linear_light(color, 0)};
  Appearance appearance;
  for (size_t kind = 0; kind < kVisions.size(); ++kind) appearance[kind] = in_cielab(mix_light(kVisions[kind], light));
  const bool is_reddish = std::inner_product(light.begin(), light.end(), kTritanPlane.begin(), 0.0) > 0;
  appearance.back() = in_cielab(mix_light(is_reddish ? kTritanReds : kTritanBlues, light));
  return appearance;
}

// CIE94, about the mean chroma so that it is symmetric, and with CIEDE2000's discount for very dark and light colours.
double color_difference(const SeenColor& first, const SeenColor& second) {
  const auto square = [](double value) { return value * value; };
  const double chroma = (first.chroma + second.chroma) / 2;
  const double from_middle = std::abs((first.lightness + second.lightness) / 2 - 50);
  const double of_chroma = square(first.chroma - second.chroma);
  const double of_hue = std::max(square(first.a - second.a) + square(first.b - second.b) - of_chroma, 0.0);
  return std::sqrt(square((first.lightness - second.lightness) / (1 + 0.015 * from_middle)) +
                   of_chroma / square(1 + 0.045 * chroma) + of_hue / square(1 + 0.015 * chroma));
}

double least_difference(const Appearance& first, const Appearance& second) {
  double least = color_difference(first[0], second[0]);
  for (size_t kind = 1; kind < first.size(); ++kind)
    least = std::min(least, color_difference(first[kind], second[kind]));
  return least;
}

}  // namespace delta::imagery
