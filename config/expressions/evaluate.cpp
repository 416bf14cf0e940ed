#include "config/expressions/evaluate.h"

#include <fmt/core.h>

#include <cstdlib>
#include <optional>

#include "base/collect.h"
#include "config/expressions/functions.h"
#include "config/expressions/operators.h"
#include "config/expressions/syntax.h"
#include "config/yaml.h"

namespace delta::config {
namespace {

using Kind = Expression::Kind;

constexpr const char* kEnvironment = "env";

Value environment_variable(const Value& name) {
  if (const char* value = std::getenv(as_text(name).c_str())) return value;
  throw Undefined(fmt::format("the environment variable {} is not set", as_text(name)),
                  fmt::format("set it, or write {{{{ env.{} | default(...) }}}}", as_text(name)));
}

class Evaluator {
 public:
  Evaluator(const LookUp& look_up, Budget& budget) : look_up_(look_up), budget_(budget) {}

  // What is undefined within a part is a mistake, which no `default` further out may hide.
  Value value_of(const Expression& expression) {
    try {
      return counted(expression);
    } catch (const Undefined& undefined) {
      throw Error(undefined.what(), undefined.hint());
    }
  }

 private:
  Value counted(const Expression& expression) {
    const Budget::Level level(budget_);
    Value value = compute(expression);
    budget_.spend_on(value);
    return value;
  }

  Value compute(const Expression& expression) {
    const std::vector<Expression>& operands = expression.operands;
    switch (expression.kind) {
      case Kind::literal: return expression.literal;
      case Kind::name:
      case Kind::subscript: return follow_keys(expression);
      case Kind::list: return Value::list(values_of(operands));
      case Kind::map: return map_of(values_of(operands));
      case Kind::slice: {
        const std::vector<Value> parts = values_of(operands);
        return slice(parts[0], parts[1], parts[2], parts[3]);
      }
      case Kind::call: return call(expression);
      case Kind::test: return test(expression);
      case Kind::unary:
        if (expression.name == "not") return !is_true(value_of(operands[0]));
        return combine(expression.name, 0, value_of(operands[0]), budget_);
      case Kind::binary: return binary(expression);
      case Kind::comparison: return holds(operands);
      case Kind::conditional: return value_of(operands[is_true(value_of(operands[0])) ? 1 : 2]);
      case Kind::text: break;
    }
    return joined(operands);
  }

  std::vector<Value> values_of(const std::vector<Expression>& expressions) {
    return collect(expressions, [this](const Expression& expression) { return value_of(expression); });
  }

  std::optional<Value> value_if_defined(const Expression& expression) {
    try {
      return counted(expression);
    } catch (const Undefined&) {
      return std::nullopt;
    }
  }

  static Value map_of(const std::vector<Value>& keys_and_values) {
    Value map = Value::map();
    for (size_t at = 0; at < keys_and_values.size(); at += 2) {
      const std::string key = as_text(keys_and_values[at]);
      if (map.find(key) != nullptr) throw Error(fmt::format("the key '{}' is given twice", key), "keep one of them");
      map[key] = keys_and_values[at + 1];
    }
    return map;
  }

  Value follow_keys(const Expression& expression) {
    std::vector<Value> keys;
    const Expression* root = &expression;
    for (; root->kind == Kind::subscript; root = &root->operands[0]) {
      keys.insert(keys.begin(), value_of(root->operands[1]));
    }
    const bool is_environment = root->kind == Kind::name && root->name == kEnvironment && !keys.empty();
    if (root->kind == Kind::name && !is_environment) return look_up_(root->name, keys);
    Value value = is_environment ? environment_variable(keys[0]) : value_of(*root);
    for (size_t at = is_environment ? 1 : 0; at < keys.size(); ++at) value = subscript(value, keys[at]);
    return value;
  }

  std::vector<Member> arguments_after(Value subject, const Expression& call) {
    std::vector<Member> arguments = {{call.operands[0].keyword, std::move(subject)}};
    for (size_t at = 1; at < call.operands.size(); ++at) {
      arguments.push_back({call.operands[at].keyword, value_of(call.operands[at])});
    }
    return arguments;
  }

  Value call(const Expression& expression) {
    const std::vector<Expression>& operands = expression.operands;
    if (operands.empty()) return call_filter(expression.name, {}, budget_);
    if (expression.name == kEnvironment && operands.size() <= 2) {
      const Value name = value_of(operands[0]);
      const bool falls_back = operands.size() == 2 && std::getenv(as_text(name).c_str()) == nullptr;
      return falls_back ? value_of(operands[1]) : environment_variable(name);
    }
    const bool is_default = expression.name == "default" || expression.name == "d";
    const std::optional<Value> subject = is_default ? value_if_defined(operands[0]) : value_of(operands[0]);
    if (!subject) return operands.size() > 1 ? value_of(operands[1]) : Value("");
    return call_filter(is_default ? "default" : expression.name, arguments_after(*subject, expression), budget_);
  }

  bool test(const Expression& expression) {
    const Expression& operand = expression.operands[0];
    const bool asks_if_defined = expression.name == "defined" || expression.name == "undefined";
    const std::optional<Value> subject = asks_if_defined ? value_if_defined(operand) : value_of(operand);
    if (!subject) return expression.name == "undefined";
    return call_test(expression.name, arguments_after(*subject, expression), budget_);
  }

  Value binary(const Expression& expression) {
    Value left = value_of(expression.operands[0]);
    if (expression.name != "and" && expression.name != "or") {
      return combine(expression.name, left, value_of(expression.operands[1]), budget_);
    }
    return is_true(left) == (expression.name == "or") ? left : value_of(expression.operands[1]);
  }

  bool holds(const std::vector<Expression>& chain) {
    Value left = value_of(chain[0]);
    for (size_t at = 1; at < chain.size(); ++at) {
      Value right = value_of(chain[at].operands[0]);
      if (!compare(chain[at].name, left, right, budget_)) return false;
      left = std::move(right);
    }
    return true;
  }

  std::string joined(const std::vector<Expression>& pieces) {
    std::string text;
    for (const Expression& piece : pieces) {
      const Value value = value_of(piece);
      // 'x if condition' without an else adds nothing.
      if (!value.is_null() || piece.kind != Kind::conditional) text += as_text(value);
    }
    return text;
  }

  const LookUp& look_up_;
  Budget& budget_;
};

Value read_as_yaml(const std::string& text, Budget& budget) {
  if (text.empty()) return text;
  if (text.front() != '[' || text.back() != ']') return Value::unquoted(text);
  Value list;
  try {
    list = parse_yaml(text);
  } catch (const Error&) {
    return text;  // a glob such as [ab]*[0-9]
  }
  budget.spend_on(list);
  return list;
}

}  // namespace

Value evaluate(const std::string& text, const LookUp& look_up, Budget& budget) {
  // Parsing takes about as long for each character as evaluating does for a value.
  budget.spend(static_cast<double>(text.size()) / 4);
  // YAML's '>' and '|' leave a line break at the end.
  const Expression expression =
      parse_expressions(std::string_view(text).substr(0, text.size() - (text.ends_with('\n') ? 1 : 0)));
  Value value = Evaluator(look_up, budget).value_of(expression);
  const bool stays_text = expression.kind == Kind::call && expression.name == "string";
  return value.is_text() && !stays_text ? read_as_yaml(value.text(), budget) : value;
}

}  // namespace delta::config
