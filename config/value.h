// A tree of scalars, lists and maps, in which every node remembers where it was written.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace delta::config {

// A file, or a flag of the command line.
struct Source {
  std::string name;
  // What relative paths are relative to; empty for the working directory.
  std::string folder;
};

struct Location {
  std::shared_ptr<const Source> source;
  int line = 0;  // from 1; 0 where there are no lines
  // Within a template, the line that used it.
  std::shared_ptr<const Location> used_at;

  static Location named(std::string name);

  // "crops.yaml:14" or "--epochs"; empty for a value that the program made.
  std::string text() const;
  // An error that opens with this place.
  Error error(const std::string& message, std::string hint = {}) const;
};

// Trees are walked by recursion, so readers refuse deeper ones.
inline constexpr int kMaxDepth = 64;

struct Member;

class Value {
 public:
  enum class Kind { null, boolean, integer, number, text, list, map };

  // These are defined where Member is complete.
  Value();
  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(const Value& other);
  Value& operator=(Value&& other) noexcept;
  ~Value();

  Value(bool flag);
  Value(int whole) : Value(int64_t{whole}) {}
  Value(int64_t whole);
  Value(double number);
  Value(const char* text) : Value(std::string(text)) {}
  Value(std::string text);

  static Value list(std::vector<Value> items = {});
  static Value map();
  static Value map(std::vector<Member> members);
  // What `spelling` means in YAML when it stands without quotes.
  static Value unquoted(std::string spelling, Location location = {});

  Kind kind() const { return kind_; }
  bool is_null() const { return kind_ == Kind::null; }
  bool is_text() const { return kind_ == Kind::text; }
  bool is_numeric() const { return kind_ == Kind::integer || kind_ == Kind::number; }
  bool is_list() const { return kind_ == Kind::list; }
  bool is_map() const { return kind_ == Kind::map; }
  bool is_scalar() const { return !is_null() && !is_list() && !is_map(); }

  // These trust the kind; config/types.h checks it.
  bool boolean() const { return whole_ != 0; }
  int64_t integer() const { return whole_; }
  double number() const { return number_; }
  // Any scalar as it was spelt. For null it is "~", or empty where nothing was written.
  const std::string& text() const { return text_; }

  const std::vector<Value>& items() const { return items_; }
  std::vector<Value>& items() { return items_; }
  const std::vector<Member>& members() const { return members_; }
  std::vector<Member>& members() { return members_; }

  const Value* find(std::string_view key) const;
  // Null if the key is missing, or this is no map.
  const Value& at(std::string_view key) const;
  // Adds the key if it is missing. A null value becomes a map first.
  Value& operator[](std::string_view key);

  // In a map, a value's line is that of its key.
  const Location& location() const { return location_; }
  Value& locate(Location location);

  // For the end of a message: "'abc'", "a list of 3 items".
  std::string describe() const;

  // Compares meanings, not spellings or locations.
  bool operator==(const Value& other) const;

 private:
  Kind kind_ = Kind::null;
  int64_t whole_ = 0;
  double number_ = 0;
  std::string text_;
  std::vector<Value> items_;
  std::vector<Member> members_;
  Location location_;
};

struct Member {
  std::string key;
  Value value;

  bool operator==(const Member&) const = default;
};

// Calls `visit` for the tree, and then for every value within it. `Tree` is Value, or const Value.
template <class Tree, class Visit>
void for_each_value(Tree& tree, const Visit& visit) {
  visit(tree);
  for (auto& item : tree.items()) for_each_value(item, visit);
  for (auto& member : tree.members()) for_each_value(member.value, visit);
}

// A list of plain numbers or strings.
template <class Range>
Value list_of(const Range& range) {
  Value list = Value::list();
  for (const auto& item : range) list.items().emplace_back(item);
  return list;
}

}  // namespace delta::config
