// How far apart two colours look, to people with and without colour blindness.
#pragma once

#include <array>

#include "imagery/rasters/classes.h"

namespace delta::imagery {

// In CIELAB.
struct SeenColor {
  double lightness = 0;
  double a = 0;
  double b = 0;
  double chroma = 0;
};

// With normal vision, and then with protanopia, deuteranopia and two models of tritanopia.
using Appearance = std::array<SeenColor, 5>;

Appearance appearance_of(Color color);

// About 2 is the least that can be noticed, and from 10 on, two classes of a map are told apart at a glance.
double color_difference(const SeenColor& first, const SeenColor& second);
// For the kind of vision to which they look most alike.
double least_difference(const Appearance& first, const Appearance& second);

}  // namespace delta::imagery
