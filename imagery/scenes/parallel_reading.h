// Reads a large window of a scene on all of the process's sharing threads.
#pragma once

#include <functional>

#include "imagery/scenes/scene.h"

namespace delta::imagery {

// Reads the window in slices that fit a core's cache, and gives each to `use`, which may change it. `use` is called on
// several threads at once. The slices depend only on the scene and the window.
void read_in_slices(const Scene& scene, const Window& window, const std::function<void(Pixels&)>& use);

// Copies the pixels that both hold.
void copy_pixels(const Pixels& from, Pixels& to);

}  // namespace delta::imagery
