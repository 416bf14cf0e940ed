#include "config/expressions/syntax.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/wording.h"
#include "config/expressions/tokens.h"

namespace delta::config {
namespace {

using Kind = Expression::Kind;

Expression literal(Value value) { return {.literal = std::move(value)}; }

template <class... Operands>
Expression node(Kind kind, std::string name, Operands... operands) {
  Expression made{kind, std::move(name)};
  (made.operands.push_back(std::move(operands)), ...);
  return made;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : tokens_(tokenize(text)) {}

  Expression parse_all() {
    Expression whole = pieces();
    if (peek().kind != Token::Kind::end) refuse_statement();
    return whole;
  }

 private:
  using Rule = Expression (Parser::*)();

  const Token& peek(size_t ahead = 0) const { return tokens_[std::min(at_ + ahead, tokens_.size() - 1)]; }

  bool sees(std::string_view text, size_t ahead = 0) const {
    const Token& token = peek(ahead);
    return (token.kind == Token::Kind::symbol || token.kind == Token::Kind::word) && token.text == text;
  }

  bool takes(std::string_view first, std::string_view second = {}) {
    if (!sees(first) || (!second.empty() && !sees(second, 1))) return false;
    at_ += second.empty() ? 1 : 2;
    return true;
  }

  std::optional<std::string> take_one_of(std::initializer_list<const char*> words) {
    for (const char* word : words) {
      if (takes(word)) return word;
    }
    return std::nullopt;
  }

  [[noreturn]] void refuse(const std::string& expected) const {
    const std::string found = peek().kind == Token::Kind::end ? "the end" : "'" + peek().text + "'";
    throw Error(fmt::format("expected {}, but found {}", expected, found));
  }

  [[noreturn]] void refuse_statement() const {
    throw Error(fmt::format("'{{% {} %}}' cannot stand here", peek(1).text),
                "the only statements are if, elif, else and endif; layers are repeated with 'for' and 'for_each'");
  }

  void expect(std::string_view text) {
    if (!takes(text)) refuse(fmt::format("'{}'", text));
  }

  std::string word() {
    if (peek().kind != Token::Kind::word) refuse("a name");
    return tokens_[at_++].text;
  }

  // Every recursion goes through here.
  Expression nested(Rule rule) {
    if (++depth_ > kMaxDepth) throw Error(fmt::format("it is nested over the limit of {} levels", kMaxDepth));
    Expression inner = (this->*rule)();
    --depth_;
    return inner;
  }

  // Up to the end, or to a statement that is not 'if'.
  Expression pieces() {
    Expression joined{Kind::text};
    while (true) {
      if (peek().kind == Token::Kind::outside) {
        joined.operands.push_back(literal(tokens_[at_++].text));
      } else if (takes("{{")) {
        joined.operands.push_back(expression());
        expect("}}");
      } else if (takes("{%", "if")) {
        joined.operands.push_back(nested(&Parser::if_statement));
      } else {
        return joined.operands.size() == 1 ? std::move(joined.operands[0]) : std::move(joined);
      }
    }
  }

  Expression if_statement() {
    Expression condition = expression();
    expect("%}");
    Expression then = pieces();
    if (takes("{%", "elif")) {
      return node(Kind::conditional, "", std::move(condition), std::move(then), nested(&Parser::if_statement));
    }
    Expression otherwise = literal("");
    if (takes("{%", "else")) {
      expect("%}");
      otherwise = pieces();
    }
    if (peek().kind == Token::Kind::end) refuse("'{% endif %}'");
    if (!takes("{%", "endif")) refuse_statement();
    expect("%}");
    return node(Kind::conditional, "", std::move(condition), std::move(then), std::move(otherwise));
  }

  Expression expression() { return nested(&Parser::conditional); }

  Expression conditional() {
    Expression then = either();
    if (!takes("if")) return then;
    Expression condition = either();
    return node(Kind::conditional, "", std::move(condition), std::move(then),
                takes("else") ? expression() : literal({}));
  }

  Expression chain(Rule operand, std::initializer_list<const char*> operators) {
    Expression left = (this->*operand)();
    while (const auto symbol = take_one_of(operators)) {
      left = node(Kind::binary, *symbol, std::move(left), (this->*operand)());
    }
    return left;
  }

  Expression either() { return chain(&Parser::both, {"or"}); }
  Expression both() { return chain(&Parser::negation, {"and"}); }
  Expression negation() { return takes("not") ? node(Kind::unary, "not", nested(&Parser::negation)) : comparison(); }

  Expression comparison() {
    Expression all = node(Kind::comparison, "", sum());
    while (const auto symbol = takes("not", "in") ? "not in" : take_one_of({"==", "!=", "<", "<=", ">", ">=", "in"})) {
      all.operands.push_back(node(Kind::unary, *symbol, sum()));
    }
    return all.operands.size() == 1 ? std::move(all.operands[0]) : std::move(all);
  }

  Expression sum() { return chain(&Parser::concatenation, {"+", "-"}); }
  Expression concatenation() { return chain(&Parser::product, {"~"}); }
  Expression product() { return chain(&Parser::power, {"*", "/", "//", "%"}); }
  Expression power() { return chain(&Parser::filtered, {"**"}); }

  Expression filtered() {
    Expression subject = signed_value();
    while (true) {
      if (takes("|")) {
        subject = with_arguments(node(Kind::call, word(), std::move(subject)));
      } else if (takes("is")) {
        const bool negated = takes("not");
        subject = with_arguments(node(Kind::test, word(), std::move(subject)));
        if (peek().kind == Token::Kind::number) subject.operands.push_back(atom());
        if (negated) subject = node(Kind::unary, "not", std::move(subject));
      } else {
        return subject;
      }
    }
  }

  Expression signed_value() {
    if (const auto sign = take_one_of({"-", "+"})) return node(Kind::unary, *sign, nested(&Parser::signed_value));
    Expression subject = atom();
    while (true) {
      if (takes("[")) {
        subject = subscript(std::move(subject));
      } else if (!takes(".")) {
        return subject;
      } else if (sees("(", 1)) {
        subject = with_arguments(node(Kind::call, word(), std::move(subject)));
      } else {
        Expression key = peek().kind == Token::Kind::number ? atom() : literal(word());
        subject = node(Kind::subscript, "", std::move(subject), std::move(key));
      }
    }
  }

  Expression subscript(Expression container) {
    const auto bound = [&] { return sees(":") || sees("]") ? literal({}) : expression(); };
    Expression made = node(Kind::subscript, "", std::move(container), sees(":") ? literal({}) : expression());
    if (takes(":")) {
      made.kind = Kind::slice;
      made.operands.push_back(bound());
      made.operands.push_back(takes(":") ? bound() : literal({}));
    }
    expect("]");
    return made;
  }

  template <class ReadItem>
  void items_until(std::string_view closing, ReadItem read_item) {
    while (!takes(closing)) {
      read_item();
      if (!takes(",") && !sees(closing)) refuse(fmt::format("',' or '{}'", closing));
    }
  }

  Expression with_arguments(Expression call) {
    if (!takes("(")) return call;
    items_until(")", [&] {
      const std::string keyword = sees("=", 1) ? word() : "";
      if (!keyword.empty()) expect("=");
      call.operands.push_back(expression());
      call.operands.back().keyword = keyword;
    });
    return call;
  }

  Expression atom() {
    const Token& token = peek();
    if (token.kind == Token::Kind::word) return named();
    if (token.kind == Token::Kind::number || token.kind == Token::Kind::quoted) {
      ++at_;
      return literal(token.kind == Token::Kind::number ? Value::unquoted(token.text) : Value(token.text));
    }
    Expression made{sees("{") ? Kind::map : Kind::list};
    const auto read_item = [&] { made.operands.push_back(expression()); };
    if (takes("[")) {
      items_until("]", read_item);
    } else if (takes("(")) {
      items_until(")", read_item);
      const Token& last = tokens_[at_ - 2];
      const bool ends_in_comma = last.kind == Token::Kind::symbol && last.text == ",";
      if (made.operands.size() == 1 && !ends_in_comma) return std::move(made.operands[0]);
    } else if (takes("{")) {
      items_until("}", [&] {
        read_item();
        expect(":");
        read_item();
      });
    } else {
      refuse("a value");
    }
    return made;
  }

  Expression named() {
    const std::string name = word();
    if (name == "true" || name == "True" || name == "false" || name == "False") {
      return literal(lower_case(name) == "true");
    }
    if (name == "none" || name == "None" || name == "null") return literal({});
    return sees("(") ? with_arguments(node(Kind::call, name)) : node(Kind::name, name);
  }

  std::vector<Token> tokens_;
  size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace

Expression parse_expressions(std::string_view text) {
  if (text.size() > kLongestExpression) {
    throw Error(fmt::format("it is over the limit of {} characters", format_count(kLongestExpression)),
                "move parts of it to settings");
  }
  return Parser(text).parse_all();
}

}  // namespace delta::config
