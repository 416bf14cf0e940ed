// Chooses the colours of the classes that the user gave none.
#pragma once

#include "imagery/rasters/classes.h"

namespace delta::imagery {

// Colours the classes that have `has_default_color`. One with a common name gets its conventional colour, or a shade
// of it if that is taken; the others get a palette. Each is kept apart from all others, also for the colour-blind.
void choose_colors(ClassTable& classes);

}  // namespace delta::imagery
