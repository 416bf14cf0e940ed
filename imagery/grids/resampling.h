// How values are brought from one grid onto another.
#pragma once

namespace delta::imagery {

enum class Resampling { nearest, bilinear, cubic, average };

}  // namespace delta::imagery
