// Pictures of a landscape, its truth and its map, side by side.
#pragma once

#include <span>
#include <string>

#include "imagery/pictures/picture.h"
#include "workflows/demo/landscape.h"

namespace delta::ml {

// Shows `window`, with each pixel of the picture standing for `shrink` of the scene's along each side.
imagery::Picture draw_comparison(const Landscape& landscape, std::span<const int32_t> map,
                                 const imagery::Window& window, int64_t shrink, int64_t gap);

// For a colour terminal, at two pixels to a character. Without `true_color` it uses the 256-colour palette.
std::string as_half_blocks(const imagery::Picture& picture, bool true_color);
std::string legend_line(const imagery::ClassTable& classes, bool true_color);

}  // namespace delta::ml
