// The values that labels use by custom for "no label", such as 255 beside classes of 0 to 20.
#pragma once

#include <vector>

#include "imagery/labels/labels.h"

namespace delta::imagery {

// Whether `code` is one of these among the `others` of its set, which may include it. 255 is a class beside 0 alone, or
// beside 0 and 128: those are shades of grey.
bool is_ignore_code(LabelCode code, std::vector<LabelCode> others, LabelEncoding encoding = LabelEncoding::index);

}  // namespace delta::imagery
