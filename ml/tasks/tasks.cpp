// The list of tasks, and the choice among them.
#include "ml/tasks/task.h"

namespace delta::ml {
namespace {

// Of the tasks that are asked for, the last in the list.
TaskPtr choose(const config::Config& config, const EarlierModel* earlier, bool needs_labels) {
  TaskPtr choice;
  for (const TaskPtr& kind : all_tasks()) {
    if (needs_labels && !kind->uses_labels) continue;
    if (TaskPtr task = kind->chosen(config, earlier)) choice = std::move(task);
  }
  return choice;
}

}  // namespace

const std::vector<TaskPtr>& all_tasks() {
  static const std::vector<TaskPtr> tasks = {classes_task(), reconstruction_task(), quantity_task({})};
  return tasks;
}

TaskPtr choose_task(const config::Config& config, const EarlierModel* earlier) {
  return choose(config, earlier, false);
}
TaskPtr task_of_labels(const config::Config& config) { return choose(config, nullptr, true); }

void declare_task_options(config::Schema& schema, std::string_view prefix) {
  for (const TaskPtr& kind : all_tasks()) {
    if (std::string_view(kind->option->key).starts_with(prefix)) schema.add("", {kind->option});
  }
}

}  // namespace delta::ml
