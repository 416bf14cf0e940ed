#include "config/secrets.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "base/url_secrets.h"
#include "base/wording.h"

namespace delta::config {
namespace {

// A shorter text is found within a signature by chance.
constexpr size_t kShortestPart = 6;

Value with_texts(Value tree, std::string (*change)(std::string)) {
  for_each_value(tree, [&](Value& value) {
    if (value.is_text()) value = Value(change(value.text())).locate(value.location());
  });
  return tree;
}

bool lacks_secrets(const Value& tree) {
  bool lacks_any = false;
  for_each_value(tree, [&](const Value& value) { lacks_any = lacks_any || has_hidden_secret(value.text()); });
  return lacks_any;
}

// The fields of a query are taken one by one, since a setting may hold only some.
void gather_secrets(const Value& tree, std::set<std::string>& secrets) {
  for_each_value(tree, [&](const Value& value) {
    for (const std::string& secret : secrets_in(value.text()))
      std::ranges::move(split_text(secret, '&'), std::inserter(secrets, secrets.end()));
  });
}

// As in "sv=2024&sig=...", which a config may hold without using it just now.
bool has_secret_field(const std::string& text) {
  for (size_t equals = text.find('='), start = 0; equals != std::string::npos; equals = text.find('=', start)) {
    if (is_word_for_secret(std::string_view(text).substr(start, equals - start))) return true;
    start = std::min(text.find_first_of("&; ", equals), text.size() - 1) + 1;
  }
  return false;
}

bool is_part_of_secret(const std::string& text, const std::set<std::string>& secrets) {
  const auto holds = [](const std::string& whole, const std::string& part) {
    return part.size() >= kShortestPart && whole.find(part) != std::string::npos;
  };
  return std::ranges::any_of(secrets, [&](const std::string& secret) {
    return secret == text || secret.ends_with(":" + text) || holds(secret, text) || holds(text, secret);
  });
}

void hide_in_setting(Value& setting, bool is_named_as_secret, const std::set<std::string>& secrets) {
  for (Value& item : setting.items()) hide_in_setting(item, is_named_as_secret, secrets);
  for (Member& member : setting.members())
    hide_in_setting(member.value, is_named_as_secret || is_word_for_secret(member.key), secrets);
  if (!setting.is_scalar()) return;
  const std::string& text = setting.text();
  std::string shown = name_with_secrets_hidden(text);
  if (!has_hidden_secret(shown) && (is_named_as_secret || has_secret_field(text) || is_part_of_secret(text, secrets)))
    shown = kHiddenSecret;
  if (shown != text) setting = std::move(Value(shown).locate(setting.location()));
}

}  // namespace

Value with_secrets_hidden(Value tree) { return with_texts(std::move(tree), name_with_secrets_hidden); }

void hide_secrets(Config& config) {
  for (const Schema::Entry& entry : config.schema().entries()) {
    const Value& value = config.value(*entry.option, entry.section);
    if (const Value hidden = with_secrets_hidden(value); hidden != value) config.apply(entry.key, hidden);
  }
}

Value with_secret_settings_hidden(Value settings, const Value& users) {
  if (settings.members().empty()) return settings;
  std::set<std::string> secrets;
  gather_secrets(settings, secrets);
  gather_secrets(users, secrets);
  hide_in_setting(settings, false, secrets);
  return settings;
}

bool differ_only_in_secrets(const Value& first, const Value& second) {
  if (first.text() == kHiddenSecret || second.text() == kHiddenSecret) return true;
  if (first.is_list() && second.is_list())
    return std::ranges::equal(first.items(), second.items(), differ_only_in_secrets);
  return with_texts(first, name_without_secrets) == with_texts(second, name_without_secrets);
}

Config with_secrets_from(const Config& given, Config stored) {
  const auto as_list = [](const Value& value) { return value.is_list() ? value : Value::list({value}); };
  for (const Schema::Entry& entry : stored.schema().entries()) {
    const Value& own = stored.value(*entry.option, entry.section);
    if (!lacks_secrets(own)) continue;
    // Its paths are absolute, as stored ones are.
    const Value other = given.origins()[entry.key]["value"];
    if (differ_only_in_secrets(as_list(own), as_list(other))) stored.apply(entry.key, other);
  }
  return stored;
}

std::vector<std::string> keys_with_hidden_secrets(const Config& config) {
  std::vector<std::string> keys;
  for (const Schema::Entry& entry : config.schema().entries()) {
    if (lacks_secrets(config.value(*entry.option, entry.section))) keys.push_back(entry.key);
  }
  return keys;
}

}  // namespace delta::config
