// The names that expressions can use, and the expansion of whole trees with them.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "config/config.h"
#include "config/expressions/budget.h"

namespace delta::config {

// Thrown when an expression needs a fact that only the data can give.
struct NotKnownYet {};

class Scope final : public Expander {
 public:
  enum class Kind {
    values,    // taken as they are
    settings,  // expanded when first used, so they may refer to one another in any order; also 'settings.name'
    params,    // likewise, and a text that is just the name stands for the value, as in NASA DELTA
    facts,     // taken as they are, and replace their names too; null means not known yet
  };

  // `variables` is a map, or null. A scope must not outlive its budget or its outer scope.
  Scope(Budget& budget, Kind kind, Value variables);
  Scope(Scope& outer, Kind kind, Value variables);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  // The tree with the expressions in its texts and keys worked out. Results are located where they are used.
  Value expand(const Value& tree) override { return expand(tree, this, false); }
  // The same, but a fact that is not known yet is left as its name where nothing is computed from it.
  Value expand_leaving_facts(const Value& tree) { return expand(tree, this, true); }
  std::string expand_key(const Member& member) override;
  bool is_exhausted() const override { return budget_.is_spent(); }

  bool was_read(const std::string& name) const { return read_.contains(name); }
  Budget& budget() const { return budget_; }

 private:
  // Texts are matched against the params and facts of `words` and the scopes around it.
  Value expand(const Value& tree, Scope* words, bool leaves_facts);
  Value expand_text(const Value& text, Scope* words, bool leaves_facts);
  Value evaluate_text(const Value& text);
  Scope* owner_of_word(const std::string& word);
  Value look_up(const std::string& name, std::span<const Value> keys);
  std::optional<Value> look_up_own(const std::string& name, std::span<const Value> keys);
  const Value& expanded_definition(const Value& definition, const std::string& name);
  bool is_lazy() const { return kind_ == Kind::settings || kind_ == Kind::params; }

  Budget& budget_;
  Scope* outer_ = nullptr;
  Kind kind_;
  Value variables_;
  std::map<std::string, const Value*> index_;
  std::set<std::string> read_;
  std::map<const Value*, Value> expanded_;
  // The definitions that are being expanded, with their names.
  std::vector<std::pair<const Value*, std::string>> open_;
};

// The tree that expands to `tree`.
Value with_expressions_escaped(Value tree);

// Whether `name` is a word of any expression in the tree.
bool mentions_variable(const Value& tree, const std::string& name);

}  // namespace delta::config
