#include "config/expressions/functions.h"

#include <fmt/core.h>
#include <fmt/printf.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <optional>
#include <utility>

#include "base/collect.h"
#include "base/wording.h"
#include "config/expressions/operators.h"
#include "config/types.h"

namespace delta::config {
namespace {

struct Call {
  std::vector<Value> arguments;
  Budget& budget;

  const Value& operator[](size_t index) const { return arguments[index]; }
  std::string text(size_t index = 0) const { return as_text(arguments[index]); }
  bool is_less(const Value& left, const Value& right) const { return compare("<", left, right, budget); }
};

struct Parameter {
  std::string name;
  std::optional<Value> fallback;
};

struct Function {
  std::string name;
  Value (*run)(const Call&);
  // Those after the subject.
  std::vector<Parameter> parameters;
  bool takes_any_number = false;
};

Value read_as_number(const Value& value) {
  const Value number = value.is_text() ? Value::unquoted(value.text()) : value;
  if (value.is_text() && !number.is_numeric()) throw Error(fmt::format("{} is not a number", value.describe()));
  return number;
}

Value to_whole(const Call& call) {
  const Value number = read_as_number(call[0]);
  return number.kind() == Value::Kind::integer ? Value(number.integer()) : whole_from(as_number(number));
}

Value to_boolean(const Call& call) {
  if (!call[0].is_text()) return is_true(call[0]);
  if (const Value number = Value::unquoted(call.text()); number.is_numeric() || number.is_null())
    return is_true(number);
  try {
    return boolean().read(call[0]);
  } catch (const Mismatch&) {
    throw Error(fmt::format("{} is neither true nor false", call[0].describe()));
  }
}

Value round_number(const Call& call) {
  const std::string method = call.text(2);
  if (method != "common" && method != "ceil" && method != "floor") {
    throw Error(fmt::format("round has no method '{}'", method), "use common, ceil or floor");
  }
  const double scale = std::pow(10, std::clamp<int64_t>(as_whole(call[1]), -100, 100));
  const double scaled = as_number(call[0]) * scale;
  // Halves go to the even neighbour, as in Jinja.
  return (method == "ceil"    ? std::ceil(scaled)
          : method == "floor" ? std::floor(scaled)
                              : std::nearbyint(scaled)) /
         scale;
}

std::vector<Value> sorted(const Call& call, std::vector<Value> items) {
  std::ranges::stable_sort(items, [&](const Value& left, const Value& right) { return call.is_less(left, right); });
  return items;
}

// Of one list, or of several arguments.
Value extreme(const Call& call, int end) {
  return subscript(Value::list(sorted(call, call.arguments.size() == 1 ? as_items(call[0]) : call.arguments)), end);
}

Value sort_items(const Call& call) {
  return slice(Value::list(sorted(call, as_items(call[0]))), {}, {}, is_true(call[1]) ? -1 : 1);
}

Value sum_items(const Call& call) {
  Value total = 0;
  for (const Value& item : as_items(call[0])) total = combine("+", total, item, call.budget);
  return total;
}

Value count_from(const Call& call) {
  const int64_t start = call[1].is_null() ? 0 : as_whole(call[0]);
  const int64_t stop = as_whole(call[call[1].is_null() ? 0 : 1]);
  const int64_t step = as_whole(call[2]);
  if (step == 0) throw Error("the step of a range cannot be 0");
  call.budget.spend(
      std::max(0.0, (static_cast<double>(stop) - static_cast<double>(start)) / static_cast<double>(step)));
  Value list = Value::list();
  for (int64_t at = start; step > 0 ? at < stop : at > stop;) {
    list.items().emplace_back(at);
    if (__builtin_add_overflow(at, step, &at)) break;
  }
  return list;
}

Value joined(const std::vector<Value>& items, const std::string& separator, Budget& budget) {
  budget.spend(0, static_cast<double>(items.size()) * static_cast<double>(separator.size()));
  return join(collect(items, as_text), separator);
}

std::vector<Value> split_at(const std::string& text, const std::string& separator, Budget& budget) {
  if (separator.empty()) throw Error("the text to look for is empty");
  budget.spend(0, static_cast<double>(text.size()) * static_cast<double>(separator.size()) / 64);
  std::vector<Value> parts;
  for (size_t at = 0; at <= text.size();) {
    const size_t end = std::min(text.find(separator, at), text.size());
    budget.spend(1);
    parts.emplace_back(text.substr(at, end - at));
    at = end + separator.size();
  }
  return parts;
}

Value split_words(const Call& call) {
  std::vector<Value> parts = split_at(call.text(), call[1].is_null() ? " " : call.text(1), call.budget);
  if (call[1].is_null()) std::erase(parts, Value(""));
  return Value::list(std::move(parts));
}

Value replace_text(const Call& call) {
  return joined(split_at(call.text(), call.text(1), call.budget), call.text(2), call.budget);
}

Value upper_case(const Call& call) {
  std::string text = call.text();
  for (char& letter : text) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return text;
}

Value folder_of(const Call& call) {
  const size_t slash = call.text().rfind('/');
  return slash == std::string::npos ? "" : call.text().substr(0, std::max<size_t>(slash, 1));
}

// One field of printf, such as "%03d".
std::string format_field(const std::string& field, const Value& value) {
  constexpr size_t kLongestField = 7;  // bounds the width
  if (field.size() <= kLongestField) {
    try {
      if (field.back() == 's') return fmt::sprintf(field, as_text(value));
      if (field.back() == 'd' || field.back() == 'x') return fmt::sprintf(field, as_whole(value));
      if (field.find_first_of("feg") != std::string::npos) return fmt::sprintf(field, as_number(value));
    } catch (const fmt::format_error&) {
    }
  }
  throw Error(fmt::format("format has no field '{}'", field), "use fields such as %s, %02d and %.3f");
}

Value format_text(const Call& call) {
  const std::string pattern = call.text();
  std::string text;
  size_t next = 1;
  for (size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] != '%' || pattern[++at] == '%') {
      text += pattern[at];
      continue;
    }
    const size_t end = std::min(pattern.find_first_not_of("0123456789.+-", at), pattern.size());
    if (next == call.arguments.size()) throw Error("format has more fields than values");
    const std::string field = format_field(pattern.substr(at - 1, end - at + 2), call[next++]);
    call.budget.spend(0, static_cast<double>(field.size()));
    text += field;
    at = end;
  }
  if (next < call.arguments.size()) throw Error("format has more values than fields", "write fields as in '%02d'");
  return text;
}

const std::vector<Function>& filters() {
  static const std::vector<Function> all = {
      // The evaluator deals with a subject that is undefined.
      {"default",
       [](const Call& call) { return is_true(call[2]) && !is_true(call[0]) ? call[1] : call[0]; },
       {{"default_value", ""}, {"boolean", false}}},
      {"ternary", [](const Call& call) { return call[is_true(call[0]) ? 1 : 2]; }, {{"if_true"}, {"if_false"}}},
      {"int", to_whole},
      {"float", [](const Call& call) { return Value(as_number(read_as_number(call[0]))); }},
      {"bool", to_boolean},
      {"string", [](const Call& call) { return Value(call.text()); }},
      {"list", [](const Call& call) { return Value::list(as_items(call[0])); }},
      {"abs", [](const Call& call) { return combine("*", call[0], as_number(call[0]) < 0 ? -1 : 1, call.budget); }},
      {"round", round_number, {{"precision", 0}, {"method", "common"}}},
      {"min", [](const Call& call) { return extreme(call, 0); }, {}, true},
      {"max", [](const Call& call) { return extreme(call, -1); }, {}, true},
      {"sum", sum_items},
      {"range", count_from, {{"stop", Value()}, {"step", 1}}},
      {"length", [](const Call& call) { return Value(int64_t{std::ssize(as_items(call[0]))}); }},
      {"first", [](const Call& call) { return subscript(call[0], 0); }},
      {"last", [](const Call& call) { return subscript(call[0], -1); }},
      {"reverse", [](const Call& call) { return slice(call[0], {}, {}, -1); }},
      {"sort", sort_items, {{"reverse", false}}},
      {"join", [](const Call& call) { return joined(as_items(call[0]), call.text(1), call.budget); }, {{"d", ""}}},
      {"split", split_words, {{"sep", Value()}}},
      {"replace", replace_text, {{"old"}, {"new"}}},
      {"lower", [](const Call& call) { return Value(lower_case(call.text())); }},
      {"upper", upper_case},
      {"trim", [](const Call& call) { return Value(trimmed(call.text())); }},
      {"format", format_text, {}, true},
      {"basename", [](const Call& call) { return Value(call.text().substr(call.text().rfind('/') + 1)); }},
      {"dirname", folder_of}};
  return all;
}

Value is_divisible(const Call& call, const Value& divisor) {
  return !is_true(combine("%", call[0], divisor, call.budget));
}

const std::vector<Function>& tests() {
  static const std::vector<Function> all = {
      // The evaluator deals with a subject that is undefined.
      {"defined", [](const Call&) { return Value(true); }},
      {"undefined", [](const Call&) { return Value(false); }},
      {"none", [](const Call& call) { return Value(call[0].is_null()); }},
      {"number", [](const Call& call) { return Value(call[0].is_numeric()); }},
      {"string", [](const Call& call) { return Value(call[0].is_text()); }},
      {"even", [](const Call& call) { return is_divisible(call, 2); }},
      {"odd", [](const Call& call) { return Value(!is_divisible(call, 2).boolean()); }},
      {"divisibleby", [](const Call& call) { return is_divisible(call, call[1]); }, {{"num"}}}};
  return all;
}

std::vector<Value> bind_arguments(const Function& function, std::vector<Member> arguments) {
  std::vector<Parameter> slots = {{"value"}};
  slots.insert(slots.end(), function.parameters.begin(), function.parameters.end());
  if (function.takes_any_number) slots.resize(std::max(slots.size(), arguments.size()));
  if (arguments.size() > slots.size()) throw Error(fmt::format("{} is given too many arguments", function.name));
  for (size_t index = 0; index < arguments.size(); ++index) {
    const std::string& keyword = arguments[index].key;
    const auto slot = keyword.empty() ? slots.begin() + index : std::ranges::find(slots, keyword, &Parameter::name);
    if (slot == slots.end()) throw Error(fmt::format("{} does not take '{}'", function.name, keyword));
    slot->fallback = std::move(arguments[index].value);
  }
  std::vector<Value> values;
  for (Parameter& slot : slots) {
    if (!slot.fallback) throw Error(fmt::format("{} is given too few arguments", function.name));
    values.push_back(std::move(*slot.fallback));
  }
  return values;
}

Value call_one_of(const std::vector<Function>& functions, std::string_view what, const std::string& name,
                  std::vector<Member> arguments, Budget& budget) {
  const auto found = std::ranges::find(functions, name, &Function::name);
  if (found != functions.end()) return found->run({bind_arguments(*found, std::move(arguments)), budget});
  throw Error(fmt::format("there is no {} '{}'", what, name), suggest_name(name, collect(functions, &Function::name)));
}

}  // namespace

Value call_filter(const std::string& name, std::vector<Member> arguments, Budget& budget) {
  return call_one_of(filters(), "filter or function", name, std::move(arguments), budget);
}

bool call_test(const std::string& name, std::vector<Member> arguments, Budget& budget) {
  return call_one_of(tests(), "test", name, std::move(arguments), budget).boolean();
}

}  // namespace delta::config
