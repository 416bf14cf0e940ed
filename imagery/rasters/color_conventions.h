// The colours that readers of maps expect of a class, by its English name.
#pragma once

#include <optional>
#include <string>

#include "imagery/rasters/classes.h"

namespace delta::imagery {

struct ColorConvention {
  Color color = 0;
  bool is_absence = false;  // such as "background" or "non-forest", whose grey gives way to that of a road or a cloud

  bool operator==(const ColorConvention&) const = default;
};

// Green for "Forests", "mixed_forest" and "TreeCover", but grey for "non-forest". Unset for a name that has none.
std::optional<ColorConvention> color_convention_for(const std::string& name);

}  // namespace delta::imagery
