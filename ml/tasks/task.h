// What a network is trained to give for each pixel. A task is chosen once, and datasets, recipes and models carry it.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/component.h"
#include "imagery/labels/labels.h"
#include "ml/losses/loss.h"
#include "ml/metrics/evaluation.h"
#include "ml/metrics/figure_table.h"
#include "ml/networks/network_graph.h"
#include "ml/tasks/units.h"

namespace delta::ml {

class Task;
using TaskPtr = std::shared_ptr<const Task>;

// The model that a new run starts from.
struct EarlierModel {
  TaskPtr task;
  std::string path;
  bool keeps_head = false;  // as --resume does, and --init does not
  bool is_foreign = false;  // so its task is only a guess
};

// A network and a loss that are to be trained towards a task.
struct Candidate {
  const config::Config& config;
  const Network& network;
  const NetworkShape& shape;
  const Loss& loss;
  int64_t bands;
  const imagery::ClassTable& classes;
  bool is_resumed;  // the network is a model's, so the user cannot edit it
};

// How the labels of one set of images are read.
struct LabelReading {
  imagery::LabelSettings settings;
  imagery::LabelEncoding encoding = imagery::LabelEncoding::index;
  imagery::ClassTable declared;
  imagery::LabelNames names;
  bool may_be_measures = false;  // they are rasters, and the config declares no classes
};

struct LabelFindings {
  TaskPtr task;
  imagery::ClassTable classes;
  std::vector<int64_t> class_pixels;
  bool counted_too_many = false;  // some pixels that add() left as counted have turned out to be unlabelled
};

// Learns what a set's labels hold, as the survey passes over them. Each step throws if it finds a mistake.
class Census {
 public:
  virtual ~Census() = default;
  // Counts the codes of the pixels that are set in `counted`, and clears those that turn out to be unlabelled. The
  // codes of pixels that do not count become kNoCode, so that a fingerprint does not depend on them.
  virtual void add(const imagery::Labels& labels, std::span<imagery::LabelCode> codes, std::span<uint8_t> counted,
                   int64_t columns) = 0;
  virtual void end_scene(const imagery::Labels&) {}
  virtual LabelFindings finish() = 0;
  // Refuses training labels from which nothing can be learnt.
  virtual void check_learnable(const LabelFindings& found) const = 0;
};

struct ScoreName {
  std::string name;  // among figures
  std::string title;
  bool higher_is_better = false;
};

struct TaskTraits {
  std::string name;                 // as model files store it
  std::string noun;                 // for messages, with its article
  const config::AnyOption* option;  // the key that chooses it
  // Each pixel has a class. Otherwise it has target values, and its label is 0, or kNoClass if it does not count.
  bool has_classes = false;
  bool uses_labels = true;             // otherwise the targets are the preprocessed image
  std::vector<ScoreName> scores;       // that every validation gives
  std::string plain_network = "unet";  // when the config names none, and nothing is planned
  std::string misfit;                  // what is wrong with a model file whose network has other outputs
};

// A task is immutable. The survey makes a new one when it learns more, such as a quantity's mean.
class Task : public TaskTraits, public std::enable_shared_from_this<Task> {
 public:
  explicit Task(TaskTraits traits) : TaskTraits(std::move(traits)) {}
  virtual ~Task() = default;

  // Null unless the config, or the model that it starts from, asks for this kind of task. Throws if they disagree.
  virtual TaskPtr chosen(const config::Config& config, const EarlierModel* earlier) const = 0;
  // The value of `option` that asks for this task, where a model can bring it; else null.
  virtual config::Value option_value() const { return {}; }
  // What a model file keeps under the task's name, or null; and the task that a file's `output` describes.
  virtual config::Value stored() const { return {}; }
  virtual TaskPtr restored(const config::Value& /*output*/) const { return shared_from_this(); }
  // This one, for a run that starts from the weights of a model of `earlier`.
  virtual TaskPtr continuing(const Task& /*earlier*/) const { return shared_from_this(); }

  // Null for a task that uses no labels.
  virtual std::unique_ptr<Census> census(const LabelReading&) const { return nullptr; }
  // For a task that has labels but no classes: the window's targets in their units, and NaN where there is none.
  virtual void read_targets(const imagery::Labels&, const imagery::Window&, std::vector<float>&) const {}
  // Null unless the network gives standardised values, which maps and scores show in these units.
  virtual const Units* units() const { return nullptr; }

  virtual int64_t outputs(int64_t bands, int64_t classes) const = 0;
  // Networks are written for classes, and may need another end.
  virtual Network with_head(Network network, bool /*is_planned*/) const { return network; }
  // Null to keep the default of train.loss.
  virtual config::Value default_loss(bool /*is_planned*/) const { return "mean_squared_error"; }
  // Refuses a network or a loss that cannot learn the task. Gives the targets of its classes, if they have any.
  virtual TargetRows accept(const Candidate& candidate) const = 0;
  // Refuses a loss that has no meaning as a metric.
  virtual void check_metric(const Loss&, const config::Component& /*metric*/) const {}

  // Those of `scores` that are defined.
  virtual Figures figures(const Evaluation&) const { return {}; }
  // What `delta test` prints, with and without --json.
  virtual config::Value score_fields(const Evaluation& evaluation, const imagery::ClassTable& classes) const = 0;
  virtual std::string score_text(const Evaluation& evaluation, const imagery::ClassTable& classes) const = 0;

  // Both complete "the model gives ...", the second at length. Tasks whose outputs mean the same have one subject.
  virtual std::string subject() const { return noun; }
  virtual std::string description() const { return subject(); }
  // Completes "the network was trained ...".
  virtual std::string aim(int64_t /*classes*/) const { return "to map " + subject(); }
  // Throws unless the model's map has the classes that `flag` needs.
  virtual void require_classes(std::string_view /*flag*/) const {}
};

TaskPtr classes_task();
TaskPtr quantity_task(Units units);
TaskPtr reconstruction_task();

// One of each kind.
const std::vector<TaskPtr>& all_tasks();

TaskPtr choose_task(const config::Config& config, const EarlierModel* earlier = nullptr);
// Of the tasks that use labels, the one that the config's labels are for.
TaskPtr task_of_labels(const config::Config& config);

// Declares the tasks' keys that begin with `prefix`.
void declare_task_options(config::Schema& schema, std::string_view prefix);

// A value for dataset.classes that gives this table again.
config::Value classes_as_config(const imagery::ClassTable& classes);

namespace option {

extern const config::Option<std::vector<imagery::ClassDeclaration>> kClasses;
extern const config::Option<std::string> kQuantity;
extern const config::Option<bool> kAutoencoder;

}  // namespace option
}  // namespace delta::ml
