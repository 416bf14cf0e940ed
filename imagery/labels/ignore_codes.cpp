#include "imagery/labels/ignore_codes.h"

#include <algorithm>
#include <cstdint>
#include <numeric>

namespace delta::imagery {
namespace {

constexpr LabelCode kCustomary[] = {UINT8_MAX, 999, 9999, INT16_MAX, UINT16_MAX, 99999, INT32_MAX, UINT32_MAX};

bool is_customary(LabelCode code) { return std::ranges::count(kCustomary, code) > 0; }

}  // namespace

bool is_ignore_code(LabelCode code, std::vector<LabelCode> others, LabelEncoding encoding) {
  if (encoding == LabelEncoding::color) {
    // Values that were saved as RGB.
    if (!is_grey(code) || !std::ranges::all_of(others, is_grey)) return false;
    for (LabelCode& other : others) other &= 0xff;
    code &= 0xff;
  }
  if (!is_customary(code)) return false;
  std::erase_if(others, [&](LabelCode other) { return other >= code && is_customary(other); });
  if (others.size() < 2) return false;
  std::ranges::sort(others);
  if (code >= INT32_MAX || others.back() <= code / 6) return true;
  // Legends count in ones or tens, and stop well short of the code. Shades of grey are spread over the whole range.
  std::vector<LabelCode> steps(others.size());
  std::adjacent_difference(others.begin(), others.end(), steps.begin());
  std::sort(steps.begin() + 1, steps.end());
  const LabelCode usual_step = steps[1 + (steps.size() - 1) / 2];
  return usual_step <= 10 && code - others.back() > 2 * usual_step;
}

}  // namespace delta::imagery
