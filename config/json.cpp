#include "config/json.h"

#include <nlohmann/json.hpp>

#include "config/yaml.h"

namespace delta::config {
namespace {

using Json = nlohmann::ordered_json;

// Answers the parser's events. Returning false stops it, as soon as a limit is passed.
class JsonTreeBuilder : public Json::json_sax_t {
 public:
  Value take_root() { return std::move(root_); }

  bool null() override { return add({}); }
  bool boolean(bool flag) override { return add(flag); }
  bool number_integer(int64_t whole) override { return add(whole); }
  bool number_unsigned(uint64_t whole) override {
    return whole <= INT64_MAX ? add(static_cast<int64_t>(whole)) : add(static_cast<double>(whole));
  }
  bool number_float(double number, const std::string&) override { return add(number); }
  bool string(std::string& text) override { return add(std::move(text)); }
  bool binary(Json::binary_t&) override { return false; }
  bool start_object(size_t) override { return open(Value::map()); }
  bool start_array(size_t) override { return open(Value::list()); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool parse_error(size_t, const std::string&, const Json::exception&) override { return false; }

  bool key(std::string& name) override {
    open_.back().members().push_back({std::move(name), {}});
    return true;
  }

 private:
  bool open(Value empty) {
    open_.push_back(std::move(empty));
    return std::ssize(open_) <= kMaxDepth;
  }

  bool close() {
    Value done = std::move(open_.back());
    open_.pop_back();
    return add(std::move(done));
  }

  bool add(Value value) {
    if (open_.empty()) {
      root_ = std::move(value);
    } else if (open_.back().is_list()) {
      open_.back().items().push_back(std::move(value));
    } else {
      open_.back().members().back().value = std::move(value);
    }
    return ++values_ <= kMaxValues;
  }

  Value root_;
  std::vector<Value> open_;
  int64_t values_ = 0;
};

Json json_of(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::null: return nullptr;
    case Value::Kind::boolean: return value.boolean();
    case Value::Kind::integer: return value.integer();
    case Value::Kind::number: return value.number();
    case Value::Kind::text: return value.text();
    case Value::Kind::list:
    case Value::Kind::map: break;
  }
  Json json = value.is_list() ? Json::array() : Json::object();
  for (const Value& item : value.items()) json.push_back(json_of(item));
  for (const Member& member : value.members()) json[member.key] = json_of(member.value);
  return json;
}

}  // namespace

Value parse_json(std::string_view text) {
  JsonTreeBuilder builder;
  if (!Json::sax_parse(text, &builder)) throw Error("the text is not JSON, or is too large or too deeply nested");
  return builder.take_root();
}

std::string to_json(const Value& value, int indent) {
  return json_of(value).dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace delta::config
