#include "ml/opinions/masks.h"

#include <utility>

namespace delta::ml {
namespace {

void dilate_line(const uint8_t* from, uint8_t* to, int64_t length, int64_t step, int64_t radius) {
  int64_t last_set = -2 * radius - 1;
  for (int64_t ahead = 0; ahead < length + radius; ++ahead) {
    if (ahead < length && from[ahead * step] != 0) last_set = ahead;
    if (ahead >= radius) to[(ahead - radius) * step] = ahead - last_set <= 2 * radius ? 1 : 0;
  }
}

PixelMask inverted(PixelMask mask) {
  for (uint8_t& pixel : mask) pixel ^= 1;
  return mask;
}

}  // namespace

PixelMask dilated(PixelMask mask, imagery::Size size, int64_t radius) {
  if (radius == 0) return mask;
  PixelMask wider(mask.size());
  for (int64_t first = 0; first < size.area(); first += size.columns)
    dilate_line(&mask[first], &wider[first], size.columns, 1, radius);
  for (int64_t column = 0; column < size.columns; ++column)
    dilate_line(&wider[column], &mask[column], size.rows, size.columns, radius);
  return mask;
}

PixelMask opened(PixelMask mask, imagery::Size size, int64_t radius) {
  return dilated(inverted(dilated(inverted(std::move(mask)), size, radius)), size, radius);
}

}  // namespace delta::ml
