#include "ml/losses/targets.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/wording.h"
#include "config/component.h"
#include "ml/losses/loss_kind.h"

namespace delta::ml {
namespace {

using config::Value;

std::vector<double> read_row(const Value& target, int64_t outputs) {
  if (target.is_text() && lower_case(target.text()) == "nodata") return {};
  std::vector<double> row;
  for (const Value& item : config::one_or_many(target)) {
    if (!item.is_numeric() || !std::isfinite(item.number())) {
      throw target.location().error(fmt::format(
          "a target in a mapping is a number, a list of numbers or 'nodata', but this is {}", item.describe()));
    }
    row.push_back(item.number());
  }
  if (std::ssize(row) == outputs) return row;
  const bool names_an_output =
      target.kind() == Value::Kind::integer && target.integer() >= 0 && target.integer() < outputs;
  if (!names_an_output) {
    throw target.location().error(fmt::format("this target has {}, but the network gives {} for each pixel",
                                              count_of(std::ssize(row), "value"), outputs),
                                  "give a list with a value for each output, or the index of one output");
  }
  row.assign(outputs, 0);
  row[target.integer()] = 1;
  return row;
}

// By class.
std::vector<const Value*> targets_in(const Value& mapping, const imagery::ClassTable& classes) {
  std::vector<const Value*> targets(classes.size());
  if (mapping.is_scalar()) {
    throw mapping.location().error("a mapping is a map from classes to targets, or a list of targets, but this is " +
                                   mapping.describe());
  }
  // One more may follow, for unlabelled pixels.
  if (mapping.items().size() > classes.size() + 1) {
    throw mapping.location().error(fmt::format("the mapping has {} targets, but there are {}", mapping.items().size(),
                                               count_of(std::ssize(classes), "class", "classes")),
                                   "list one for each class, in the order of their values");
  }
  for (size_t index = 0; index < std::min(classes.size(), mapping.items().size()); ++index) {
    targets[index] = &mapping.items()[index];
  }
  for (const config::Member& member : mapping.members()) {
    const size_t index = class_named(Value::unquoted(member.key, member.value.location()), classes);
    if (targets[index] != nullptr) {
      throw member.value.location().error(fmt::format("the mapping has the class '{}' twice", classes[index].name),
                                          "keep one of them");
    }
    targets[index] = &member.value;
  }
  return targets;
}

TargetRows read_mapping(const Value& mapping, const imagery::ClassTable& classes, int64_t outputs) {
  TargetRows rows;
  bool trains_any = false;
  for (const Value* target : targets_in(mapping, classes)) {
    const imagery::MapClass& each = classes[rows.size()];
    if (target == nullptr) {
      throw mapping.location().error(fmt::format("the mapping has no target for the class '{}'", each.name),
                                     "give it one, or 'nodata' to leave it out");
    }
    rows.push_back(read_row(*target, outputs));
    trains_any = trains_any || (!rows.back().empty() && each.weight > 0);
  }
  if (!trains_any) throw mapping.location().error("the mapping leaves out every class", "give some a target");
  return rows;
}

const LossTerm* find_cross_entropy(const Loss& loss) {
  const auto found = std::ranges::find_if(loss.terms, [](const LossTerm& term) {
    return term.kind->reading == LossKind::Reading::exclusive_classes && term.kind->name != "soft_dice";
  });
  return found == loss.terms.end() ? nullptr : &*found;
}

bool has_surface(const Loss& loss) {
  return std::ranges::any_of(loss.terms, [](const LossTerm& term) { return term.kind->name == "surface"; });
}

}  // namespace

size_t class_named(const Value& word, const imagery::ClassTable& classes) {
  std::vector<std::string> names;
  for (const imagery::MapClass& each : classes) names.push_back(each.name);
  if (const auto named = std::ranges::find(names, word.text()); named != names.end()) return named - names.begin();
  for (size_t index = 0; index < classes.size(); ++index) {
    if (word.kind() == Value::Kind::integer && classes[index].value == word.integer()) return index;
  }
  throw word.location().error(fmt::format("no class has the name or value '{}'", word.text()),
                              suggest_name(word.text(), names));
}

std::optional<TargetRows> target_rows(const Loss& loss, const imagery::ClassTable& classes, int64_t outputs) {
  if (!loss.mapping.is_null()) return read_mapping(loss.mapping, classes, outputs);
  if (outputs == std::ssize(classes)) return TargetRows();
  if (outputs == 1 && classes.size() == 2) return TargetRows{{0}, {1}};
  return std::nullopt;
}

std::optional<std::string> mapping_note(const Loss& loss, const imagery::ClassTable& classes) {
  if (loss.mapping.items().size() != classes.size() + 1) return std::nullopt;
  return "The mapping's last target, for unlabelled pixels, has no effect: they count in no loss";
}

bool needs_classes(const Loss& loss) {
  return chooses_between_outputs(loss) || has_surface(loss) || !loss.mapping.is_null();
}

void check_loss_suits(const Loss& loss, int64_t outputs) {
  const LossTerm* cross_entropy = find_cross_entropy(loss);
  if (cross_entropy != nullptr && outputs == 1) {
    throw loss.location.error(
        fmt::format("{} chooses between outputs, but the network gives 1 value for each pixel",
                    cross_entropy->kind->name),
        "use binary_crossentropy (train.loss), or give the last convolution 'filters: num_classes'");
  }
  if (has_surface(loss) && outputs != 1) {
    throw loss.location.error(fmt::format("the surface loss is for one output, but the network has {}", outputs),
                              "end the network in one filter with a sigmoid");
  }
}

bool compares_by_difference(const Loss& loss) {
  return loss.mapping.is_null() &&
         std::ranges::all_of(loss.terms, [](const LossTerm& term) { return term.kind->by_difference; });
}

bool chooses_between_outputs(const Loss& loss) { return find_cross_entropy(loss) != nullptr; }

bool takes_independent_logits(const Loss& loss) {
  return std::ranges::any_of(loss.terms, [](const LossTerm& term) {
    return term.kind->reading == LossKind::Reading::independent_classes &&
           term.arguments.find(loss_argument::kFromLogits).value_or(false);
  });
}

}  // namespace delta::ml
