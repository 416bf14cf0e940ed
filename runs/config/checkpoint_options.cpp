#include "runs/config/checkpoint_options.h"

namespace delta::ml {
namespace {

using config::Config;
using config::Option;

const Option<double> kEveryMinutes(config::number(config::kNotNegative),
                                   {.key = "train.checkpoint.every_minutes",
                                    .default_value = 5,
                                    .help = "Minutes between checkpoints; 0 for none by the clock."});
const Option<int64_t> kEverySteps(config::integer(0),
                                  {.key = "train.checkpoint.every_steps", .help = "Steps between checkpoints."});
const Option<int64_t> kEveryEpochs(config::integer(0, 1'000'000'000),
                                   {.key = "train.checkpoint.every_epochs", .help = "Epochs between checkpoints."});
const Option<int64_t> kKeepCheckpoints(config::integer(1),
                                       {.key = "train.checkpoint.keep",
                                        .default_value = 3,
                                        .help = "How many of the latest checkpoints stay, besides the best."});
const Option<int64_t> kLogEverySteps(config::integer(0),
                                     {.key = "train.log_every_steps",
                                      .default_value = 25,
                                      .help = "Steps between rows of progress.csv, besides those of metrics.csv."});

const Option<int64_t> kNasaLogFrequency(config::integer(0),
                                        {.key = "mlflow.frequency", .help = "NASA DELTA's `train.log_every_steps`."});
const Option<int64_t> kNasaEveryEpochs(config::integer(0, 1'000'000'000),
                                       {.key = "mlflow.checkpoints.frequency",
                                        .help = "NASA DELTA's `train.checkpoint.every_epochs`."});
const Option<bool> kNasaOnlyLatest(config::boolean(), {.key = "mlflow.checkpoints.only_save_latest",
                                                       .help = "NASA DELTA's: keeps one checkpoint, or else all."});

// Compares with the default, since a saved config sets every key.
int64_t own_or(const Config& config, const Option<int64_t>& own, std::optional<int64_t> nasas) {
  return config.value(own) == own.default_value && nasas ? *nasas : config.find(own).value_or(0);
}

}  // namespace

const Option<double> option::kStopAfter(
    config::duration(), {.key = "train.stop_after",
                         .help = "Checkpoints and ends after this time, such as 4h; `--resume` goes on.",
                         .flag = "--stop-after"});

void declare_checkpoints(config::Schema& schema) {
  schema.add("",
             {&kEveryMinutes, &kEverySteps, &kEveryEpochs, &kKeepCheckpoints, &option::kStopAfter, &kLogEverySteps});
  schema.add("", {&kNasaLogFrequency, &kNasaEveryEpochs, &kNasaOnlyLatest});
}

CheckpointSettings checkpoint_settings(const Config& config) {
  const std::optional<bool> only_latest = config.find(kNasaOnlyLatest);
  return {.every_seconds = 60 * config.get(kEveryMinutes),
          .every_steps = config.find(kEverySteps).value_or(0),
          .every_epochs = own_or(config, kEveryEpochs, config.find(kNasaEveryEpochs)),
          .keep = own_or(config, kKeepCheckpoints,
                         only_latest ? std::optional<int64_t>(*only_latest ? 1 : INT64_MAX) : std::nullopt)};
}

int64_t steps_between_logs(const Config& config) {
  return own_or(config, kLogEverySteps, config.find(kNasaLogFrequency));
}

}  // namespace delta::ml
