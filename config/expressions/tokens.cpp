#include "config/expressions/tokens.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "base/error.h"

namespace delta::config {
namespace {

constexpr const char* kBlanks = " \t\n";
// Longer ones first.
constexpr std::array<std::string_view, 25> kSymbols = {"**", "//", "==", "!=", "<=", ">=", "+", "-", "*",
                                                       "/",  "%",  "~",  "<",  ">",  "=",  "|", ".", ",",
                                                       ":",  "(",  ")",  "[",  "]",  "{",  "}"};

bool is_digit(std::string_view text, size_t at) { return at < text.size() && text[at] >= '0' && text[at] <= '9'; }

size_t find_tag(std::string_view text) {
  size_t at = text.find('{');
  while (at != std::string_view::npos && text.substr(at, 2) != "{{" && text.substr(at, 2) != "{%") {
    at = text.find('{', at + 1);
  }
  return std::min(at, text.size());
}

class Tokenizer {
 public:
  explicit Tokenizer(std::string_view text) : rest_(text) {}

  std::vector<Token> run() {
    while (!rest_.empty()) {
      if (const size_t length = find_tag(rest_); length > 0) {
        take(Token::Kind::outside, length);
      } else {
        read_tag();
      }
    }
    tokens_.emplace_back();
    return std::move(tokens_);
  }

 private:
  void take(Token::Kind kind, size_t length) {
    tokens_.push_back({kind, std::string(rest_.substr(0, length))});
    rest_.remove_prefix(length);
  }

  void skip_blanks() { rest_.remove_prefix(std::min(rest_.find_first_not_of(kBlanks), rest_.size())); }

  // As in Jinja, a '-' at either end of a tag removes the blanks beside it.
  void read_tag() {
    const std::string closing = rest_.starts_with("{{") ? "}}" : "%}";
    const bool trims = rest_.substr(2).starts_with('-') && rest_.find_first_of(kBlanks) == 3;
    if (trims && !tokens_.empty() && tokens_.back().kind == Token::Kind::outside) {
      tokens_.back().text.erase(tokens_.back().text.find_last_not_of(kBlanks) + 1);
    }
    take(Token::Kind::symbol, 2);
    if (trims) rest_.remove_prefix(1);
    for (int open_braces = 0;;) {
      skip_blanks();
      if (rest_.empty()) throw Error(fmt::format("a closing '{}' is missing", closing));
      const bool trims_after = rest_.starts_with("-" + closing);
      if (open_braces == 0 && (trims_after || rest_.starts_with(closing))) {
        if (trims_after) rest_.remove_prefix(1);
        take(Token::Kind::symbol, 2);
        if (trims_after) skip_blanks();
        return;
      }
      open_braces += rest_[0] == '{' ? 1 : rest_[0] == '}' && open_braces > 0 ? -1 : 0;
      read_token();
    }
  }

  void read_token() {
    if (is_digit(rest_, 0)) return take(Token::Kind::number, number_length());
    if (const size_t length = name_length(rest_); length > 0) return take(Token::Kind::word, length);
    if (rest_[0] == '\'' || rest_[0] == '"') return read_quoted();
    for (const std::string_view symbol : kSymbols) {
      if (rest_.starts_with(symbol)) return take(Token::Kind::symbol, symbol.size());
    }
    throw Error(fmt::format("'{}' has no meaning in an expression", rest_[0]),
                "the logical operators are and, or, not");
  }

  size_t number_length() const {
    size_t at = 0;
    const auto skip_digits = [&] {
      while (is_digit(rest_, at) || (rest_.substr(at, 1) == "_" && is_digit(rest_, at + 1))) ++at;
    };
    skip_digits();
    // In 'grid.0.1' both numbers are indices.
    if (tokens_.back().kind == Token::Kind::symbol && tokens_.back().text == ".") return at;
    if (rest_.substr(at, 1) == "." && is_digit(rest_, at + 1)) {
      ++at;
      skip_digits();
    }
    if (rest_.find_first_of("eE", at) == at) {
      const size_t digits = at + (rest_.find_first_of("+-", at) == at + 1 ? 2 : 1);
      if (is_digit(rest_, digits)) at = digits;
      skip_digits();
    }
    return at;
  }

  // A backslash escapes only a quote or a backslash, so that Windows paths survive.
  void read_quoted() {
    std::string text;
    size_t at = 1;
    for (; at < rest_.size() && rest_[at] != rest_[0]; ++at) {
      if (rest_[at] == '\\' && at + 1 < rest_.size() && (rest_[at + 1] == rest_[0] || rest_[at + 1] == '\\')) ++at;
      text += rest_[at];
    }
    if (at == rest_.size()) throw Error("a quote is never closed");
    rest_.remove_prefix(at + 1);
    tokens_.push_back({Token::Kind::quoted, std::move(text)});
  }

  std::string_view rest_;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokenize(std::string_view text) { return Tokenizer(text).run(); }

bool has_expression(std::string_view text) { return find_tag(text) < text.size(); }

size_t name_length(std::string_view text) {
  // Bytes beyond ASCII are letters, as in 'höhe'.
  const auto is_letter = [](unsigned char letter) { return std::isalnum(letter) || letter == '_' || letter >= 0x80; };
  return is_digit(text, 0) ? 0 : std::ranges::find_if_not(text, is_letter) - text.begin();
}

}  // namespace delta::config
