#include "config/expressions/operators.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/collect.h"
#include "base/wording.h"
#include "config/expressions/syntax.h"
#include "config/yaml.h"

namespace delta::config {
namespace {

bool is_whole(const Value& value) {
  return value.kind() == Value::Kind::integer || value.kind() == Value::Kind::boolean;
}

bool is_number(const Value& value) { return is_whole(value) || value.is_numeric(); }

[[noreturn]] void refuse_size() { throw Error("the result is too large, or is no real number"); }

int64_t whole_power(int64_t base, int64_t exponent) {
  if (base >= -1 && base <= 1) exponent = exponent == 0 ? 0 : 2 - exponent % 2;
  int64_t result = 1;
  for (; exponent > 0; --exponent) {
    if (__builtin_mul_overflow(result, base, &result)) refuse_size();
  }
  return result;
}

int64_t whole_arithmetic(std::string_view symbol, int64_t left, int64_t right) {
  if (symbol == "**") return whole_power(left, right);
  if (symbol == "//" || symbol == "%") {
    if (right == -1) return symbol == "%" ? 0 : whole_arithmetic("-", 0, left);
    // Python rounds down, where C++ rounds towards zero.
    const bool rounds_up = left % right != 0 && (left < 0) != (right < 0);
    return symbol == "%" ? left % right + (rounds_up ? right : 0) : left / right - (rounds_up ? 1 : 0);
  }
  int64_t result = 0;
  const bool overflows = symbol == "+"   ? __builtin_add_overflow(left, right, &result)
                         : symbol == "-" ? __builtin_sub_overflow(left, right, &result)
                                         : __builtin_mul_overflow(left, right, &result);
  if (overflows) refuse_size();
  return result;
}

double real_arithmetic(std::string_view symbol, double left, double right) {
  if (symbol == "+") return left + right;
  if (symbol == "-") return left - right;
  if (symbol == "*") return left * right;
  if (symbol == "/") return left / right;
  if (symbol == "**") return std::pow(left, right);
  double remainder = std::fmod(left, right);
  if (remainder != 0 && (remainder < 0) != (right < 0)) remainder += right;
  return symbol == "%" ? remainder : std::round((left - remainder) / right);
}

Value arithmetic(std::string_view symbol, const Value& left, const Value& right) {
  const double first = as_number(left);
  const double second = as_number(right);
  if (second == 0 && (symbol == "/" || symbol == "//" || symbol == "%")) throw Error("it divides by zero");
  if (is_whole(left) && is_whole(right) && symbol != "/" && (symbol != "**" || second >= 0)) {
    return whole_arithmetic(symbol, left.integer(), right.integer());
  }
  const double result = real_arithmetic(symbol, first, second);
  if (!std::isfinite(result)) refuse_size();
  return result;
}

Value repeated(const Value& list, int64_t times, Budget& budget) {
  budget.spend_on(list, static_cast<double>(std::max<int64_t>(times, 0)));
  Value result = Value::list();
  for (; times > 0; --times) result.items().insert(result.items().end(), list.items().begin(), list.items().end());
  return result;
}

// A number's text is taken for a mistake, since a comparison with an environment variable would never hold.
bool are_equal(const Value& left, const Value& right) {
  if (is_whole(left) && is_whole(right)) return left.integer() == right.integer();
  if (is_number(left) && is_number(right)) return as_number(left) == as_number(right);
  if (left.is_text() != right.is_text() && (is_number(left) || is_number(right))) {
    const Value& text = left.is_text() ? left : right;
    constexpr size_t kLongestNumber = 64;
    if (text.text().size() <= kLongestNumber && is_number(Value::unquoted(text.text()))) {
      throw Error(fmt::format("it compares the text {} with a value that is no text", text.describe()),
                  "convert one side with '| int', '| float', '| bool' or '| string'");
    }
  }
  if (left.is_list() && right.is_list()) return std::ranges::equal(left.items(), right.items(), are_equal);
  return left == right;
}

bool is_less(const Value& left, const Value& right) {
  if (left.is_text() && right.is_text()) return left.text() < right.text();
  if (is_whole(left) && is_whole(right)) return left.integer() < right.integer();
  return as_number(left) < as_number(right);
}

bool contains(const Value& container, const Value& wanted, Budget& budget) {
  if (container.is_text()) {
    budget.spend(0, static_cast<double>(container.text().size()) * static_cast<double>(wanted.text().size()) / 64);
    return container.text().find(as_text(wanted)) != std::string::npos;
  }
  if (container.is_map()) return container.find(as_text(wanted)) != nullptr;
  return std::ranges::any_of(as_items(container), [&](const Value& item) { return are_equal(item, wanted); });
}

}  // namespace

bool is_true(const Value& value) {
  if (is_number(value)) return as_number(value) != 0;
  if (!value.is_text()) return !value.items().empty() || !value.members().empty();
  // These are how a config or an environment variable says false.
  const std::string word = value.text().size() <= 5 ? lower_case(value.text()) : "long";
  return !word.empty() && word != "false" && word != "no" && word != "off" && word != "0";
}

double as_number(const Value& value) {
  if (is_whole(value)) return static_cast<double>(value.integer());
  if (value.is_numeric()) return value.number();
  throw Error(fmt::format("{}{} is not a number", value.is_text() ? "the text " : "", value.describe()),
              value.is_text() ? "convert text with '| int' or '| float', or join it with '~'" : "");
}

int64_t as_whole(const Value& value) {
  if (is_whole(value)) return value.integer();
  if (as_number(value) != std::floor(as_number(value))) {
    throw Error(fmt::format("{} is not a whole number", value.describe()), "divide with '//', or add '| int'");
  }
  return whole_from(as_number(value)).integer();
}

std::string as_text(const Value& value) {
  if (value.is_null()) throw Error("a value that is unset cannot be made text", "give it one with | default('', true)");
  return value.is_scalar() ? value.text() : to_yaml_line(value);
}

std::vector<Value> as_items(const Value& value) {
  if (value.is_list()) return value.items();
  if (!value.is_map() && !value.is_text()) throw Error(fmt::format("{} is not a list", value.describe()));
  if (value.text().size() > kLongestExpression) throw Error("the text is too long to be taken apart");
  std::vector<Value> items;
  for (const Member& member : value.members()) items.push_back(Value::unquoted(member.key));
  for (const std::string_view character : characters_of(value.text())) items.emplace_back(std::string(character));
  return items;
}

Value whole_from(double number) {
  if (!(std::abs(number) < 0x1p63)) refuse_size();
  return static_cast<int64_t>(number);
}

Value combine(std::string_view symbol, const Value& left, const Value& right, Budget& budget) {
  if (symbol == "~" || (symbol == "+" && left.is_text() && right.is_text())) return as_text(left) + as_text(right);
  if (symbol == "+" && left.is_list() && right.is_list()) {
    Value joined = left;
    joined.items().insert(joined.items().end(), right.items().begin(), right.items().end());
    return joined;
  }
  if (symbol == "*" && left.is_list()) return repeated(left, as_whole(right), budget);
  if (symbol == "*" && right.is_list()) return repeated(right, as_whole(left), budget);
  return arithmetic(symbol, left, right);
}

bool compare(std::string_view symbol, const Value& left, const Value& right, Budget& budget) {
  if (symbol == "==" || symbol == "!=") return are_equal(left, right) == (symbol == "==");
  if (symbol == "in" || symbol == "not in") return contains(right, left, budget) == (symbol == "in");
  const bool is_strictly = symbol[0] == '<' ? is_less(left, right) : is_less(right, left);
  return is_strictly || (symbol.ends_with('=') && are_equal(left, right));
}

Value subscript(const Value& container, const Value& key) {
  if (container.is_map()) {
    if (const Value* found = container.find(as_text(key))) return *found;
    const std::vector<std::string> keys = collect(container.members(), &Member::key);
    throw Undefined(fmt::format("there is no key {}", key.describe()), suggest_name(as_text(key), keys));
  }
  if (key.is_text()) throw Undefined(fmt::format("{} has no key {}", container.describe(), key.describe()));
  const std::vector<Value> items = as_items(container);
  const int64_t index = as_whole(key);
  if (index < -std::ssize(items) || index >= std::ssize(items)) {
    throw Undefined(fmt::format("{} has no item {}", container.describe(), index), "the first item is 0");
  }
  return items[index < 0 ? index + std::ssize(items) : index];
}

Value slice(const Value& sequence, const Value& start, const Value& stop, const Value& step) {
  const std::vector<Value> items = as_items(sequence);
  const int64_t size = std::ssize(items);
  const int64_t stride = step.is_null() ? 1 : std::clamp(as_whole(step), -size - 1, size + 1);
  if (stride == 0) throw Error("the step of a slice cannot be 0");
  const int64_t lowest = stride > 0 ? 0 : -1;
  const auto place = [&](const Value& bound, bool at_front) {
    if (bound.is_null()) return at_front ? lowest : lowest + size;
    return std::clamp(as_whole(bound) + (as_whole(bound) < 0 ? size : 0), lowest, lowest + size);
  };
  Value part = Value::list();
  std::string text;
  const int64_t end = place(stop, stride < 0);
  for (int64_t at = place(start, stride > 0); stride > 0 ? at < end : at > end; at += stride) {
    part.items().push_back(items[at]);
    text += items[at].text();
  }
  return sequence.is_text() ? Value(text) : part;
}

}  // namespace delta::config
