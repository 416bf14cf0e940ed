// Tells which names are the same but for the way in which they were typed.
#pragma once

#include <string>
#include <string_view>

namespace delta::imagery {

// Equal for names in UTF-8 that differ only in case, in their spaces, or in whether accents are characters of their
// own. It is for comparing, not for showing.
std::u32string folded_name(std::string_view name);

}  // namespace delta::imagery
