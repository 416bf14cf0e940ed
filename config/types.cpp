#include "config/types.h"

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <map>

#include "base/files/buckets.h"
#include "base/url_secrets.h"
#include "base/wording.h"
#include "config/yaml.h"

namespace delta::config {
namespace {

// Quotes around a number are forgiven.
double read_number(const Value& value) {
  const Value plain = value.is_text() ? Value::unquoted(value.text()) : value;
  if (plain.is_numeric() && std::isfinite(plain.number())) return plain.number();
  const bool has_comma = value.is_text() && value.text().find(',') != std::string::npos;
  throw Mismatch{value, has_comma ? "write numbers with a decimal point and no separators" : ""};
}

std::string limits_in_words(const Range& range) {
  const bool has_low = range.low > -kUnbounded;
  const bool has_high = range.high < kUnbounded;
  const char* up_to = range.excludes_high ? "below " : "";
  if (has_low && range.excludes_low) {
    return fmt::format(" above {}", range.low) + (has_high ? fmt::format(" and up to {}{}", up_to, range.high) : "");
  }
  if (has_low && has_high) return fmt::format(" from {} to {}{}", range.low, up_to, range.high);
  if (has_low) return fmt::format(" of {} or more", range.low);
  return has_high ? fmt::format(" up to {}{}", up_to, range.high) : "";
}

JsonShape shape_within(const char* type, const Range& range) {
  return [type, range] {
    Value limits = Value::map({{"type", type}});
    if (range.low > -kUnbounded) limits[range.excludes_low ? "exclusiveMinimum" : "minimum"] = range.low;
    if (range.high < kUnbounded) limits[range.excludes_high ? "exclusiveMaximum" : "maximum"] = range.high;
    return limits;
  };
}

JsonShape pair_of(const JsonShape& item) {
  return [item] {
    Value either = one_or_more(item)();
    either["minItems"] = 2;
    either["maxItems"] = 2;
    return either;
  };
}

// Adds up terms such as "1h 30m". A number alone has the unit "".
double sum_of_terms(const Value& value, const std::map<std::string, double>& units) {
  if (!value.is_scalar()) throw Mismatch{value};
  std::string text = lower_case(value.text());
  std::erase(text, ' ');
  double sum = 0;
  for (size_t at = 0; at < text.size();) {
    double amount = 0;
    const auto [end, problem] = std::from_chars(text.data() + at, text.data() + text.size(), amount);
    const size_t unit_start = end - text.data();
    const size_t unit_end = std::min(text.find_first_of("0123456789", unit_start), text.size());
    const auto unit = units.find(text.substr(unit_start, unit_end - unit_start));
    if (problem != std::errc{} || unit == units.end() || (unit->first.empty() && at > 0)) throw Mismatch{value};
    sum += amount * unit->second;
    at = unit_end;
  }
  if (text.empty() || !(sum >= 0 && sum < 1e18)) throw Mismatch{value};
  return sum;
}

uint32_t read_color(const Value& value) {
  if (value.is_list() && value.items().size() == 3) {
    uint32_t bits = 0;
    for (const Value& part : value.items()) bits = bits << 8 | static_cast<uint32_t>(integer(0, 255).part(part));
    return bits;
  }
  if (value.is_text() && value.text().size() == 7 && value.text()[0] == '#') {
    const Value bits = Value::unquoted("0x" + value.text().substr(1));
    if (bits.is_numeric()) return static_cast<uint32_t>(bits.integer());
  }
  // Six bare digits, such as 008000, are far more likely hexadecimal than decimal.
  if (value.text().size() == 6 && value.text()[0] == '0' && !value.text().starts_with("0x")) throw Mismatch{value};
  return static_cast<uint32_t>(integer(0, 0xFFFFFF).read(value));
}

std::string read_path(const Value& value) {
  if (!value.is_scalar() || value.text().empty()) throw Mismatch{value};
  const std::string& written = value.text();
  if (is_bucket_url(written)) return normal_bucket_url(written);
  if (written.find("://") != std::string::npos || is_connection_string(written)) return written;
  const char* home = std::getenv("HOME");
  if (written.starts_with("~/") && home != nullptr) return home + written.substr(1);
  const auto& source = value.location().source;
  const std::string joined = source ? (std::filesystem::path(source->folder) / written).string() : written;
  return is_bucket_url(joined) ? normal_bucket_url(joined) : joined;
}

}  // namespace

JsonShape shape(std::string yaml) {
  return [yaml = std::move(yaml)] { return parse_yaml(yaml); };
}

JsonShape one_or_more(JsonShape item) {
  return [item = std::move(item)] {
    return Value::map({{"anyOf", Value::list({item(), Value::map({{"type", "array"}, {"items", item()}})})}});
  };
}

Type<bool> boolean() {
  return {{"true or false", shape("{enum: [true, false, 'yes', 'no', 'on', 'off']}")}, [](const Value& value) {
            const std::string word = value.is_scalar() ? lower_case(value.text()) : "";
            if (word == "true" || word == "yes" || word == "on") return true;
            if (word == "false" || word == "no" || word == "off") return false;
            throw Mismatch{value};
          }};
}

Type<int64_t> integer(int64_t low, int64_t high) {
  const Range range{low == INT64_MIN ? -kUnbounded : static_cast<double>(low),
                    high == INT64_MAX ? kUnbounded : static_cast<double>(high)};
  return {{"a whole number" + limits_in_words(range), shape_within("integer", range)}, [low, high](const Value& value) {
            int64_t whole = value.integer();
            if (value.kind() != Value::Kind::integer) {
              const double number = read_number(value);
              if (number != std::floor(number) || std::abs(number) > 0x1p53) throw Mismatch{value};
              whole = static_cast<int64_t>(number);
            }
            if (whole < low || whole > high) throw Mismatch{value};
            return whole;
          }};
}

Type<double> number(Range range) {
  return {{"a number" + limits_in_words(range), shape_within("number", range)}, [range](const Value& value) {
            const double number = read_number(value);
            if (range.excludes_low ? number <= range.low : number < range.low) throw Mismatch{value};
            if (range.excludes_high ? number >= range.high : number > range.high) throw Mismatch{value};
            return number;
          }};
}

Type<std::string> text() {
  return {{"text", shape("{type: [string, number]}")}, [](const Value& value) {
            if (!value.is_scalar()) throw Mismatch{value};
            return value.text();
          }};
}

Type<std::string> one_of(std::vector<std::string> words) {
  const std::string listed = words.size() == 1 ? words[0] : "one of " + join(words);
  return {{listed,
           [words] {
             return Value::map({{"enum", list_of(words)}});
           }},
          [words](const Value& value) {
            if (!value.is_scalar()) throw Mismatch{value};
            for (const std::string& word : words) {
              if (lower_case(word) == lower_case(value.text())) return word;
            }
            throw Mismatch{value, nearest_name(value.text(), words) ? suggest_name(value.text(), words) : ""};
          }};
}

Type<std::array<int64_t, 2>> integer_pair(int64_t low, int64_t high) {
  const Type<int64_t> one = integer(low, high);
  return {{one.description.words + ", or a list of two", pair_of(one.description.shape)}, [one](const Value& value) {
            if (!value.is_list()) return std::array{one.read(value), one.read(value)};
            if (value.items().size() != 2) throw Mismatch{value};
            return std::array{one.read(value.items()[0]), one.read(value.items()[1])};
          }};
}

Type<double> duration() {
  return {{"a time such as 90s, 5m or 1h30m", shape("{type: [string, number]}")}, [](const Value& value) {
            const double seconds =
                sum_of_terms(value, {{"", 1}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}});
            if (seconds <= 0) throw Mismatch{value};
            return seconds;
          }};
}

Type<int64_t> byte_size() {
  return {{"a size such as 512MB or 2GB", shape("{type: [string, number]}")}, [](const Value& value) {
            const std::map<std::string, double> units = {{"", 1e6},    {"kb", 1e3},     {"mb", 1e6},    {"gb", 1e9},
                                                         {"tb", 1e12}, {"mib", 0x1p20}, {"gib", 0x1p30}};
            return static_cast<int64_t>(sum_of_terms(value, units));
          }};
}

Type<uint32_t> color() {
  return {{"a colour such as '#2e8b57', 0x2e8b57 or [46, 139, 87]", shape("{type: [string, integer, array]}")},
          read_color};
}

Type<std::string> path() {
  return {{.words = "a path", .shape = shape("{type: [string, number]}"), .holds_paths = true}, read_path};
}

Type<Value> any(std::string words) {
  return {{std::move(words)}, [](const Value& value) { return value; }};
}

Type<Value> any_map(std::string words) {
  return {{std::move(words), shape("{type: object}")}, [](const Value& value) {
            if (!value.is_map()) throw Mismatch{value};
            return value;
          }};
}

}  // namespace delta::config
