#include "ml/options/output_options.h"

namespace delta::ml {

using config::Option;

const Option<std::string> option::kEvaluationOutput(
    config::path(), {.key = "evaluate.output",
                     .help = "The map: a .tif file, or a folder for several images. `<image>_<model>.tif` when unset.",
                     .flag = "--output"});

const Option<std::string> option::kEvaluationProbabilities(
    config::path(), {.key = "evaluate.probabilities",
                     .help = "Also writes each class's probability, to a .tif file or a folder.",
                     .flag = "--probabilities"});

const config::OptionList& output_options() {
  static const config::OptionList options = {&option::kEvaluationOutput, &option::kEvaluationProbabilities};
  return options;
}

}  // namespace delta::ml
