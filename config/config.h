// The values of a schema's options, gathered from layers and checked as they arrive.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "config/schema.h"

namespace delta::config {

// Works out the expressions in values as they are applied.
class Expander {
 public:
  virtual ~Expander() = default;
  virtual Value expand(const Value& tree) = 0;
  virtual std::string expand_key(const Member& member) = 0;
  // Whether a limit has been passed, after which every expression fails.
  virtual bool is_exhausted() const = 0;
};

// Wherever a function takes a `section`, it is the one that the option was added to.
class Config {
 public:
  // The schema must outlive the config. Errors call the keys arguments of `owner` ("Conv2D"), if there is one.
  explicit Config(const Schema& schema, std::string owner = {});

  const Schema& schema() const { return *schema_; }

  // Lays the user's values over those so far. Sections merge, an option's value is replaced whole, and `~` unsets.
  void apply(const Value& tree, Expander* expander = nullptr);
  void apply(const std::string& key, const Value& value, Expander* expander = nullptr);
  // A value whose expression fails is only an error if nothing replaces it, so call this after the last layer.
  void check_expressions() const;
  // Sets what the program worked out, unless the user has set the option or an alternative to it.
  void plan(const AnyOption& option, Value value, std::string_view section = {});
  // Sets what the program worked out in any case. Null unsets.
  void replace(const AnyOption& option, Value value, std::string_view section = {});
  void check_required(const Location& where) const;

  bool is_set_by_user(const AnyOption& option, std::string_view section = {}) const;
  // The value as written, else the default, else null.
  const Value& value(const AnyOption& option, std::string_view section = {}) const;

  template <class T>
  std::optional<T> find(const Option<T>& option, std::string_view section = {}) const {
    const Value& found = value(option, section);
    return found.is_null() ? std::nullopt : std::optional<T>(option.read(found));
  }

  // For an option that has a default, is required, or has been planned.
  template <class T>
  T get(const Option<T>& option, std::string_view section = {}) const {
    const Value& found = value(option, section);
    DELTA_ASSERT(!found.is_null());
    return option.read(found);
  }

  // An error that opens with the place where the option was set.
  Error error(const AnyOption& option, const std::string& message, std::string hint = {},
              std::string_view section = {}) const;

  // Every option that has a value, as a tree with absolute paths, which means the same wherever it is saved.
  // Sections that inherit from another are named in `without_defaults`, and show only what was set.
  Value resolved(const std::vector<std::string>& without_defaults = {}) const;
  // The same values by their dotted keys, each as {value, origin}.
  Value origins(const std::vector<std::string>& without_defaults = {}) const;

 private:
  struct Setting {
    Value value;
    bool by_user;
    std::optional<Error> failure;
  };

  void apply_option(const Schema::Entry& entry, Value value, Expander* expander);
  void apply_section(const std::string& section, const Value& value, Expander* expander);
  std::optional<Value> expand_for(const Schema::Entry* entry, const Value& value, Expander& expander);
  // Null for an option that is not shown.
  Value shown_value(const Schema::Entry& entry, const std::vector<std::string>& without_defaults) const;
  void check(const Schema::Entry& entry, const Value& value) const;
  void check_one_choice(const std::string& section, const Value& map) const;
  void store(const Schema::Entry& entry, Setting setting);
  std::vector<const Schema::Entry*> alternatives_to(const Schema::Entry& entry) const;
  const Schema::Entry& entry_of(const AnyOption& option, std::string_view section) const;
  std::string name_of(const std::string& key) const;
  Error unknown_key(const std::string& key, const Location& where) const;

  const Schema* schema_;
  std::string owner_;
  std::map<std::string, Setting> settings_;
};

}  // namespace delta::config
