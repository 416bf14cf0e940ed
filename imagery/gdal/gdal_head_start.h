// Hides GDAL's start behind other work.
#pragma once

#include <future>

namespace delta::imagery {

// Registers the drivers and opens PROJ's database on another thread. Whatever needs them first waits for them, and the
// result's destructor waits too.
[[nodiscard]] std::future<void> give_gdal_a_head_start();

}  // namespace delta::imagery
