// The classes of a map: the user's own values, with names, colours and weights.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace delta::imagery {

using Color = uint32_t;  // 0xRRGGBB

inline bool is_grey(int64_t color) { return color == (color & 0xff) * 0x010101; }

// A class as the user gives it, with whatever they left out unset.
struct ClassDeclaration {
  int64_t value = 0;
  std::string name;
  std::optional<Color> color;
  std::optional<Color> label_color;
  std::optional<double> weight;
};

struct MapClass {
  int64_t value = 0;
  std::string name;
  Color color = 0;
  // Its colour in colour-coded labels. A trained model has these only if its labels were colour-coded.
  std::optional<Color> label_color;
  double weight = 1;
  // These two do not count in comparisons.
  bool has_default_color = false;
  std::string trained_name;  // if a config has renamed a trained model's class

  bool operator==(const MapClass& other) const;
};

// Sorted by value. A class's index here is its output of the network.
using ClassTable = std::vector<MapClass>;

// The class index of a pixel that has no label, or no valid imagery.
constexpr int32_t kNoClass = -1;

// Sorts the classes and fills in names and colours. Refuses repeated values and names, and weights that are
// negative or given for only some.
//
// A map's values have 32 bits. If any needs more, as EuroCrops' codes do, the classes are numbered in order, and each
// name opens with its code: "3301010101", or "3301010101 wheat".
ClassTable make_class_table(std::vector<ClassDeclaration> declarations);

// Whether it has another name than the one that is filled in.
bool has_name(const MapClass& entry);

// The number that opens a name, if that needs more than 32 bits.
std::optional<int64_t> long_code_in(const std::string& name);
// Whether the names hold the labels' codes, as above.
bool is_named_by_codes(const ClassTable& classes);
// The same classes in the same order, with the values and names that they have in the labels.
ClassTable with_label_values(ClassTable classes);

std::string format_color(Color color);  // "#3c1098"

}  // namespace delta::imagery
