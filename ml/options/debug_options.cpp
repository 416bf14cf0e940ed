#include "ml/options/debug_options.h"

namespace delta::ml {
namespace option {

const config::Option<bool> kStep(config::boolean(), {.key = "debug.step",
                                                     .help = "Pauses before each batch, shows it, and takes commands.",
                                                     .flag = "--step"});
const config::Option<std::vector<std::string>> kWatch(
    config::one_or_more(config::text()),
    {.key = "debug.watch",
     .help = "`nan` or `inf` stops at the layer that first gives one; a layer's name shows its values.",
     .flag = "--watch"});
const config::Option<std::vector<Phase>> kTrace(
    config::one_or_more(config::named<Phase>({{"forward", Phase::forward}, {"backward", Phase::backward}})),
    {.key = "debug.trace", .help = "Shows each result of the `forward` or the `backward` pass.", .flag = "--trace"});

}  // namespace option

const config::OptionList& debug_options() {
  static const config::OptionList options = {&option::kStep, &option::kWatch, &option::kTrace};
  return options;
}

DebugSettings debug_settings(const config::Config& config) {
  return {.step = config.find(option::kStep).value_or(false),
          .watches = config.find(option::kWatch).value_or(std::vector<std::string>{}),
          .traces = config.find(option::kTrace).value_or(std::vector<Phase>{})};
}

}  // namespace delta::ml
