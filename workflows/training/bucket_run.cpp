#include "workflows/training/bucket_run.h"

#include <fmt/core.h>

#include <utility>

#include "base/files/places.h"
#include "base/log.h"
#include "base/stand_in.h"
#include "runs/folder/run_mirror.h"
#include "workflows/training/local_run.h"

namespace delta::ml {
namespace {

TrainingResult train_mirrored(const std::string& url, config::Config config, const TrainingRequest& request,
                              Surroundings around) {
  const StandIn stand_in(request.run_folder, url);
  try {
    TrainingResult result = train_locally(std::move(config), request, around);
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

std::string bucket_folder_of(const TrainingRequest& request) {
  if (!request.run_folder.empty() || !request.resume) {
    return is_bucket_url(request.run_folder) ? normal_bucket_url(request.run_folder) : "";
  }
  const std::filesystem::path& from = request.resume->from;
  return is_bucket_url(from) && !is_file(from) ? normal_bucket_url(from) : "";
}

TrainingResult train_in_bucket(const std::string& url, config::Config config, TrainingRequest request,
                               Surroundings around) {
  check_bucket_is_writable(url);
  RunMirror mirror(url, request.resume.has_value());
  request.run_folder = mirror.folder();
  around.mirror = &mirror;
  TrainingResult result;
  try {
    result = train_mirrored(url, std::move(config), request, around);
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

}  // namespace delta::ml
