#include "workflows/training/train.h"

#include <fmt/core.h>

#include <utility>

#include "base/files/places.h"
#include "base/log.h"
#include "base/stand_in.h"
#include "cluster/jobs/serving_exports.h"
#include "formats/model_file.h"
#include "runs/folder/run_mirror.h"
#include "workflows/training/cross_validation.h"
#include "workflows/training/local_run.h"
#include "workflows/training/managed_job.h"

namespace delta::ml {
namespace {

// Empty unless the run is to be kept in a bucket.
std::string bucket_folder_of(const TrainingRequest& request) {
  if (!request.run_folder.empty() || !request.resume) {
    return is_bucket_url(request.run_folder) ? normal_bucket_url(request.run_folder) : "";
  }
  const std::filesystem::path& from = request.resume->from;
  return is_bucket_url(from) && !is_file(from) ? normal_bucket_url(from) : "";
}

TrainingResult train_mirrored(const std::string& url, config::Config config, const TrainingRequest& request,
                              RunServices services) {
  const StandIn stand_in(request.run_folder, url);
  try {
    TrainingResult result = train_locally(std::move(config), request, services);
    return {url, with_url_for_stand_in(result.model), std::move(result.record)};
  } catch (const UsageError&) {
    throw;
  } catch (const Error& error) {
    throw Error(with_url_for_stand_in(error.what()), with_url_for_stand_in(error.hint()));
  }
}

void close_or_keep(RunMirror& mirror) {
  try {
    mirror.close();
  } catch (const BucketError& error) {
    throw Error(fmt::format("{}; the run is kept in '{}'", error.what(), mirror.folder().string()),
                error.hint() + "; --resume on this machine then uploads it");
  }
}

// Trains in a local mirror of `url`, whose files are uploaded however the run ends. A failure of that is the error to
// end with.
TrainingResult train_in_bucket(const std::string& url, config::Config config, TrainingRequest request,
                               RunServices services) {
  check_bucket_is_writable(url);
  RunMirror mirror(url, request.resume.has_value());
  request.run_folder = mirror.folder();
  services.mirror = &mirror;
  TrainingResult result;
  try {
    result = train_mirrored(url, std::move(config), request, services);
  } catch (const std::exception& ending) {
    try {
      close_or_keep(mirror);
    } catch (const Error& error) {
      if (!std::string_view(error.what()).starts_with(ending.what())) log::warning(ending.what());
      throw;
    }
    throw;
  }
  close_or_keep(mirror);
  return result;
}

}  // namespace

TrainingResult train(config::Config config, TrainingRequest request) {
  const std::unique_ptr<ManagedJob> job = set_up_job(config, request);
  if (request.allow_changes && !request.resume)
    throw UsageError("--allow-changes is for a run that is continued", "add --resume, alone or with the run's folder");
  if (cross_validates(config)) {
    request.run_start.reset();
    return cross_validate(config, request);
  }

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
