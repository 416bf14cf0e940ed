#include "runs/tracking/parameters.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <optional>

#include "base/collect.h"
#include "base/wording.h"
#include "config/secrets.h"
#include "config/yaml.h"
#include "runs/config/options.h"

namespace delta::ml {
namespace {

using config::dotted;
using config::Member;
using config::Value;

// MLflow takes values of 6,000 characters, but a changed one is kept as a tag, and some stores cut those at 5,000.
constexpr size_t kMostValueBytes = 5000;
// MLflow takes keys of 250 characters, and these may yet get a prefix and a suffix.
constexpr size_t kMostKeyBytes = 200;
// A longer list is hard to read, or to compare between runs, in one cell.
constexpr size_t kReadableBytes = 200;

// Begins the keys that describe the run, and are no options.
constexpr const char* kOwnPrefix = "delta.";
constexpr const char* kOrder = "_order";
constexpr const char* kPart = "_part";

void collect_options(const std::string& section, const Value& tree, std::vector<Member>& options) {
  for (const Member& member : tree.members()) {
    const std::string key = dotted(section, member.key);
    if (member.value.is_map() && config_schema().find(key) == nullptr) {
      collect_options(key, member.value, options);
    } else {
      options.push_back({key, member.value});
    }
  }
}

// It must not read as an index, as one of our own words, or as several words.
bool is_plain_word(const std::string& word) {
  const auto is_plain = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  return !word.empty() && std::isalpha(static_cast<unsigned char>(word[0])) != 0 && std::ranges::all_of(word, is_plain);
}

void add_whole(Parameters& parameters, const std::string& key, const Value& value) {
  const std::string text = config::to_yaml_line(config::with_secrets_hidden(value));
  if (text.size() <= kMostValueBytes) {
    parameters[key] = text;
    return;
  }
  for (size_t start = 0, part = 0; start < text.size(); ++part) {
    const size_t end = character_start(text, start + kMostValueBytes);
    parameters[fmt::format("{}.{}.{}", key, kPart, part)] = text.substr(start, end - start);
    start = end;
  }
}

void add_split(Parameters& parameters, const std::string& key, const Value& value) {
  const std::vector<std::string> words = collect(value.members(), &Member::key);
  const auto fits = [&](const std::string& word) {
    return is_plain_word(word) && key.size() + word.size() < kMostKeyBytes;
  };
  if (!words.empty() && std::ranges::all_of(words, fits)) {
    for (const Member& member : value.members()) add_split(parameters, dotted(key, member.key), member.value);
    if (!std::ranges::is_sorted(words)) add_whole(parameters, dotted(key, kOrder), config::list_of(words));
  } else if (std::ranges::any_of(value.items(), &Value::is_map) &&
             config::to_yaml_line(value).size() > kReadableBytes) {
    for (size_t index = 0; index < value.items().size(); ++index) {
      add_whole(parameters, dotted(key, std::to_string(index)), value.items()[index]);
    }
  } else {
    add_whole(parameters, key, value);
  }
}

// Puts one option's value together from the parameters at and below its key.
class ValueAssembler {
 public:
  ValueAssembler(const Parameters& parameters, const config::Location& origin)
      : parameters_(parameters), origin_(origin) {}

  Value value_at(const std::string& key) const {
    std::vector<std::string> words = words_under(key);
    if (const auto whole = parameters_.find(key); whole != parameters_.end()) {
      if (!words.empty()) throw origin_.error(fmt::format("'{}' is given both whole and in parts", key), "keep one");
      return config::parse_argument(whole->second, origin_);
    }
    if (std::ranges::count(key, '.') > config::kMaxDepth || words.empty()) throw missing(key);
    if (words == std::vector<std::string>{kPart})
      return config::parse_argument(joined_parts(dotted(key, kPart)), origin_);
    Value value = std::isdigit(static_cast<unsigned char>(words[0][0])) != 0 ? Value::list() : Value::map();
    if (std::erase(words, kOrder) > 0) put_in_order(words, value_at(dotted(key, kOrder)));
    for (size_t index = 0; index < words.size(); ++index) {
      if (value.is_list()) {
        value.items().push_back(value_at(dotted(key, std::to_string(index))));
      } else {
        value[words[index]] = value_at(dotted(key, words[index]));
      }
    }
    return value.locate(origin_);
  }

 private:
  std::vector<std::string> words_under(const std::string& key) const {
    const std::string prefix = key + ".";
    std::vector<std::string> words;
    for (auto at = parameters_.lower_bound(prefix); at != parameters_.end() && at->first.starts_with(prefix); ++at) {
      const std::string word = at->first.substr(prefix.size(), at->first.find('.', prefix.size()) - prefix.size());
      if (words.empty() || words.back() != word) words.push_back(word);
    }
    return words;
  }

  static void put_in_order(std::vector<std::string>& words, const Value& order) {
    std::ranges::stable_sort(
        words, {}, [&](const std::string& word) { return std::ranges::find(order.items(), word, &Value::text); });
  }

  std::string joined_parts(const std::string& key) const {
    std::string text;
    for (size_t part = 0, parts = words_under(key).size(); part < parts; ++part) {
      const auto found = parameters_.find(dotted(key, std::to_string(part)));
      if (found == parameters_.end()) throw missing(dotted(key, std::to_string(part)));
      text += found->second;
    }
    return text;
  }

  Error missing(const std::string& key) const {
    return origin_.error(fmt::format("the parameter '{}' is missing", key),
                         "number a list's items from 0, without gaps");
  }

  const Parameters& parameters_;
  const config::Location& origin_;
};

// The option that a parameter is, or is a part of. A section counts too, since some have a short form.
std::optional<std::string> option_of(const std::string& key) {
  for (size_t dot = key.find('.');; dot = key.find('.', dot + 1)) {
    if (config_schema().find(key.substr(0, dot)) != nullptr) return key.substr(0, dot);
    if (dot == std::string::npos) break;
  }
  return key.empty() || config_schema().names_in(key).empty() ? std::nullopt : std::optional(key);
}

}  // namespace

std::vector<Member> options_in(const Value& tree) {
  std::vector<Member> options;
  collect_options("", tree, options);
  return options;
}

Parameters flatten(const Value& tree) {
  Parameters parameters;
  for (const Member& option : options_in(tree)) add_split(parameters, option.key, option.value);
  return parameters;
}

Parameters parameters_of(const StoredRun& run) {
  Parameters parameters = flatten(run.config);
  const std::string own = kOwnPrefix;
  if (!run.record.starts.empty()) {
    parameters[own + "version"] = run.record.starts.back().version;
    parameters[own + "device"] = run.record.starts.back().device;
  }
  parameters[own + "network"] = run.record.network;
  parameters[own + "network_parameters"] = std::to_string(run.record.parameters);
  for (const DataSummary& data : run.record.data) parameters[own + "fingerprint." + data.purpose] = data.fingerprint;
  return parameters;
}

bool is_delta_parameter(const std::string& key) { return key.starts_with(kOwnPrefix) || option_of(key); }

GatheredOptions gather_options(const Parameters& parameters, const config::Location& origin) {
  GatheredOptions gathered;
  for (const auto& [key, text] : parameters) {
    if (key.starts_with(kOwnPrefix)) continue;
    const std::optional<std::string> option = option_of(key);
    if (!option) {
      gathered.unknown_keys.push_back(key);
    } else if (std::ranges::count(gathered.options, *option, &Member::key) == 0) {
      const bool is_section = config_schema().find(*option) == nullptr;
      const Parameters alone = {{key, text}};
      gathered.options.push_back({*option, ValueAssembler(is_section ? alone : parameters, origin).value_at(*option)});
    }
  }
  return gathered;
}

}  // namespace delta::ml
