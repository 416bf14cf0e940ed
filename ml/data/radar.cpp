#include "ml/data/radar.h"

#include <algorithm>
#include <array>

#include "base/wording.h"

namespace delta::ml {
namespace {

bool is_radar(const InputBand& band) {
  std::string words = " " + lower_case(band.name) + " ";
  std::ranges::replace_if(
      words, [](char letter) { return letter < 'a' || letter > 'z'; }, ' ');
  return std::ranges::any_of(std::array{" vv ", " vh ", " hh ", " hv "},
                             [&](const char* word) { return words.find(word) != std::string::npos; });
}

}  // namespace

bool has_radar(const InputDescription& inputs) { return std::ranges::any_of(inputs.bands, is_radar); }

}  // namespace delta::ml
