#include "ml/options/review_options.h"

namespace delta::ml {
namespace option {

const config::Option<std::string> kReviewOutput(config::path(), {.key = "review.output",
                                                                 .help = "The GeoPackage that a review writes.",
                                                                 .flag = "--output"});
const config::Option<std::vector<std::string>> kReviewLayers(
    config::one_or_more(config::one_of({kSuspectLayer, kNextLayer})),
    {.key = "review.layers", .help = "The layers that a review writes; both when unset.", .flag = "--layers"});
const config::Option<int64_t> kReviewFolds(
    config::integer(2, 20),
    {.key = "review.folds",
     .help = "A review trains this many models, each without one part of the labels. 3 when unset; 5 for few labels.",
     .flag = "--folds"});
const config::Option<int64_t> kReviewSteps(
    config::integer(1, 1'000'000'000),
    {.key = "review.steps",
     .help = "The steps of each of a review's models; 200 to 1,000 when unset, by the amount of labels.",
     .flag = "--steps"});
const config::Option<double> kReviewTimeLimit(
    config::duration(), {.key = "review.time_limit",
                         .help = "Shortens the training of a review's models to fit a time, such as 5m.",
                         .flag = "--time-limit"});

}  // namespace option

const config::OptionList& review_options() {
  static const config::OptionList options = {&option::kReviewOutput, &option::kReviewLayers, &option::kReviewFolds,
                                             &option::kReviewSteps, &option::kReviewTimeLimit};
  return options;
}

}  // namespace delta::ml
