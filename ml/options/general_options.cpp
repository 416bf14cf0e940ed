#include "ml/options/general_options.h"

#include "base/system/machine.h"
#include "config/expressions/scope.h"
#include "config/layers/includes.h"
#include "config/layers/layering.h"
#include "ml/options/data_options.h"
#include "ml/options/place_options.h"

namespace delta::ml {

const config::Option<int64_t> option::kThreads(
    config::integer(1, 1024), {.key = "general.threads",
                               .help = "Threads that compute; all cores when unset. Results do not depend on it.",
                               .flag = "--threads"});

const config::Option<int64_t> option::kGpus(
    config::integer(-1), {.key = "general.gpus",
                          .help = "GPUs to use: 0 for none, -1 for all. When unset, all that can be used are.",
                          .flag = "--gpus"});
const config::Option<bool> option::kCudaGraphs(
    config::boolean(),
    {.key = "general.cuda_graphs",
     .default_value = true,
     .help = "Records each program on a GPU and replays it. Turn it off only to get round a driver's fault."});

const config::Option<bool> option::kStep(config::boolean(),
                                         {.key = "debug.step",
                                          .help = "Pauses before each batch, shows it, and takes commands.",
                                          .flag = "--step"});
const config::Option<std::vector<std::string>> option::kWatch(
    config::one_or_more(config::text()),
    {.key = "debug.watch",
     .help = "`nan` or `inf` stops at the layer that first gives one; a layer's name shows its values.",
     .flag = "--watch"});
const config::Option<std::vector<Phase>> option::kTrace(
    config::one_or_more(config::named<Phase>({{"forward", Phase::forward}, {"backward", Phase::backward}})),
    {.key = "debug.trace", .help = "Shows each result of the `forward` or the `backward` pass.", .flag = "--trace"});

config::OptionList debug_options() { return {&option::kStep, &option::kWatch, &option::kTrace}; }

int thread_count(const config::Config& config) {
  return static_cast<int>(config.find(option::kThreads).value_or(available_cores()));
}

std::vector<std::string> inheriting_sections() {
  return {kValidationData.images, kValidationData.labels, kTestData.images,
          kTestData.labels,       kEvaluationData.images, kUnlabelledData.images};
}

config::Value self_contained(config::Config config) {
  config.replace(config::kResolved, true);
  config.replace(config::kSettings, {});
  return config::with_expressions_escaped(config.resolved(inheriting_sections()));
}

config::Config config_from(const config::Schema& schema, const config::Value& tree) {
  config::Budget budget;
  config::Scope scope(budget, config::Scope::Kind::settings, config::Value::map());
  config::Config config(schema);
  config.apply(tree, &scope);
  config.check_expressions();
  return config;
}

}  // namespace delta::ml
