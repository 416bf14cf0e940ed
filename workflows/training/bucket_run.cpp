#include "workflows/training/bucket_run.h"

#include <fmt/core.h>

#include "base/files/places.h"
#include "base/log.h"
#include "base/stand_in.h"
#include "runs/folder/run_mirror.h"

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

TrainingResult train_mirrored(const TrainingRequest& request, const std::string& url, RunMirror& mirror,
                              const LocalTraining& train_on_disk) {
  const StandIn stand_in(mirror.folder(), url);
  TrainingRequest local = request;
  local.run_folder = mirror.folder();
  local.on_run_folder = [&](const std::filesystem::path&) {
    mirror.upload();
    mirror.keep_uploading();
    if (request.on_run_folder) request.on_run_folder(url);
  };
  local.on_progress_saved = [&] {
    mirror.upload();
    if (request.on_progress_saved) request.on_progress_saved();
  };
  // A restart on another machine has only the bucket's record to know the copy by.
  local.on_copy_recorded = [&] { mirror.upload(); };
  try {
    TrainingResult result = train_on_disk(local);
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

}  // namespace

TrainingResult train_wherever_kept(const TrainingRequest& request, const LocalTraining& train_on_disk) {
  const std::string url = bucket_folder_of(request);
  if (url.empty()) return train_on_disk(request);
  check_bucket_is_writable(url);
  RunMirror mirror(url, request.resume.has_value());
  std::optional<TrainingResult> result;
  try {
    result = train_mirrored(request, url, mirror, train_on_disk);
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
  return std::move(*result);
}

}  // namespace delta::ml
