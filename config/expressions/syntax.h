// The syntax tree of a text with expressions. The grammar and its precedence are Jinja's.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/value.h"

namespace delta::config {

inline constexpr size_t kLongestExpression = 10'000;

struct Expression {
  enum class Kind {
    literal,
    name,
    list,
    map,        // keys and values in turn
    subscript,  // container, key; also for 'container.key'
    slice,      // list or text, start, stop, step
    call,       // of the function `name`; a filter or a method has its subject as the first operand
    test,       // 'operand is name'
    unary,      // `name` is the operator, here and below
    binary,
    comparison,   // a chain: the first operand, then a `unary` for each further one
    conditional,  // condition, then, otherwise
    text,         // pieces to join
  };
  Kind kind = Kind::literal;
  std::string name;
  std::vector<Expression> operands;
  Value literal;
  // Of an operand of a call that is given as 'keyword=value'.
  std::string keyword;
};

// A text that is one expression and nothing else gives that expression. Throws an Error without a place.
Expression parse_expressions(std::string_view text);

}  // namespace delta::config
