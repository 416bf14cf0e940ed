// delta review: writes the labels to check, and the places to label next.
#include "workflows/review/review.h"

#include "base/monitor.h"
#include "ml/options/place_options.h"
#include "ml/options/review_options.h"
#include "ml/options/training_options.h"
#include "subcommands/commands.h"

namespace delta::cli {
namespace {

void run_review(const Invocation& invocation) {
  const ml::Review review =
      ml::review(invocation.load_config(), {.model = invocation.operands.empty() ? "" : invocation.operands[0],
                                            .overwrite = invocation.overwrite(),
                                            .start = monitor::command_start()});
  invocation.has("--json") ? print_json(review_fields(review)) : print(review_text(review));
}

}  // namespace

Command review_command() {
  Flag output = flag_of(ml::option::kReviewOutput, "FILE");
  output.short_name = "-o";
  Flag layers = flag_of(ml::option::kReviewLayers, "suspect_labels|label_next");
  layers.repeats = true;
  const Flag unlabelled{
      .name = "--unlabelled",
      .value_name = "PATH",
      .help = "More images in which to look for places to label: a file, a folder or a quoted glob. Repeats.",
      .key = config::dotted(ml::kUnlabelledData.images, "files"),
      .repeats = true};
  const std::vector<Flag> flags = {output,
                                   layers,
                                   flag_of(ml::option::kReviewFolds, "N"),
                                   flag_of(ml::option::kReviewSteps, "N"),
                                   flag_of(ml::option::kReviewTimeLimit, "TIME"),
                                   flag_of(ml::option::kPlaces, "N"),
                                   flag_of(ml::option::kPlaceSize, "PIXELS"),
                                   flag_of(ml::option::kPlaceArea, "FILE"),
                                   unlabelled,
                                   flag_of(ml::option::kSeed, "N"),
                                   json_flag()};
  return {.name = "review",
          .summary = "Lists the labels that may be wrong or missing, and the places to label next, for QGIS.",
          .usage = "[MODEL] [CONFIG...] [--image PATH --label PATH] -o REVIEW.gpkg",
          .flags = flags + data_flags(ml::kTrainingData),
          .most_operands = 1,
          .run = run_review};
}

}  // namespace delta::cli
