// Options, each declared once, and the set of them that a config or a component accepts.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/types.h"

namespace delta::config {

struct Declaration {
  // Dotted, and relative to the section that the option is added to.
  std::string key;
  // Null if the option has none.
  Value default_value;
  std::string help;
  // Such as "--epochs".
  std::string flag;
  // Options of one section that share this name are alternatives: setting one clears the others.
  std::string choice;
  bool required = false;
  // The value is a map whose keys the user chooses. It merges across layers, as a section does.
  bool merges = false;
  // Its expressions are left for its reader, which has more variables.
  bool expands_later = false;
};

class AnyOption : public Declaration {
 public:
  virtual ~AnyOption() = default;
  virtual const TypeDescription& type() const = 0;
  // Throws Mismatch or Error.
  virtual void check(const Value& value) const = 0;

 protected:
  explicit AnyOption(Declaration declaration) : Declaration(std::move(declaration)) {}
};

template <class T>
class Option final : public AnyOption {
 public:
  Option(Type<T> type, Declaration declaration) : AnyOption(std::move(declaration)), type_(std::move(type)) {}

  const TypeDescription& type() const override { return type_.description; }
  void check(const Value& value) const override { type_.read(value); }
  T read(const Value& value) const { return type_.read(value); }

 private:
  Type<T> type_;
};

using OptionList = std::vector<const AnyOption*>;

// "section.key", or the key alone if there is no section.
std::string dotted(std::string_view section, std::string_view key);

// Refers to its options, which must outlive it.
class Schema {
 public:
  struct Entry {
    std::string key;  // in full
    std::string section;
    const AnyOption* option;
  };

  Schema() = default;
  Schema(std::initializer_list<const AnyOption*> options) { add("", options); }

  // One list may serve several sections.
  void add(const std::string& section, const OptionList& options);
  // Lets `section: value` stand for `section: {key: value}` whenever the value is not a map.
  void add_short_form(const std::string& section, const std::string& key);

  // In the order of declaration.
  const std::vector<Entry>& entries() const { return entries_; }
  const Entry* find(std::string_view key) const;
  std::optional<std::string> short_form_of(std::string_view section) const;
  // The next word of each key under `section`. It is empty if there is no such section.
  std::vector<std::string> names_in(std::string_view section) const;

 private:
  std::vector<Entry> entries_;
  std::vector<std::pair<std::string, std::string>> short_forms_;
};

// A kind of component, such as a layer or a loss.
struct NamedSchema {
  std::string name;
  Schema arguments;
};

// A Markdown table of keys, values, defaults and help.
std::string reference_table(const std::vector<Schema::Entry>& entries);

}  // namespace delta::config
