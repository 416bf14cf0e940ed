// What people and spreadsheets write in a field for a number, for a name, or for nothing.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace delta::imagery {

// "10", "+10", "010", "10.00" or "10,0", with any spaces around it.
std::optional<int64_t> whole_number_in(std::string_view text);

// With a decimal point or a decimal comma. "1,234" could be either, and is no number unless `comma_is_decimal`.
std::optional<double> decimal_in(std::string_view text, bool comma_is_decimal = false);

// "NA", "N/A", "null", "-" and the like, in any case.
bool means_missing(std::string_view text);

// Equal for names in UTF-8 that differ only in case, in their spaces, or in whether accents are characters of their
// own. It is for comparing, not for showing.
std::u32string folded_name(std::string_view name);

}  // namespace delta::imagery
