// What the operators of expressions do. They follow Python, but refuse what would hide a mistake, such as '8' * 2.
// All throw an Error without a place.
#pragma once

#include <string>
#include <string_view>

#include "config/expressions/budget.h"
#include "config/value.h"

namespace delta::config {

// A name or key that does not exist, which `default` and `is defined` catch.
class Undefined : public Error {
 public:
  using Error::Error;
};

bool is_true(const Value& value);
double as_number(const Value& value);
int64_t as_whole(const Value& value);
// As it stands within a longer text.
std::string as_text(const Value& value);
// The items of a list, the keys of a map, or the characters of a text.
std::vector<Value> as_items(const Value& value);
// Refuses a number that no whole number can hold.
Value whole_from(double number);

// + - * / // % ** ~
Value combine(std::string_view symbol, const Value& left, const Value& right, Budget& budget);
// == != < <= > >= in, not in
bool compare(std::string_view symbol, const Value& left, const Value& right, Budget& budget);

Value subscript(const Value& container, const Value& key);
// Each bound may be null.
Value slice(const Value& sequence, const Value& start, const Value& stop, const Value& step);

}  // namespace delta::config
