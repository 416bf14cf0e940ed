// The list of tasks, and the choice among them.
#include "ml/tasks/task.h"

namespace delta::ml {

const std::vector<TaskPtr>& all_tasks() {
  // Of those that are asked for, the last is chosen.
  static const std::vector<TaskPtr> tasks = {classes_task(), reconstruction_task(), quantity_task({})};
  return tasks;
}

TaskPtr choose_task(const config::Config& config, const EarlierModel* earlier) {
  TaskPtr choice;
  for (const TaskPtr& kind : all_tasks()) {
    if (TaskPtr task = kind->chosen(config, earlier)) choice = std::move(task);
  }
  return choice;
}

TaskPtr task_of_labels(const config::Config& config) {
  TaskPtr choice;
  for (const TaskPtr& kind : all_tasks()) {
    if (TaskPtr task = kind->uses_labels ? kind->chosen(config, nullptr) : nullptr) choice = std::move(task);
  }
  return choice;
}

void declare_task_options(config::Schema& schema, std::string_view prefix) {
  for (const TaskPtr& kind : all_tasks()) {
    if (std::string_view(kind->option->key).starts_with(prefix)) schema.add("", {kind->option});
  }
}

}  // namespace delta::ml
