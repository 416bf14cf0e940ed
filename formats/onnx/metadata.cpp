#include "formats/onnx/metadata.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "base/wording.h"
#include "config/json.h"
#include "config/yaml.h"

namespace delta::ml::onnx {
namespace {

using config::Value;
using Classes = std::vector<imagery::ClassDeclaration>;

constexpr std::array kClassKeys = {"class_names", "names", "id2label", "classes", "labels", "categories", "label2id"};
constexpr std::array kDeepnessTypes = {"segmentor", "regressor"};

// Values are JSON, or what Python's str() gives, which YAML reads, or plain text.
Value parsed(const std::string& text) {
  try {
    return config::parse_json(text);
  } catch (const Error&) {
  }
  try {
    const bool is_tuple = text.starts_with('(') && text.ends_with(')');
    if (is_tuple) return config::parse_yaml("[" + text.substr(1, text.size() - 2) + "]");
    if (text.starts_with('{') || text.starts_with('[')) return config::parse_yaml(text);
  } catch (const Error&) {
    return {};
  }
  return text;
}

Value items_of(const std::string& text) {
  Value list = Value::list();
  const char separator = text.find('\n') != std::string::npos ? '\n' : text.find(';') != std::string::npos ? ';' : ',';
  for (const std::string& item : split_text(text, separator)) list.items().emplace_back(trimmed(item));
  return list;
}

std::optional<int64_t> class_value(const std::string& text) {
  const Value value = Value::unquoted(text);
  const bool is_usable = value.kind() == Value::Kind::integer && std::in_range<int32_t>(value.integer());
  return is_usable ? std::optional(value.integer()) : std::nullopt;
}

// From {value: name}, {name: value}, or a list of names or of {value, name}. Empty for anything else.
Classes classes_in(const Value& given) {
  Value all = given.is_text() ? items_of(given.text()) : given;
  Classes classes;
  for (const auto& [key, other] : all.members()) {
    const std::optional<int64_t> value = class_value(key) ? class_value(key) : class_value(other.text());
    if (!value) return {};
    classes.push_back({*value, class_value(key) ? other.text() : key});
  }
  for (Value& item : all.items()) {
    const int64_t place = std::ssize(classes);
    if (item.is_list()) return {};
    classes.push_back(item.is_map() ? imagery::ClassDeclaration{class_value(item["value"].text()).value_or(place),
                                                                item["name"].text()}
                                    : imagery::ClassDeclaration{place, item.text()});
  }
  std::ranges::sort(classes, {}, &imagery::ClassDeclaration::value);
  if (std::ranges::adjacent_find(classes, {}, &imagery::ClassDeclaration::value) != classes.end()) return {};
  std::set<std::string> names;
  for (imagery::ClassDeclaration& each : classes) {
    if (!each.name.empty() && !names.insert(each.name).second) each.name += fmt::format(" ({})", each.value);
  }
  return classes;
}

class Entries {
 public:
  explicit Entries(const File& file) {
    for (const auto& entry : file.model().metadata_props()) texts_[lower_case(entry.key())] = trimmed(entry.value());
  }

  Value value(const std::string& key) const { return texts_.contains(key) ? parsed(texts_.at(key)) : Value(); }

  template <class T>
  std::optional<T> find(const std::string& key, const config::Type<T>& type) const {
    const Value found = value(key);
    try {
      if (found.is_null()) return std::nullopt;
      return type.read(found.is_text() ? Value::unquoted(found.text()) : found);
    } catch (const config::Mismatch&) {
      throw Error(fmt::format("its metadata's '{}' is not {}", key, type.description.words),
                  "mend or remove that entry");
    }
  }

 private:
  std::map<std::string, std::string> texts_;
};

// Deepness divides every image by 255, and then standardises it.
Preprocessing deepness_preprocessing(const Entries& entries, int64_t bands) {
  Preprocessing preprocessing{{{imagery::PreprocessingStep::Kind::scale, {255}}}};
  const auto numbers = [&](const char* key, config::Range range, double none) {
    std::vector<double> given =
        entries.find(key, config::one_or_more(config::number(range))).value_or(std::vector{none});
    // Its template has three of each, whatever the bands are.
    if (!given.empty() && std::ranges::count(given, given[0]) == std::ssize(given)) return std::vector(bands, given[0]);
    if (std::ssize(given) == bands) return given;
    throw Error(fmt::format("its metadata's '{}' has {} for {}", key, count_of(std::ssize(given), "value"),
                            count_of(bands, "band")),
                "mend or remove that entry");
  };
  const std::vector<double> means = numbers("standardization_mean", {}, 0);
  const std::vector<double> deviations = numbers("standardization_std", config::kPositive, 1);
  if (means == std::vector(bands, 0.0) && deviations == std::vector(bands, 1.0)) return preprocessing;
  return {preprocessing.steps, true, means, deviations};
}

}  // namespace

StatedFacts read_metadata(const File& file, int64_t bands) {
  const Entries entries(file);
  StatedFacts facts;
  for (const char* key : kClassKeys) {
    // A lone number is their count.
    if (facts.classes.empty() && !entries.value(key).is_numeric()) facts.classes = classes_in(entries.value(key));
  }
  const std::string type = lower_case(entries.value("model_type").text());
  const bool is_for_deepness = std::ranges::count(kDeepnessTypes, type) > 0 ||
                               !entries.value("standardization_mean").is_null() ||
                               !entries.value("seg_thresh").is_null();
  if (!is_for_deepness) return facts;
  facts.preprocessing = deepness_preprocessing(entries, bands);
  facts.pixel_size = entries.find("resolution", config::number(config::kNotNegative)).value_or(0) / 100;
  for (const char* key : {"tiles_size", "tile_size"}) {
    if (const auto side = entries.find(key, config::integer(1, 32'768))) facts.tile_size = side;
  }
  // A threshold of 0 turns Deepness's off.
  if (const auto level = entries.find("seg_thresh", config::number()); level && *level != 0) facts.threshold = level;
  if (type == "regressor") {
    const bool is_named = facts.classes.size() == 1 && !facts.classes[0].name.empty();
    facts.quantity = {.name = is_named ? facts.classes[0].name : "value",
                      .deviation = entries.find("reg_output_scaling", config::number(config::kPositive)).value_or(1)};
  }
  return facts;
}

}  // namespace delta::ml::onnx
