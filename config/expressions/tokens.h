// Cuts a text with Jinja's {{ expressions }} and {% statements %} into tokens.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace delta::config {

struct Token {
  enum class Kind {
    outside,  // what stands between the braces of one tag and the next
    symbol,   // an operator, a bracket, or one of {{ }} {% %}
    word,
    number,
    quoted,
    end,
  };
  Kind kind = Kind::end;
  std::string text;
};

// The last token is Kind::end. Throws an Error without a place.
std::vector<Token> tokenize(std::string_view text);

bool has_expression(std::string_view text);

// The length of the name with which `text` starts; 0 if it starts with none.
size_t name_length(std::string_view text);

}  // namespace delta::config
