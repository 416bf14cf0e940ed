#include "workflows/training/train.h"

#include <utility>

#include "cluster/jobs/serving_exports.h"
#include "formats/model_file.h"
#include "runs/folder/run_files.h"
#include "workflows/training/bucket_run.h"
#include "workflows/training/cross_validation.h"
#include "workflows/training/local_run.h"
#include "workflows/training/managed_job.h"

namespace delta::ml {

TrainingResult train(config::Config config, TrainingRequest request) {
  const std::unique_ptr<ManagedJob> job = set_up_job(config, request);
  if (request.allow_changes && !request.resume)
    throw UsageError("--allow-changes is for a run that is continued", "add --resume, alone or with the run's folder");
  if (cross_validates(config)) return cross_validate(config, request);

  const std::string url = bucket_folder_of(request);
  TrainingResult result = url.empty() ? train_locally(std::move(config), request, {job.get()})
                                      : train_in_bucket(url, std::move(config), request, {job.get()});
  if (job) {
    conclude_job(*job, result);
  } else if (request.resume) {
    warn_of_stale_exports(result.run_folder / kExportsFolder, result.run_folder / kModelFileName);
  }
  return result;
}

}  // namespace delta::ml
