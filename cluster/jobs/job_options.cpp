#include "cluster/jobs/job_options.h"

#include <algorithm>

#include "ml/options/training_options.h"

namespace delta::ml {

// None has a default, which keeps them out of the saved config of a run that is no job.
namespace option {

using config::Option;

const Option<double> kEvaluationDelay(
    config::number(config::kNotNegative),
    {.key = "job.eval_delay_secs",
     .help = "Validations in so many seconds from the start are neither reported to a tuning service nor exported.",
     .flag = "--eval_delay_secs"});
const Option<std::string> kJobMetric(
    config::text(),
    {.key = "job.metric",
     .help =
         "The validation figure that a tuning service gets; `mean_iou`, `rmse` or `loss`, by the task, when unset."});
const Option<std::string> kExportName(config::text(), {.key = "job.export_name",
                                                       .help = "Exports go to `export/<this>/`; `Servo` when unset."});
const Option<int64_t> kExportsToKeep(config::integer(0),
                                     {.key = "job.exports_to_keep",
                                      .help = "How many of the latest exports stay; 1 when unset. 0 exports nothing.",
                                      .flag = "--exports_to_keep"});

}  // namespace option

void declare_job(config::Schema& schema) {
  schema.add("", {&option::kLeastValidationSteps});
  schema.add("", {&option::kEvaluationDelay, &option::kJobMetric, &option::kExportName, &option::kExportsToKeep});
}

bool describes_job(const config::Config& config) {
  return std::ranges::any_of(config.schema().entries(), [&](const config::Schema::Entry& entry) {
    return entry.key.starts_with("job.") && !config.value(*entry.option).is_null();
  });
}

}  // namespace delta::ml
