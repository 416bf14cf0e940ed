// An autoencoder gives back its preprocessed input, so it learns from images that have no labels.
#include <fmt/core.h>

#include "base/wording.h"
#include "ml/losses/targets.h"
#include "ml/metrics/score_report.h"
#include "ml/networks/network.h"
#include "ml/tasks/task.h"

namespace delta::ml {

const config::Option<bool> option::kAutoencoder(
    config::boolean(), {.key = "train.autoencoder",
                        .default_value = false,
                        .help = "Trains the network to give back its input, which needs no labels.",
                        .flag = "--autoencoder"});

namespace {

using config::Value;

class Reconstruction final : public Task {
 public:
  Reconstruction()
      : Task({.name = "reconstruction",
              .noun = "an autoencoder",
              .option = &option::kAutoencoder,
              .uses_labels = false,
              .plain_network = "autoencoder",
              .misfit = "its network's outputs are not its bands"}) {}

  TaskPtr chosen(const config::Config& config, const EarlierModel* earlier) const override {
    const TaskPtr of_labels = task_of_labels(config);
    if (config.get(option::kAutoencoder)) {
      if (of_labels == classes_task()) return shared_from_this();
      const config::AnyOption& other = *of_labels->option;
      throw config.error(other, fmt::format("an autoencoder uses no labels, but {} describes some", other.key),
                         fmt::format("unset it for this run, with --set {}=", other.key));
    }
    if (earlier != nullptr && earlier->keeps_head && earlier->task.get() == this && of_labels->has_classes) {
      throw Error(fmt::format("'{}' is an autoencoder", earlier->path),
                  "add --autoencoder to train it further, or use --init to turn it into a classifier");
    }
    return nullptr;
  }

  int64_t outputs(int64_t bands, int64_t) const override { return bands; }

  Network with_head(Network network, bool is_planned) const override {
    return is_planned ? without_last_softmax(std::move(network)) : network;
  }

  TargetRows accept(const Candidate& candidate) const override {
    const config::Location& last = candidate.network.layers.back().location;
    if (candidate.shape.output_channels != candidate.bands) {
      throw last.error(
          fmt::format("an autoencoder gives back its {}, but this network gives {} for each pixel",
                      count_of(candidate.bands, "band"), count_of(candidate.shape.output_channels, "value")),
          "give its last convolution 'filters: num_bands'");
    }
    check_needs_no_classes(candidate.loss);
    return {};
  }

  void check_metric(const Loss& loss, const config::Component&) const override { check_needs_no_classes(loss); }

  Value score_fields(const Evaluation& errors, const imagery::ClassTable&) const override {
    const Value all = error_fields(errors.evidence);
    Value squared = all.at("rmse_interval");
    for (Value& end : squared.items()) end = end.number() * end.number();
    return Value::map({{"pixels", errors.confusion.at(0, 0)},
                       {"mean_squared_error", errors.mean_squared_error},
                       {"mean_absolute_error", errors.mean_absolute_error},
                       {"mean_squared_error_interval", squared},
                       {"mean_absolute_error_interval", all.at("mae_interval")},
                       {"unit", all.at("unit")},
                       {"units", all.at("units")}});
  }

  std::string score_text(const Evaluation& errors, const imagery::ClassTable&) const override {
    return fmt::format("mean squared error {:.4g}, mean absolute error {:.4g}, over {}, after preprocessing\n{}",
                       errors.mean_squared_error, errors.mean_absolute_error,
                       count_of(errors.confusion.at(0, 0), "valid pixel"), error_interval_line(errors.evidence));
  }

  std::string subject() const override { return "a reconstruction of its preprocessed input"; }
  std::string aim(int64_t) const override { return "to reconstruct its input"; }

  void require_classes(std::string_view flag) const override {
    throw Error(fmt::format("{} needs classes, and this model is an autoencoder", flag),
                "leave it out; the map of an autoencoder is its reconstruction");
  }

 private:
  static void check_needs_no_classes(const Loss& loss) {
    if (!needs_classes(loss)) return;
    throw loss.location.error(fmt::format("{} needs classes, and an autoencoder has none", describe(loss)),
                              "use mean_squared_error, for example");
  }
};

}  // namespace

TaskPtr reconstruction_task() {
  static const TaskPtr task = std::make_shared<Reconstruction>();
  return task;
}

}  // namespace delta::ml
