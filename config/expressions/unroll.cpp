#include "config/expressions/unroll.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/wording.h"
#include "config/component.h"
#include "config/expressions/operators.h"
#include "config/expressions/tokens.h"
#include "config/json_schema.h"

namespace delta::config {
namespace {

std::string read_name(const Value& value) {
  if (!value.is_text() || value.text().empty() || name_length(value.text()) != value.text().size())
    throw Mismatch{value};
  return value.text();
}

Value read_list(const Value& value) {
  if (!value.is_list()) throw Mismatch{value, "start each item with '- ', or put them in [brackets]"};
  return value;
}

// Words are read as a boolean option reads them, so that an environment variable's 'no' is false.
bool read_condition(const Value& value) { return value.is_text() ? boolean().read(value) : is_true(value); }

const Type<std::string> kName{{.words = "a name of letters, digits and _", .shape = shape("{type: string}")},
                              read_name};
const Type<Value> kBody{{.words = "a list of layers", .shape = [] { return schema_reference("layers"); }}, read_list};

const Option<int64_t> kRange(integer(0), {.key = "range", .help = "How many times.", .required = true});
const Option<Value> kItems({{.words = "a list", .shape = shape("{type: array}")}, read_list},
                           {.key = "items", .help = "The values to go through.", .required = true});
const Option<std::string> kWithIndex(kName, {.key = "with_index",
                                             .default_value = "index",
                                             .help = "The variable that counts from 0."});
const Option<std::string> kLoopVariable(kName, {.key = "loop_var",
                                                .default_value = "item",
                                                .help = "The variable that holds each item."});
const Option<Value> kIterate(kBody,
                             {.key = "iterate", .help = "What is repeated.", .required = true, .expands_later = true});
const Option<bool> kCondition({{.words = "true or false", .shape = shape("{type: boolean}")}, read_condition},
                              {.key = "condition", .default_value = false, .help = "Chooses 'then' or 'else'."});
const Option<Value> kThen(kBody, {.key = "then", .required = true, .expands_later = true});
const Option<Value> kElse(kBody, {.key = "else", .default_value = Value::list(), .expands_later = true});

// The keys and list items of a tree, among which are the names of the templates that it calls.
void collect_words(const Value& tree, std::set<std::string>& words) {
  for (const Value& item : tree.items()) {
    if (item.is_text() && !has_expression(item.text())) words.insert(item.text());
    collect_words(item, words);
  }
  for (const Member& member : tree.members()) {
    words.insert(member.key);
    collect_words(member.value, words);
  }
}

// Gives a template's `name` to its last layer, or its `inputs` to its first.
void pass_on_argument(const Member& argument, const Component& call, Value& layer) {
  Component component = read_component(layer, "layer");
  if (component.arguments.is_null()) component.arguments = Value::map();
  if (!component.arguments.is_map()) return;  // its reader will say so
  if (component.arguments.find(argument.key) != nullptr) {
    throw call.location.error(fmt::format("the template '{}' is given '{}', but its {} has that already", call.name,
                                          argument.key, component.name),
                              fmt::format("remove one, or use {{{{ {} }}}} in the template", argument.key));
  }
  component.arguments[argument.key] = argument.value;
  layer = Value::map({{component.name, component.arguments.locate(component.location)}}).locate(component.location);
}

class Unroller {
 public:
  Unroller(const Value& templates, int64_t most_items) : templates_(templates), most_items_(most_items) {
    for (const Member& member : templates.members()) {
      if (member.value.is_list() || member.value.is_null()) continue;
      throw member.value.location().error(
          fmt::format("the template '{}' must be a list of layers, but got {}", member.key, member.value.describe()),
          "start each layer with '- '");
    }
  }

  void add_all(const Value& list, Scope& scope) {
    for (const Value& item : list.items()) add(item, scope);
  }

  std::vector<Value> take_items() { return std::move(items_); }

 private:
  void add(const Value& item, Scope& scope) {
    if (item.is_text()) return add_result_of(item, scope);
    Component component = read_component(item, "layer");
    component.name = scope.expand_key(item.members()[0]);
    const auto word = std::ranges::find(unrolling_words(), component.name, &NamedSchema::name);
    if (word != unrolling_words().end()) {
      Config arguments(word->arguments, "'" + word->name + "'");
      arguments.apply(component.arguments, &scope);
      arguments.check_expressions();
      arguments.check_required(component.location);
      if (word->name == "if") return add_branch(component, arguments, scope);
      return add_loop(component, arguments, scope);
    }
    if (has_template(component.name)) return add_template(component, scope);
    push(scope.expand_leaving_facts(item));
  }

  // A word, or an expression that gives a layer, a list of layers or nothing.
  void add_result_of(const Value& text, Scope& scope) {
    const Value result = scope.expand(text);
    for (const Value& item : result.is_list() ? result.items() : std::vector<Value>{result}) {
      if (item.is_text() && has_template(item.text())) {
        add_template(read_component(item, "layer"), scope);
      } else if (!item.is_null()) {
        push(item);
      }
    }
  }

  void add_branch(const Component& component, const Config& arguments, Scope& scope) {
    if (component.arguments.find(kCondition.key) == nullptr) {
      throw component.location.error("'condition' of 'if' is missing", "give it an expression");
    }
    add_within(component, arguments.value(arguments.get(kCondition) ? kThen : kElse), scope, {});
  }

  void add_loop(const Component& component, const Config& arguments, Scope& scope) {
    const bool has_items = component.name == "for_each";
    const int64_t count = has_items ? std::ssize(arguments.value(kItems).items()) : arguments.get(kRange);
    if (has_items && arguments.get(kLoopVariable) == arguments.get(kWithIndex)) {
      throw component.location.error("the item and the index of this loop have one name",
                                     "change loop_var or with_index");
    }
    for (int64_t index = 0; index < count; ++index) {
      Value variables = Value::map({{arguments.get(kWithIndex), index}});
      if (has_items) variables[arguments.get(kLoopVariable)] = arguments.value(kItems).items()[index];
      add_within(component, arguments.value(kIterate), scope, std::move(variables));
    }
  }

  void add_template(const Component& call, Scope& scope) {
    if (std::ranges::find(open_, call.name) != open_.end()) {
      throw call.location.error(
          fmt::format("the template '{}' uses itself: {} -> {}", call.name, join(open_, " -> "), call.name),
          "repeat layers with 'for'");
    }
    const Value arguments = scope.expand(call.arguments);
    check_arguments(call, arguments);
    Value body = templates_.at(call.name);
    const auto used_at = std::make_shared<Location>(Location{call.location.source, call.location.line});
    for_each_value(body, [&](Value& value) {
      value.locate({value.location().source, value.location().line, used_at});
    });

    const size_t first = items_.size();
    open_.push_back(call.name);
    const std::vector<Member> unread = add_within(call, body, scope, arguments);
    open_.pop_back();
    for (const Member& argument : unread) {
      if (!is_passed_on(argument.key) || items_.size() == first) continue;
      pass_on_argument(argument, call, argument.key == "name" ? items_.back() : items_[first]);
    }
  }

  void check_arguments(const Component& call, const Value& arguments) {
    if (!arguments.is_map() && !arguments.is_null()) {
      throw call.location.error(
          fmt::format("the arguments of the template '{}' must be a map, but got {}", call.name, arguments.describe()),
          "write them as in {filters: 32}");
    }
    for (const Member& argument : arguments.members()) {
      if (is_passed_on(argument.key) || used_.contains({call.name, argument.key})) continue;
      if (std::set<std::string> seen; !is_used_by(call.name, argument.key, seen)) {
        throw argument.value.location().error(
            fmt::format("the template '{}' does not use '{}'", call.name, argument.key),
            fmt::format("check its spelling; a template uses an argument as \"{{{{ {} }}}}\"", argument.key));
      }
      used_.emplace(call.name, argument.key);
    }
  }

  // A template sees its caller's variables, so those that it calls count too.
  bool is_used_by(const std::string& name, const std::string& variable, std::set<std::string>& seen) const {
    if (!has_template(name) || std::ssize(seen) > Budget::kMostLevels || !seen.insert(name).second) return false;
    std::set<std::string> called;
    collect_words(templates_.at(name), called);
    const auto uses_it = [&](const std::string& other) {
      return has_expression(other) ? mentions_variable(templates_, variable) : is_used_by(other, variable, seen);
    };
    return mentions_variable(templates_.at(name), variable) || std::ranges::any_of(called, uses_it);
  }

  // Gives the variables that nothing read.
  std::vector<Member> add_within(const Component& owner, const Value& list, Scope& outer, Value variables) {
    std::optional<Budget::Level> level;
    try {
      level.emplace(outer.budget());
      outer.budget().spend_on(list);
    } catch (const Error& error) {
      throw owner.location.error(error.what(), error.hint());
    }
    Scope inner(outer, Scope::Kind::values, variables);
    add_all(list, inner);
    std::erase_if(variables.members(), [&](const Member& member) { return inner.was_read(member.key); });
    return std::move(variables.members());
  }

  void push(Value item) {
    if (std::ssize(items_) == most_items_) {
      throw item.location().error(fmt::format("the network is over the limit of {} layers", format_count(most_items_)),
                                  "check the ranges of its loops");
    }
    items_.push_back(std::move(item));
  }

  bool has_template(const std::string& name) const { return templates_.at(name).is_list(); }
  static bool is_passed_on(const std::string& key) { return key == "name" || key == "inputs"; }

  const Value& templates_;
  int64_t most_items_;
  std::vector<Value> items_;
  std::vector<std::string> open_;                       // the templates that are being unrolled
  std::set<std::pair<std::string, std::string>> used_;  // templates, with arguments that they use
};

}  // namespace

Value unroll(const Value& list, const Value& templates, Scope& scope, int64_t most_items) {
  if (!list.is_list()) return scope.expand_leaving_facts(list);
  Unroller unroller(templates, most_items);
  unroller.add_all(list, scope);
  return std::move(Value::list(unroller.take_items()).locate(list.location()));
}

const std::vector<NamedSchema>& unrolling_words() {
  static const std::vector<NamedSchema> words = {{"for", {&kRange, &kWithIndex, &kIterate}},
                                                 {"for_each", {&kItems, &kLoopVariable, &kWithIndex, &kIterate}},
                                                 {"if", {&kCondition, &kThen, &kElse}}};
  return words;
}

}  // namespace delta::config
