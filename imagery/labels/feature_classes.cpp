// Decides which class each value of a vector file's class field stands for, and what the ground between features is.
#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <optional>

#include "base/collect.h"
#include "base/error.h"
#include "base/wording.h"
#include "imagery/labels/label_sets.h"
#include "imagery/vectors/field_values.h"

namespace delta::imagery {
namespace {

constexpr const char* kBackground = "background";

const MapClass* class_named(const ClassTable& classes, const std::string& name) {
  auto found = std::ranges::find(classes, name, &MapClass::name);
  if (found == classes.end()) {
    found = std::ranges::find(classes, folded_name(name), [](const MapClass& each) { return folded_name(each.name); });
  }
  if (found == classes.end()) {
    found = std::ranges::find_if(classes, [&](const MapClass& each) {
      return !each.trained_name.empty() && folded_name(each.trained_name) == folded_name(name);
    });
  }
  return found == classes.end() ? nullptr : &*found;
}

class Classifier {
 public:
  Classifier(const LabelSettings& settings, const ClassTable& declared, const ClassTable& known)
      : settings_(settings),
        table_(with_label_values(declared.empty() ? known : declared)),
        is_closed_(!declared.empty()) {
    result_.declared = declared;
    for (const MapClass& each : table_) highest_ = std::max(highest_, each.value);
    // A declaration cannot say what a model's class was once called.
    for (const MapClass& each : with_label_values(known)) {
      const auto same = std::ranges::find(table_, each.name, &MapClass::name);
      if (same != table_.end() && same->trained_name.empty()) same->trained_name = each.trained_name;
    }
  }

  FeatureClasses run(const std::set<std::string>& values, const std::string& layer) {
    if (settings_.vectors.field.empty()) {
      result_.codes[""] = only_class(layer);
    } else {
      const bool are_numbers = holds_numbers(values);
      for (const std::string& value : values) result_.codes[value] = code_of(value, are_numbers);
    }
    for (const auto& [value, code] : result_.codes) {
      if (code >= 0 || is_class(code)) held_.insert(code);
    }
    result_.background = settings_.background.empty() ? default_background() : given_background();
    if (result_.declared.size() == 1 && result_.background != kNoCode && !is_class(result_.background)) {
      declare_background();
    }
    return result_;
  }

 private:
  bool is_class(LabelCode code) const { return std::ranges::count(table_, code, &MapClass::value) > 0; }

  bool is_ignored(int64_t number) const {
    const NodataValue& nodata = settings_.nodata_value;
    return std::ranges::count(settings_.ignore, number) > 0 ||
           (nodata.source == NodataValue::Source::given && nodata.value == static_cast<double>(number));
  }

  bool is_ignored_name(const std::string& name) const {
    return std::ranges::count(settings_.ignored_names, folded_name(name), folded_name) > 0;
  }

  bool is_missing(const std::string& value) const {
    return means_missing(value) && class_named(table_, value) == nullptr;
  }

  // A few words among numbers are typing errors, and must not turn the numbers into names, which would be numbered
  // anew.
  bool holds_numbers(const std::set<std::string>& values) {
    std::set<int64_t> numbers;
    std::vector<std::string> words;
    for (const std::string& value : values) {
      if (const std::optional<int64_t> number = whole_number_in(value)) {
        numbers.insert(*number);
      } else if (!is_ignored_name(value) && !is_missing(value) && class_named(table_, value) == nullptr &&
                 folded_name(value) != folded_name(settings_.background)) {
        words.push_back(value);
      }
    }
    if (numbers.empty() || numbers.size() < words.size()) return false;
    if (!words.empty() && !is_closed_ && settings_.unknown == UnknownLabels::error) {
      throw Error(fmt::format("the field '{}' holds class values such as {}, but also '{}', which is no whole number",
                              settings_.vectors.field, *numbers.begin(), printable(words[0])),
                  "if it is a slip, correct it; if it means unlabelled, list it in labels.ignore; if it is a class, "
                  "give all classes their values and names in dataset.classes");
    }
    if (table_.empty()) highest_ = std::max(highest_, *numbers.rbegin());
    return true;
  }

  // Of a table of one or two: the class that the background is, by the user's word or by custom.
  LabelCode background_in_table() const {
    if (const std::optional<int64_t> number = whole_number_in(settings_.background)) return *number;
    for (const std::string& name : {settings_.background, std::string(kBackground)}) {
      if (const MapClass* named = class_named(table_, name)) return named->value;
    }
    return table_.size() == 2 ? table_[0].value : 0;
  }

  LabelCode only_class(const std::string& layer) {
    if (!table_.empty() && table_.size() <= 2) {
      return table_.back().value == background_in_table() ? table_.front().value : table_.back().value;
    }
    if (!table_.empty() && class_named(table_, layer) == nullptr) {
      throw Error(fmt::format("nothing says which of the {} classes each feature is", table_.size()),
                  "name the field that holds the class as labels.field, or with --label-field");
    }
    const bool is_misleading =
        lower_case(layer) == kBackground || (long_code_in(layer) && !settings_.background.empty());
    return code_of_name(is_misleading ? "feature" : layer);
  }

  LabelCode code_of(const std::string& value, bool are_numbers) {
    const std::optional<int64_t> number = whole_number_in(value);
    if (is_ignored_name(value) || (number && is_ignored(*number))) return kNoCode;
    const std::string name = number && class_named(table_, value) == nullptr ? std::to_string(*number) : value;
    if (class_named(table_, name) != nullptr) return code_of_name(name);
    if (const std::optional<int64_t> code = long_code_in(value); code && !(number && are_numbers)) {
      if (!is_closed_) result_.names[*code] = value.substr(value.find(' ') + 1);
      return *code;
    }
    const bool is_typo =
        are_numbers && !number && !is_closed_ && folded_name(value) != folded_name(settings_.background);
    if (is_typo || is_missing(value)) {
      result_.missing.push_back(value);
      return kNoCode;
    }
    if (!are_numbers || !number) return code_of_name(value);
    if (!is_closed_ && *number >= 0) result_.names[*number] = fmt::format("class {}", *number);
    return *number;
  }

  LabelCode code_of_name(const std::string& name) {
    if (const MapClass* named = class_named(table_, name)) return named->value;
    if (const auto earlier = new_names_.find(folded_name(name)); earlier != new_names_.end()) return earlier->second;
    LabelCode code = kFirstUndeclaredName + std::ssize(result_.names);
    if (!is_closed_) {
      do {
        code = ++highest_;
      } while (is_ignored(code) || code == whole_number_in(settings_.background));
    }
    result_.names[code] = name;
    new_names_[folded_name(name)] = code;
    return code;
  }

  LabelCode default_background() {
    if (held_.size() > 1 || table_.size() > 2) return kNoCode;
    if (table_.size() == 2) {
      const LabelCode code = background_in_table();
      const bool is_customary =
          code == 0 || class_named(table_, kBackground) != nullptr || settings_.vectors.field.empty();
      const bool holds_the_other = held_.empty() || (is_class(*held_.begin()) && !held_.contains(code));
      return is_customary && holds_the_other ? code : kNoCode;
    }
    return new_background(kBackground);
  }

  LabelCode given_background() {
    const std::string& word = settings_.background;
    if (word == "ignore") return kNoCode;
    const std::optional<int64_t> number = whole_number_in(word);
    if (const MapClass* named = class_named(table_, word); named != nullptr && !number) return named->value;
    if (is_closed_ && table_.size() > 1 && !(number && is_class(*number))) {
      throw Error(fmt::format("labels.background is '{}', which is none of the classes ({})", word,
                              join(collect(table_, &MapClass::name))),
                  "give a class's value or name, or the word ignore");
    }
    if (!number) {
      const auto held = std::ranges::find(result_.codes, folded_name(word),
                                          [](const auto& entry) { return folded_name(entry.first); });
      return held != result_.codes.end() ? held->second : new_background(word);
    }
    if (!held_.contains(*number) && !is_class(*number)) result_.names[*number] = kBackground;
    return *number;
  }

  LabelCode new_background(const std::string& name) {
    if (held_.contains(0) || is_class(0)) {
      throw Error("the ground outside the features would get the class value 0, which another class has",
                  "set labels.background to a value of its own, or to ignore");
    }
    result_.names[0] = name;
    return 0;
  }

  void declare_background() {
    const MapClass& only = table_[0];
    result_.declared =
        make_class_table({{.value = result_.background, .name = result_.names[result_.background], .weight = 1},
                          {.value = only.value, .name = only.name, .color = only.label_color, .weight = only.weight}});
  }

  const LabelSettings& settings_;
  ClassTable table_;
  bool is_closed_;
  int64_t highest_ = 0;
  std::set<LabelCode> held_;                       // by features that are not ignored
  std::map<std::u32string, LabelCode> new_names_;  // folded
  FeatureClasses result_;
};

LabelCode code_of_number(const std::string& text, const LabelSettings& settings) {
  if (std::ranges::count(settings.ignored_names, text) > 0 || means_missing(text)) return kNoCode;
  const std::optional<double> number = decimal_in(text);
  if (!number) {
    throw Error(fmt::format("the field '{}' holds '{}', which is no number", settings.vectors.field, printable(text)),
                "a quantity needs a field of numbers [labels.field]; if this means unknown, list it in labels.ignore");
  }
  const NodataValue& nodata = settings.nodata_value;
  const bool is_unlabelled =
      (nodata.source == NodataValue::Source::given && *number == nodata.value) ||
      std::ranges::any_of(settings.ignore, [&](int64_t value) { return static_cast<double>(value) == *number; });
  return is_unlabelled ? kNoCode : code_of_value(*number);
}

}  // namespace

FeatureClasses classify_features(const std::set<std::string>& values, const std::string& layer,
                                 const LabelSettings& settings, const ClassTable& declared, const ClassTable& known) {
  return Classifier(settings, declared, known).run(values, layer);
}

FeatureClasses quantify_features(const std::set<std::string>& values, const LabelSettings& settings) {
  if (settings.vectors.field.empty()) {
    throw Error("no field is named that holds the quantity", "name it as labels.field, or with --label-field");
  }
  FeatureClasses features;
  for (const std::string& text : values) features.codes[text] = code_of_number(text, settings);
  std::ranges::copy_if(values, std::back_inserter(features.missing), means_missing);
  if (settings.background.empty() || settings.background == "ignore") return features;
  const std::optional<double> background = decimal_in(settings.background);
  if (!background) {
    throw Error(fmt::format("labels.background is '{}', but the labels hold a quantity", settings.background),
                "give its value outside every feature, such as 0, or the word ignore");
  }
  features.background = code_of_value(*background);
  return features;
}

}  // namespace delta::imagery
