// Each pixel belongs to one class. The network scores every class, unless the loss gives them other targets.
#include <fmt/core.h>

#include <algorithm>

#include "base/wording.h"
#include "ml/losses/targets.h"
#include "ml/metrics/score_report.h"
#include "ml/tasks/task.h"

namespace delta::ml {
namespace {

using config::Config;
using config::Option;
using config::Value;

const Option<std::string> kClassName(config::text(), {.key = "name"});
const Option<uint32_t> kClassColor(config::color(), {.key = "color"});
const Option<uint32_t> kClassLabelColor(config::color(), {.key = "label_color"});
const Option<double> kClassWeight(config::number(config::kNotNegative), {.key = "weight"});

imagery::ClassDeclaration read_class(const config::Member& member) {
  static const config::Schema schema{&kClassName, &kClassColor, &kClassLabelColor, &kClassWeight};
  const Value key = Value::unquoted(member.key, member.value.location());
  if (key.kind() != Value::Kind::integer) {
    throw config::Mismatch{key, "write the value first, as in {1: forest}", "a class's value in the labels"};
  }
  if (member.value.is_scalar()) return {.value = key.integer(), .name = member.value.text()};
  const Config fields = config::read_arguments({"class " + member.key, member.value, key.location()}, schema);
  return {key.integer(), fields.find(kClassName).value_or(""), fields.find(kClassColor), fields.find(kClassLabelColor),
          fields.find(kClassWeight)};
}

std::vector<imagery::ClassDeclaration> read_classes(const Value& value) {
  std::vector<imagery::ClassDeclaration> classes;
  if (value.is_scalar()) {
    const int64_t count = config::integer(1, 10'000).part(value);
    for (int64_t index = 0; index < count; ++index) classes.push_back({.value = index});
  }
  for (const config::Member& member : value.members()) classes.push_back(read_class(member));
  for (const Value& item : value.items()) {
    if (!item.is_map()) classes.push_back(read_class({item.text(), Value().locate(item.location())}));
    for (const config::Member& member : item.members()) classes.push_back(read_class(member));
  }
  if (classes.empty()) throw config::Mismatch{value, "leave the key out to find the classes from the labels"};
  return classes;
}

class Classes final : public Task {
 public:
  Classes()
      : Task({.name = "classes",
              .noun = "classes",
              .option = &option::kClasses,
              .has_classes = true,
              .scores = {{"accuracy", "accuracy", true}, {"mean_iou", "mean IoU", true}},
              .misfit = "its network's outputs are not its classes"}) {}

  TaskPtr chosen(const Config&, const EarlierModel*) const override { return shared_from_this(); }
  int64_t outputs(int64_t, int64_t classes) const override { return classes; }

  Value default_loss(bool is_planned) const override {
    return is_planned ? Value::list({"cross_entropy", "soft_dice"}) : Value();
  }

  TargetRows accept(const Candidate& candidate) const override {
    const int64_t channels = candidate.shape.output_channels;
    const std::optional<TargetRows> rows = target_rows(candidate.loss, candidate.classes, channels);
    if (!rows) {
      throw candidate.network.layers.back().location.error(
          fmt::format("the network gives {} for each pixel, but there are {}", count_of(channels, "value"),
                      count_of(std::ssize(candidate.classes), "class", "classes")),
          candidate.is_resumed
              ? "to change a model's classes, start from it with --init"
              : "give its last convolution 'filters: num_classes'; or use a Mapped loss, or --autoencoder");
    }
    if (std::ranges::all_of(candidate.classes, [](const imagery::MapClass& each) { return each.weight == 0; }))
      throw candidate.config.error(option::kClasses, "every class has weight 0", "give some a weight");
    return *rows;
  }

  Figures figures(const Evaluation& evaluation) const override {
    const Scores all = compute_scores(evaluation.confusion);
    if (!all.accuracy || !all.mean_iou) return {};
    return {{"accuracy", *all.accuracy}, {"mean_iou", *all.mean_iou}};
  }

  Value score_fields(const Evaluation& evaluation, const imagery::ClassTable& classes) const override {
    return fields_of(evaluation.confusion, classes);
  }

  std::string score_text(const Evaluation& evaluation, const imagery::ClassTable& classes) const override {
    constexpr size_t kMostClassesInMatrix = 10;  // a wider one would not fit a terminal
    const bool shows_matrix = classes.size() <= kMostClassesInMatrix;
    return (shows_matrix ? confusion_table(evaluation.confusion, classes) + "\n" : "") +
           score_table(evaluation.confusion, classes);
  }
};

}  // namespace

const Option<std::vector<imagery::ClassDeclaration>> option::kClasses(
    {{"a count, a list of values, or a map from value to a name or to {name, color, label_color, weight}"},
     read_classes},
    {.key = "dataset.classes", .help = "The classes. Found from the labels when unset."});

TaskPtr classes_task() {
  static const TaskPtr task = std::make_shared<Classes>();
  return task;
}

Value classes_as_config(const imagery::ClassTable& classes) {
  Value list = Value::list();
  for (const imagery::MapClass& each : classes) {
    Value fields;
    fields[kClassName.key] = each.name;
    fields[kClassColor.key] = imagery::format_color(each.color);
    if (each.label_color) fields[kClassLabelColor.key] = imagery::format_color(*each.label_color);
    fields[kClassWeight.key] = each.weight;
    list.items().push_back(Value::map({{std::to_string(each.value), fields}}));
  }
  return list;
}

}  // namespace delta::ml
