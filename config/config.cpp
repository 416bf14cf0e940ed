#include "config/config.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>
#include <utility>

#include "base/url_secrets.h"
#include "base/wording.h"

namespace delta::config {
namespace {

// A map at the top holds paths under any key. Within it, a map of options, such as a source's, has them under these.
void make_paths_absolute(Value& value, bool is_options = false) {
  constexpr std::array kPathKeys = {"files", "directory", "file_list", "mask"};
  for (Value& item : value.items()) make_paths_absolute(item);
  for (Member& member : value.members()) {
    if (!is_options || std::ranges::count(kPathKeys, member.key) > 0) make_paths_absolute(member.value, true);
  }
  if (value.is_list()) value.locate({});  // like its paths, it no longer depends on the file that named it
  if (!value.is_scalar()) return;
  const std::string name = path().read(value);
  const bool is_remote = name.find("://") != std::string::npos || is_connection_string(name);
  value = is_remote ? name : std::filesystem::absolute(name).string();
}

Value merged(Value earlier, const Value& later) {
  if (!earlier.is_map() || !later.is_map()) return later;
  for (const Member& member : later.members()) earlier[member.key] = member.value;
  return earlier;
}

Value& descend(Value& tree, std::string_view key) {
  const size_t dot = key.find('.');
  return dot == std::string_view::npos ? tree[key] : descend(tree[key.substr(0, dot)], key.substr(dot + 1));
}

void add_origin(Value& origins, const std::string& key, const Value& value, const std::string& origin) {
  origins.members().push_back({key, Value::map({{"value", value}, {"origin", origin}})});
}

// Each member of a map that merges may come from another layer.
void add_merged_origins(Value& origins, const std::string& key, const Value& value) {
  if (value.members().empty()) add_origin(origins, key, value, value.location().text());
  for (const Member& member : value.members()) add_merged_origins(origins, dotted(key, member.key), member.value);
}

}  // namespace

Config::Config(const Schema& schema, std::string owner) : schema_(&schema), owner_(std::move(owner)) {}

void Config::apply(const Value& tree, Expander* expander) {
  if (!tree.is_null()) apply_section("", tree, expander);
}

void Config::apply(const std::string& key, const Value& value, Expander* expander) {
  const size_t last_dot = key.rfind('.');
  const Schema::Entry* parent = last_dot == std::string::npos ? nullptr : schema_->find(key.substr(0, last_dot));
  if (const Schema::Entry* entry = schema_->find(key)) {
    apply_option(*entry, value, expander);
  } else if (parent != nullptr && parent->option->merges) {
    apply_option(*parent, Value::map({{key.substr(last_dot + 1), value}}), expander);
  } else if (!key.empty() && !schema_->names_in(key).empty()) {
    apply_section(key, value, expander);
  } else {
    throw unknown_key(key, value.location());
  }
}

void Config::apply_option(const Schema::Entry& entry, Value value, Expander* expander) {
  const AnyOption& option = *entry.option;
  // A heading whose lines are all commented out changes nothing.
  if (option.merges && value.is_null() && value.text().empty()) return;
  if (expander != nullptr && (!option.expands_later || (option.merges && value.is_text()))) {
    std::optional<Value> expanded = expand_for(&entry, value, *expander);
    if (!expanded) return;
    value = std::move(*expanded);
  }
  store(entry, {option.merges ? merged(this->value(option, entry.section), value) : std::move(value), true});
}

// A failure is kept as the setting of `entry`, if there is one.
std::optional<Value> Config::expand_for(const Schema::Entry* entry, const Value& value, Expander& expander) {
  try {
    return expander.expand(value);
  } catch (const Error& error) {
    if (entry == nullptr || expander.is_exhausted()) throw;
    store(*entry, {value, true, error});
    return std::nullopt;
  }
}

void Config::check_expressions() const {
  for (const auto& [key, setting] : settings_) {
    if (setting.failure) throw Error(*setting.failure);
  }
}

void Config::apply_section(const std::string& section, const Value& value, Expander* expander) {
  if (expander != nullptr && value.is_text()) {
    const auto short_form = schema_->short_form_of(section);
    const auto expanded = expand_for(short_form ? schema_->find(*short_form) : nullptr, value, *expander);
    if (expanded) apply_section(section, expanded->is_null() ? Value::unquoted("~") : *expanded, nullptr);
  } else if (value.is_map()) {
    check_one_choice(section, value);
    std::set<std::string> keys;
    for (const Member& member : value.members()) {
      const std::string key = dotted(section, expander != nullptr ? expander->expand_key(member) : member.key);
      if (!keys.insert(key).second) {
        throw member.value.location().error(fmt::format("the key '{}' is given twice", key), "keep one of them");
      }
      apply(key, member.value, expander);
    }
  } else if (value.is_null()) {
    // A heading whose lines are all commented out changes nothing.
    if (value.text().empty()) return;
    std::erase_if(settings_, [&](const auto& setting) { return setting.first.starts_with(section + "."); });
  } else if (const auto key = schema_->short_form_of(section)) {
    apply(*key, value, expander);
  } else {
    const std::string whole = owner_.empty() ? "a config" : "the arguments of " + owner_;
    const std::vector<std::string> names = schema_->names_in(section);
    throw value.location().error(
        fmt::format("{} must be a map of keys, but got {}", section.empty() ? whole : section, value.describe()),
        names.empty() ? "remove it" : "write 'key: value', with a space after the colon; the keys are " + join(names));
  }
}

void Config::check_one_choice(const std::string& section, const Value& map) const {
  std::map<std::string, std::string> chosen;
  for (const Member& member : map.members()) {
    const Schema::Entry* entry = schema_->find(dotted(section, member.key));
    if (entry == nullptr || entry->option->choice.empty() || member.value.is_null()) continue;
    const auto [other, is_first] = chosen.emplace(entry->option->choice, member.key);
    if (is_first) continue;
    throw member.value.location().error(fmt::format("{} has both '{}' and '{}'", section, other->second, member.key),
                                        "keep one of them");
  }
}

void Config::check(const Schema::Entry& entry, const Value& value) const {
  try {
    entry.option->check(value);
  } catch (const Mismatch& mismatch) {
    const Location& where = mismatch.got.location().source ? mismatch.got.location() : value.location();
    const std::string wanted =
        mismatch.expected.empty() ? "must be " + entry.option->type().words : "needs " + mismatch.expected + " here";
    throw where.error(fmt::format("{} {}, but got {}", name_of(entry.key), wanted, mismatch.got.describe()),
                      mismatch.hint);
  }
}

void Config::store(const Schema::Entry& entry, Setting setting) {
  if (setting.value.is_null()) {
    settings_.erase(entry.key);
    return;
  }
  if (!setting.failure) check(entry, setting.value);
  for (const Schema::Entry* alternative : alternatives_to(entry)) settings_.erase(alternative->key);
  settings_.insert_or_assign(entry.key, std::move(setting));
}

void Config::plan(const AnyOption& option, Value value, std::string_view section) {
  if (is_set_by_user(option, section)) return;
  for (const Schema::Entry* alternative : alternatives_to(entry_of(option, section))) {
    if (is_set_by_user(*alternative->option, section)) return;
  }
  replace(option, std::move(value), section);
}

void Config::replace(const AnyOption& option, Value value, std::string_view section) {
  store(entry_of(option, section), {std::move(value), false});
}

void Config::check_required(const Location& where) const {
  for (const Schema::Entry& entry : schema_->entries()) {
    if (!entry.option->required || settings_.contains(entry.key)) continue;
    throw where.error(name_of(entry.key) + " is missing", "give it " + entry.option->type().words);
  }
}

bool Config::is_set_by_user(const AnyOption& option, std::string_view section) const {
  const auto found = settings_.find(entry_of(option, section).key);
  return found != settings_.end() && found->second.by_user;
}

const Value& Config::value(const AnyOption& option, std::string_view section) const {
  const auto found = settings_.find(entry_of(option, section).key);
  return found == settings_.end() ? option.default_value : found->second.value;
}

Error Config::error(const AnyOption& option, const std::string& message, std::string hint,
                    std::string_view section) const {
  return value(option, section).location().error(message, std::move(hint));
}

Value Config::shown_value(const Schema::Entry& entry, const std::vector<std::string>& without_defaults) const {
  if (std::ranges::count(without_defaults, entry.section) > 0 && !settings_.contains(entry.key)) return {};
  Value shown = value(*entry.option, entry.section);
  if (entry.option->type().holds_paths) make_paths_absolute(shown);
  return shown;
}

Value Config::resolved(const std::vector<std::string>& without_defaults) const {
  Value tree = Value::map();
  for (const Schema::Entry& entry : schema_->entries()) {
    Value shown = shown_value(entry, without_defaults);
    if (!shown.is_null()) descend(tree, entry.key) = std::move(shown);
  }
  return tree;
}

Value Config::origins(const std::vector<std::string>& without_defaults) const {
  Value origins = Value::map();
  for (const Schema::Entry& entry : schema_->entries()) {
    const Value shown = shown_value(entry, without_defaults);
    if (shown.is_null()) continue;
    std::string origin = value(*entry.option, entry.section).location().text();
    if (origin.empty()) origin = settings_.contains(entry.key) ? "plan" : "default";
    entry.option->merges ? add_merged_origins(origins, entry.key, shown)
                         : add_origin(origins, entry.key, shown, origin);
  }
  return origins;
}

std::vector<const Schema::Entry*> Config::alternatives_to(const Schema::Entry& entry) const {
  std::vector<const Schema::Entry*> alternatives;
  for (const Schema::Entry& other : schema_->entries()) {
    const bool same_choice = !entry.option->choice.empty() && other.option->choice == entry.option->choice;
    if (same_choice && other.section == entry.section && &other != &entry) alternatives.push_back(&other);
  }
  return alternatives;
}

const Schema::Entry& Config::entry_of(const AnyOption& option, std::string_view section) const {
  const Schema::Entry* entry = schema_->find(dotted(section, option.key));
  DELTA_ASSERT(entry != nullptr && entry->option == &option);
  return *entry;
}

std::string Config::name_of(const std::string& key) const {
  return owner_.empty() ? key : fmt::format("'{}' of {}", key, owner_);
}

Error Config::unknown_key(const std::string& key, const Location& where) const {
  if (!owner_.empty()) {
    return where.error(fmt::format("{} does not take '{}'", owner_, key), suggest_name(key, schema_->names_in("")));
  }
  const std::string message = fmt::format("unknown key '{}'", key);
  // The deepest section that exists, and the first word that does not.
  std::string section;
  std::string word = key.substr(0, key.find('.'));
  while (dotted(section, word) != key && !word.empty() && !schema_->names_in(dotted(section, word)).empty()) {
    section = dotted(section, word);
    word = key.substr(section.size() + 1, key.find('.', section.size() + 1) - section.size() - 1);
  }
  if (schema_->find(dotted(section, word)) != nullptr) {
    return where.error(message, fmt::format("'{}' is set as a whole", dotted(section, word)));
  }
  if (word.find(':') != std::string::npos) return where.error(message, "put a space after the colon");
  const std::vector<std::string> names = schema_->names_in(section);
  if (!nearest_name(word, names)) {
    for (const Schema::Entry& entry : schema_->entries()) {
      const size_t found = (entry.key + ".").find("." + word + ".");
      if (found == std::string::npos) continue;
      return where.error(message,
                         fmt::format("did you mean '{}.{}'? Check the indentation", entry.key.substr(0, found), word));
    }
  }
  return where.error(message, suggest_name(word, names));
}

}  // namespace delta::config
