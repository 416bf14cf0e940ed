#include "config/expressions/scope.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/wording.h"
#include "config/expressions/evaluate.h"
#include "config/expressions/operators.h"
#include "config/expressions/tokens.h"

namespace delta::config {
namespace {

// An error that has its place already. One in a setting must not be blamed on each expression that uses it.
class LocatedError : public Error {
 public:
  explicit LocatedError(const Error& error) : Error(error) {}
};

void relocate(Value& tree, const Location& location) {
  for_each_value(tree, [&](Value& value) { value.locate(location); });
}

// The text that evaluates to `text`.
std::string escaped(const std::string& text) {
  return has_expression(text) ? replace_all(text, "{", "{{ '{' }}") : text;
}

bool text_mentions(std::string_view text, const std::string& name) {
  if (!has_expression(text)) return false;
  while (!text.empty()) {
    const size_t length = name_length(text);
    if (text.substr(0, length) == name) return true;
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return false;
}

}  // namespace

Scope::Scope(Budget& budget, Kind kind, Value variables)
    : budget_(budget), kind_(kind), variables_(std::move(variables)) {
  for (const Member& member : variables_.members()) index_[member.key] = &member.value;
}

Scope::Scope(Scope& outer, Kind kind, Value variables) : Scope(outer.budget_, kind, std::move(variables)) {
  outer_ = &outer;
}

Value Scope::expand(const Value& tree, Scope* words, bool leaves_facts) {
  try {
    const Budget::Level level(budget_);
    if (tree.is_text()) return expand_text(tree, words, leaves_facts);
    if (!tree.is_list() && !tree.is_map()) return tree;
    Value expanded = tree.is_list() ? Value::list() : Value::map();
    for (const Value& item : tree.items()) expanded.items().push_back(expand(item, words, leaves_facts));
    std::set<std::string> keys;
    for (const Member& member : tree.members()) {
      const std::string key = expand_key(member);
      if (!keys.insert(key).second) {
        throw LocatedError(
            member.value.location().error(fmt::format("the key '{}' is given twice", key), "keep one of them"));
      }
      expanded.members().push_back({key, expand(member.value, words, leaves_facts)});
    }
    return std::move(expanded.locate(tree.location()));
  } catch (const LocatedError&) {
    throw;
  } catch (const Error& error) {
    throw LocatedError(tree.location().error(error.what(), error.hint()));
  }
}

std::string Scope::expand_key(const Member& member) {
  if (!has_expression(member.key)) return member.key;
  const Value key = evaluate_text(Value(member.key).locate(member.value.location()));
  if (key.is_scalar()) return key.text();
  throw LocatedError(key.location().error("a key must be a name or a number, but got " + key.describe()));
}

Value Scope::expand_text(const Value& text, Scope* words, bool leaves_facts) {
  budget_.spend(0, static_cast<double>(text.text().size()));
  if (has_expression(text.text())) return evaluate_text(text);
  const Scope* owner = words != nullptr ? words->owner_of_word(text.text()) : nullptr;
  if (owner == nullptr) return text;
  if (leaves_facts && owner->kind_ == Kind::facts && owner->index_.at(text.text())->is_null()) return text;
  Value value = words->look_up(text.text(), {});
  budget_.spend_on(value);
  // A param keeps its own place, which is where a wrong one is mended.
  if (!value.location().source) relocate(value, text.location());
  return value;
}

Value Scope::evaluate_text(const Value& text) {
  try {
    const auto find = [this](const std::string& name, std::span<const Value> keys) { return look_up(name, keys); };
    Value value = evaluate(text.text(), find, budget_);
    relocate(value, text.location());
    return value;
  } catch (const LocatedError&) {
    throw;
  } catch (const Error& error) {
    throw LocatedError(text.location().error(fmt::format("in {}: {}", text.describe(), error.what()), error.hint()));
  }
}

Scope* Scope::owner_of_word(const std::string& word) {
  if ((kind_ == Kind::params || kind_ == Kind::facts) && index_.contains(word)) return this;
  return outer_ != nullptr ? outer_->owner_of_word(word) : nullptr;
}

Value Scope::look_up(const std::string& name, std::span<const Value> keys) {
  for (Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    if (std::optional<Value> found = scope->look_up_own(name, keys)) return std::move(*found);
  }
  constexpr size_t kMostListed = 12;
  std::vector<std::string> names;
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    for (const auto& entry : scope->index_) names.push_back(entry.first);
  }
  budget_.spend(static_cast<double>(names.size()));
  const std::string known = names.empty() || names.size() > kMostListed ? "" : "; known here: " + join(names);
  throw Undefined(fmt::format("'{}' is not defined", name),
                  nearest_name(name, names) ? suggest_name(name, names)
                                            : "define it under 'settings', or put it in quotes if it is text" + known);
}

std::optional<Value> Scope::look_up_own(const std::string& name, std::span<const Value> keys) {
  const auto found = index_.find(name);
  if (found == index_.end() && (kind_ != Kind::settings || name != "settings")) return std::nullopt;
  const Value* definition = found != index_.end() ? found->second : &variables_;
  // In the params, 'width: "{{ width }}"' takes the setting of that name.
  if (kind_ == Kind::params && !open_.empty() && open_.back().first == definition) return std::nullopt;
  if (kind_ == Kind::facts && definition->is_null()) throw NotKnownYet{};
  read_.insert(name);

  std::string full_name = name;
  for (; !keys.empty() && definition->find(keys[0].text()) != nullptr; keys = keys.subspan(1)) {
    budget_.spend(static_cast<double>(definition->members().size()) / 64);
    definition = definition->find(keys[0].text());
    full_name += "." + keys[0].text();
  }
  Value value = is_lazy() ? expanded_definition(*definition, full_name) : *definition;
  if (!keys.empty()) budget_.spend_on(value);
  for (const Value& key : keys) value = subscript(value, key);
  return value;
}

const Value& Scope::expanded_definition(const Value& definition, const std::string& name) {
  if (const auto done = expanded_.find(&definition); done != expanded_.end()) return done->second;
  std::string cycle;
  for (const auto& [open, open_name] : open_) {
    if (open == &definition || !cycle.empty()) cycle += open_name + " -> ";
  }
  if (!cycle.empty()) {
    throw Error(fmt::format("'{}' depends on itself: {}{}", name, cycle, name), "give one of these a plain value");
  }
  open_.emplace_back(&definition, name);
  try {
    Value value = expand(definition, outer_, false);
    open_.pop_back();
    return expanded_[&definition] = std::move(value);
  } catch (...) {
    open_.pop_back();
    throw;
  }
}

Value with_expressions_escaped(Value tree) {
  for_each_value(tree, [](Value& value) {
    if (value.is_text()) value = Value(escaped(value.text())).locate(value.location());
    for (Member& member : value.members()) member.key = escaped(member.key);
  });
  return tree;
}

bool mentions_variable(const Value& tree, const std::string& name) {
  const auto in_item = [&](const Value& item) { return mentions_variable(item, name); };
  const auto in_member = [&](const Member& member) { return text_mentions(member.key, name) || in_item(member.value); };
  return text_mentions(tree.text(), name) || std::ranges::any_of(tree.items(), in_item) ||
         std::ranges::any_of(tree.members(), in_member);
}

}  // namespace delta::config
