#include "config/value.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "base/url_secrets.h"
#include "base/wording.h"

namespace delta::config {
namespace {

template <class Number, class... Base>
std::optional<Number> parse_all(std::string_view digits, Base... base) {
  Number number{};
  const auto [end, problem] = std::from_chars(digits.data(), digits.data() + digits.size(), number, base...);
  if (problem != std::errc{} || end != digits.data() + digits.size()) return std::nullopt;
  return number;
}

// Leading zeros do not mean octal: 010 is ten, as in YAML 1.2.
std::optional<Value> parse_number(std::string_view spelling) {
  const int sign = spelling.starts_with('-') ? -1 : 1;
  if (spelling.starts_with('-') || spelling.starts_with('+')) spelling.remove_prefix(1);
  std::string digits = lower_case(spelling);
  if (digits == ".inf") return Value(sign * std::numeric_limits<double>::infinity());
  if (digits == ".nan") return Value(std::numeric_limits<double>::quiet_NaN());
  if (digits.empty() || !(std::isdigit(static_cast<unsigned char>(digits[0])) || digits[0] == '.')) return std::nullopt;

  std::erase(digits, '_');
  if (digits.starts_with("0x")) {
    const auto whole = parse_all<int64_t>(std::string_view(digits).substr(2), 16);
    return whole && *whole >= 0 ? std::optional<Value>(sign * *whole) : std::nullopt;
  }
  if (const auto whole = parse_all<int64_t>(digits)) return Value(sign * *whole);
  if (const auto number = parse_all<double>(digits)) return Value(sign * *number);
  return std::nullopt;
}

// The shortest spelling that reads back as the same number, and not as an integer.
std::string spell(double number) {
  if (std::isnan(number)) return ".nan";
  if (std::isinf(number)) return number > 0 ? ".inf" : "-.inf";
  const std::string text = fmt::format("{}", number);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

}  // namespace

Location Location::named(std::string name) { return {std::make_shared<Source>(Source{.name = std::move(name)})}; }

std::string Location::text() const {
  if (!source) return {};
  const std::string place = line > 0 ? fmt::format("{}:{}", source->name, line) : source->name;
  return used_at && used_at->source ? fmt::format("{} (used at {})", place, used_at->text()) : place;
}

Error Location::error(const std::string& message, std::string hint) const {
  return Error(source ? text() + ": " + message : message, std::move(hint));
}

Value::Value() = default;
Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value& Value::operator=(const Value& other) = default;
Value& Value::operator=(Value&& other) noexcept = default;
Value::~Value() = default;

Value::Value(bool flag) : kind_(Kind::boolean), whole_(flag), text_(flag ? "true" : "false") {}

Value::Value(int64_t whole)
    : kind_(Kind::integer), whole_(whole), number_(static_cast<double>(whole)), text_(std::to_string(whole)) {}

Value::Value(double number) : kind_(Kind::number), number_(number), text_(spell(number)) {}

Value::Value(std::string text) : kind_(Kind::text), text_(std::move(text)) {}

Value Value::list(std::vector<Value> items) {
  Value value;
  value.kind_ = Kind::list;
  value.items_ = std::move(items);
  return value;
}

Value Value::map() { return map({}); }

Value Value::map(std::vector<Member> members) {
  Value value;
  value.kind_ = Kind::map;
  value.members_ = std::move(members);
  return value;
}

Value Value::unquoted(std::string spelling, Location location) {
  const std::string word = lower_case(spelling);
  Value value;
  if (word == "true" || word == "false") {
    value = Value(word == "true");
  } else if (!word.empty() && word != "~" && word != "null") {
    value = parse_number(spelling).value_or(Value(spelling));
  }
  value.text_ = std::move(spelling);
  value.location_ = std::move(location);
  return value;
}

const Value* Value::find(std::string_view key) const {
  const auto found = std::ranges::find(members_, key, &Member::key);
  return found == members_.end() ? nullptr : &found->value;
}

const Value& Value::at(std::string_view key) const {
  static const Value nothing;
  const Value* found = find(key);
  return found == nullptr ? nothing : *found;
}

Value& Value::operator[](std::string_view key) {
  if (is_null()) kind_ = Kind::map;
  DELTA_ASSERT(is_map());
  const auto found = std::ranges::find(members_, key, &Member::key);
  if (found != members_.end()) return found->value;
  members_.push_back({std::string(key), {}});
  return members_.back().value;
}

Value& Value::locate(Location location) {
  location_ = std::move(location);
  return *this;
}

std::string Value::describe() const {
  constexpr size_t kLongest = 60;
  if (is_null()) return "nothing";
  if (is_list()) return "a list of " + count_of(std::ssize(items_), "item");
  if (is_map()) return "a map of " + count_of(std::ssize(members_), "key");
  // Part of a password would no longer be known for one.
  std::string shown = name_without_secrets(text_);
  if (shown.size() > kLongest) shown = shown.substr(0, kLongest) + "...";
  return is_text() ? "'" + shown + "'" : shown;
}

bool Value::operator==(const Value& other) const {
  if (kind_ != other.kind_) return false;
  if (kind_ == Kind::number) return number_ == other.number_ || (std::isnan(number_) && std::isnan(other.number_));
  if (is_text()) return text_ == other.text_;
  return whole_ == other.whole_ && items_ == other.items_ && members_ == other.members_;
}

}  // namespace delta::config
