#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <set>

#include "base/wording.h"
#include "imagery/rasters/classes.h"

namespace delta::imagery {
namespace {

using Names = std::vector<std::string>;
using Triple = std::array<double, 3>;
using Matrix = std::array<Triple, 3>;

ClassTable table_of(const Names& names) {
  std::vector<ClassDeclaration> classes;
  for (const std::string& name : names) classes.push_back({std::ssize(classes), name});
  return make_class_table(classes);
}

Color color_of(const std::string& name) { return table_of({name})[0].color; }

std::string hue_of(Color color) {
  const int red = static_cast<int>(color >> 16);
  const int green = static_cast<int>(color >> 8 & 0xff);
  const int blue = static_cast<int>(color & 0xff);
  const auto [least, most] = std::minmax({red, green, blue});
  if (most - least < 20) return least > 230 ? "white" : least > 160 ? "light grey" : "dark grey";
  if (most == blue) return green > red + 20 ? "blue" : "purple";
  if (most == green) return blue > green - 20 ? "teal" : "green";
  if (2 * green < red) return "red";
  return red - blue < 80 ? "tan" : green > 200 ? "yellow" : "orange";
}

double dot(const Triple& first, const Triple& second) {
  return first[0] * second[0] + first[1] * second[1] + first[2] * second[2];
}

Triple times(const Matrix& matrix, const Triple& vector) {
  return {dot(matrix[0], vector), dot(matrix[1], vector), dot(matrix[2], vector)};
}

Triple cross(const Triple& a, const Triple& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

// By Brettel, Viénot and Mollon (1997), in plain CIELAB. delta has another measure, and other models for red and green.
// `missing` is the cone that the viewer lacks, or 3 for none.
Triple as_seen(Color color, size_t missing) {
  constexpr Matrix kToXyz{{{0.4124, 0.3576, 0.1805}, {0.2126, 0.7152, 0.0722}, {0.0193, 0.1192, 0.9505}}};
  constexpr Matrix kToCones{{{0.15514, 0.54312, -0.03286}, {-0.15514, 0.45684, 0.03286}, {0, 0, 0.01608}}};
  constexpr Matrix kFromCones{{{2.94481, -3.50098, 13.17218}, {1.00004, 1.00004, 0}, {0, 0, 62.18905}}};
  constexpr Triple kWhite{0.9505, 1, 1.089};
  Triple light{};
  for (size_t band = 0; band < 3; ++band) {
    const double value = (color >> (16 - 8 * band) & 0xff) / 255.0;
    light[band] = value <= 0.04045 ? value / 12.92 : std::pow((value + 0.055) / 1.055, 2.4);
  }
  Triple cones = times(kToCones, times(kToXyz, light));
  if (missing < 3) {
    // Such a viewer sees white and two wavelengths as others do: 475 and 575 nm, or 485 and 660 nm.
    const Triple first = times(kToCones, missing < 2 ? Triple{0.1421, 0.1126, 1.0419} : Triple{0.058, 0.1693, 0.6162});
    const Triple second = times(kToCones, missing < 2 ? Triple{0.8425, 0.9154, 0.0018} : Triple{0.1649, 0.061, 0});
    const Triple white = times(kToCones, kWhite);
    Triple axis{};
    axis[missing] = 1;
    const Triple side = cross(white, axis);
    const Triple normal = cross(white, dot(side, cones) * dot(side, first) > 0 ? first : second);
    cones[missing] -= dot(normal, cones) / normal[missing];
  }
  Triple xyz = times(kFromCones, cones);
  for (size_t axis = 0; axis < 3; ++axis) {
    const double share = xyz[axis] / kWhite[axis];
    xyz[axis] = share > 0.008856 ? std::cbrt(share) : 7.787 * share + 16.0 / 116;
  }
  return {116 * xyz[1] - 16, 500 * (xyz[0] - xyz[1]), 200 * (xyz[1] - xyz[2])};
}

double closest_pair(const ClassTable& classes) {
  double least = 1000;
  for (size_t missing = 0; missing < 4; ++missing) {
    std::vector<Triple> earlier;
    for (const MapClass& each : classes) {
      const Triple seen = as_seen(each.color, missing);
      for (const Triple& other : earlier)
        least = std::min(least, std::hypot(seen[0] - other[0], seen[1] - other[1], seen[2] - other[2]));
      earlier.push_back(seen);
    }
  }
  return least;
}

TEST(ClassColors, CommonNamesGetTheirColoursHoweverTheyAreTyped) {
  const std::pair<const char*, const char*> cases[] = {
      {"green",
       "forest|Forests|TREES|TreeCover|mixed_forest|woodland|Grassland|low vegetation|2 - forest|"
       "unburned forest|forest without water|Forest land|trees in water"},
      {"blue", "water|Water Bodies|waterbody|open-water|lakes|River|flood|water_1"},
      {"red", "urban|Built-up|builtup|built up area|Buildings|Developed, High Intensity|houses"},
      {"yellow", "crops|Cropland|agriculture|Non-irrigated arable land|tree crops|rice fields"},
      {"tan", "barren|bare_soil|bareland|Bare / sparse vegetation|land"},
      {"teal", "wetlands|Herbaceous wetland|flooded_vegetation|marshes|non-forest wetland"},
      {"dark grey", "roads|forest road"},
      {"white", "snow|Clouds|Snow and ice"},
      {"light grey", "background|Other"},
      {"orange", "deforestation|forest loss|cleared forest"}};
  for (const auto& [hue, names] : cases) {
    for (const std::string& name : split_text(names, '|')) EXPECT_EQ(hue_of(color_of(name)), hue) << name;
  }
  for (const char* name : {"greenhouse", "watermelon", "season", "nothingness", "noodle", "unit", "less", ""})
    EXPECT_EQ(color_of(name), color_of("xyz")) << name;
}

TEST(ClassColors, ANameThatDeniesACoverDoesNotGetItsColour) {
  for (const std::string& name :
       split_text("non-forest|nonforest|NonForest|Non_Forested|non\u2011forest|not forest|no water|NoWater|NOTWATER|"
                  "no standing water|water-free|treeless|unflooded|non-urban|non built-up area|non-forest land|"
                  "land without trees|water: no|other than forest|!water|not_road|free of water|no forest or water",
                  '|')) {
    EXPECT_EQ(hue_of(color_of(name)), "light grey") << name;
  }
  for (const char* name : {"no cloud", "snow-free", "cloudless", "not bare"})
    EXPECT_EQ(hue_of(color_of(name)), "dark grey") << name;
  const ClassTable pair = table_of({"non-forest", "forest"});
  EXPECT_EQ(hue_of(pair[0].color), "light grey");
  EXPECT_EQ(hue_of(pair[1].color), "green");
}

TEST(ClassColors, ClassesOfOneKindGetShadesAndGivenColoursStay) {
  for (const MapClass& each : table_of({"forest", "old forest", "young forest"}))
    EXPECT_EQ(hue_of(each.color), "green");
  for (const MapClass& each : table_of({"lake", "sea", "water"})) EXPECT_EQ(hue_of(each.color), "blue");
  const ClassTable given = make_class_table({{1, "water"}, {2, "roof", color_of("water")}, {3, "forest", 0xff00ff}});
  EXPECT_EQ(given[1].color, color_of("water"));
  EXPECT_EQ(given[2].color, 0xff00ffU);
  EXPECT_EQ(hue_of(given[0].color), "blue");
  EXPECT_GT(closest_pair({given[0], given[1]}), 10);
}

TEST(ClassColors, AnUnknownClassDoesNotPassForWater) {
  EXPECT_NE(hue_of(table_of({"forest", "water", "urban", "crops", "quarry"}).back().color), "blue");
}

TEST(ClassColors, TheSimulationFindsColoursThatTheColourBlindConfuse) {
  // Matplotlib's orange and green, which are far apart to others.
  EXPECT_LT(closest_pair(make_class_table({{1, "", 0xff7f0e}, {2, "", 0x2ca02c}})), 8);
}

TEST(ClassColors, ClassesStayApartWithEachKindOfColourBlindness) {
  Names names = split_text(
      "forest|water|urban|grass|crops|bare|wetland|shrub|road|snow|cloud|shadow|background|non-forest|no water|river|"
      "flood|building|trees|deciduous forest|mangrove|sand|rock|ice|burned|deforestation|wheat|maize|vegetation|"
      "industrial|car|solar panel|quarry|vine",
      '|');
  std::mt19937 random(1);
  for (const auto& [count, least] : {std::pair(2, 10.0), {5, 10.0}, {8, 8.0}, {12, 8.0}, {20, 6.0}}) {
    double worst = closest_pair(table_of(Names(count)));
    for (int draw = 0; draw < 60; ++draw) {
      for (size_t at = 0; at < names.size(); ++at) std::swap(names[at], names[random() % (at + 1)]);
      worst = std::min(worst, closest_pair(table_of({names.begin(), names.begin() + count})));
    }
    RecordProperty(std::to_string(count), std::to_string(worst));
    EXPECT_GT(worst, least) << count << " classes";
  }
  EXPECT_GT(closest_pair(table_of(Names(8))), 10);
}

TEST(ClassColors, NoTwoOfVeryManyClassesShareAColour) {
  Names names;
  while (names.size() < 600) names.push_back((names.size() % 2 == 0 ? "crop " : "x") + std::to_string(names.size()));
  std::set<Color> colors;
  for (const MapClass& each : table_of(names)) colors.insert(each.color);
  EXPECT_EQ(colors.size(), names.size());
}

}  // namespace
}  // namespace delta::imagery
