// Captions for pictures, in small block capitals that need no font file.
#pragma once

#include <string_view>

#include "imagery/pictures/picture.h"

namespace delta::imagery {

// With the space to the next letter.
inline constexpr Size kLetterSize{10, 12};

// Starts at the box's corner, and leaves out the letters that do not fit in it. Those beyond ASCII become '?'.
void draw_text(Picture& picture, const Window& box, std::string_view text, Color ink);

}  // namespace delta::imagery
