#include "workflows/mapping/batch.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/interrupt.h"
#include "base/log.h"
#include "base/wording.h"
#include "cluster/ranks/cluster.h"
#include "cluster/ranks/message.h"
#include "workflows/mapping/image_mapper.h"
#include "workflows/mapping/scene_outputs.h"

namespace delta::ml {
namespace {

// Reports an image's fault, so that the batch can go on. A failure to write would recur, so it stops the batch.
ImageOutcome map_or_report(const std::string& image, const std::function<ImageOutcome()>& map) {
  const auto report = [&](const std::string& message, std::string_view hint) {
    log::error(message.find(image) == std::string::npos ? fmt::format("{}: {}", image, message) : message, hint);
    return ImageOutcome{.status = ImageStatus::failed, .error = message};
  };
  try {
    return map();
  } catch (const WriteFailure&) {
    throw;
  } catch (const UnfamiliarScene& error) {
    ImageOutcome outcome = report(error.what(), error.hint());
    outcome.unfamiliar_share = error.share;
    return outcome;
  } catch (const Error& error) {
    return report(error.what(), error.hint());
  } catch (const std::filesystem::filesystem_error& error) {
    return report(error.what(), {});
  }
}

std::vector<ImageOutcome> map_own_images(ImageMapper& mapper, const std::vector<MapJob>& jobs, const SceneShare& share,
                                         bool stops_at_failure) {
  const std::vector<size_t> own = share.own_scenes();
  if (own.empty() && !cluster() && share.shard.count > 1) {
    log::note(fmt::format("Shard {}/{} has nothing to do, as there are fewer images than shards [--shard]",
                          share.shard.index, share.shard.count));
  }
  std::vector<ImageOutcome> images;
  for (const size_t index : own) {
    throw_if_interrupted();
    mapper.show_place(std::ssize(images) + 1, std::ssize(own));
    const auto map = [&] { return mapper.map(index, share); };
    images.push_back(stops_at_failure ? map() : map_or_report(jobs[index].image.path, map));
    images.back().job = index;
  }
  return images;
}

// Leaves the leader with all ranks' outcomes, and a follower with none.
void gather_outcomes(std::vector<ImageOutcome>& images) {
  if (is_follower()) {
    Message message;
    for (const ImageOutcome& image : std::exchange(images, {})) {
      message.put(image.job)
          .put(image.status)
          .put(image.error)
          .put(image.unfamiliar_share.value_or(-1))
          .put(image.areas.has_value());
      if (image.areas) message.put(image.areas->pixels).put(image.areas->square_metres);
    }
    return cluster()->send(0, std::move(message.bytes()));
  }
  for (int rank = 1; rank < cluster()->size(); ++rank) {
    for (Message message(cluster()->receive(rank)); !message.is_used_up();) {
      ImageOutcome& image = images.emplace_back();
      image.job = message.take<size_t>();
      image.status = message.take<ImageStatus>();
      image.error = message.take<std::string>();
      if (const auto share = message.take<double>(); share >= 0) image.unfamiliar_share = share;
      if (message.take<bool>())
        image.areas = imagery::ClassAreas{message.take<std::vector<int64_t>>(), message.take<std::vector<double>>()};
    }
  }
  std::ranges::sort(images, {}, &ImageOutcome::job);
}

}  // namespace

std::vector<ImageOutcome> map_batch(Engine& engine, const Model& model, const std::vector<MapJob>& jobs,
                                    const MapSettings& settings, BatchLog& log) {
  for (const MapJob& job : jobs) check_model_gives(model, job, settings);
  ImageMapper mapper(engine, model, jobs, settings, log);
  const bool is_scored = settings.scorer != nullptr;
  const SceneShare share = cluster() ? share_among_ranks(jobs.size(), is_scored)
                                     : share_among_shards(settings.shard, jobs.size(), jobs.at(0).map());
  if (cluster()) {
    Fingerprint batch = log.batch();
    for (const MapJob& job : jobs) batch.add(job.image.path.string());
    check_ranks_agree(batch.text());
  }
  // What a follower says from here on is about its own images.
  if (is_follower()) log::redirect({});

  std::vector<ImageOutcome> images = map_own_images(mapper, jobs, share, jobs.size() == 1 || is_scored);
  if (cluster()) {
    finish_shared_scenes([&](const SceneOrder& order, const PieceSink& sink) { mapper.help(order, sink); });
    if (is_follower()) log.release();  // The leader clears up for all.
    gather_outcomes(images);
  }
  const auto is_outside = [](const ImageOutcome& image) { return image.status == ImageStatus::outside_aoi; };
  if (!images.empty() && std::ranges::all_of(images, is_outside))
    mapper.check_aoi_touches_any(images.size() < jobs.size());
  for (ImageOutcome& image : images) {
    image.image = jobs[image.job].image.path.string();
    if (image.status != ImageStatus::mapped && image.status != ImageStatus::up_to_date) continue;
    for (const OutputFile& file : jobs[image.job].files) image.files.push_back(file.path);
  }
  return images;
}

void map_batch(Engine& engine, const Model& model, const std::vector<MapJob>& jobs, const MapSettings& settings) {
  BatchLog log(fingerprint_of_batch(model, settings));
  log.clear_up(jobs, map_batch(engine, model, jobs, settings, log));
}

void conclude(std::span<const ImageOutcome> images) {
  const auto count = [&](ImageStatus status) { return std::ranges::count(images, status, &ImageOutcome::status); };
  std::vector<std::string> parts = {fmt::format("{} mapped", format_count(count(ImageStatus::mapped)))};
  for (const auto& [status, words] :
       {std::pair(ImageStatus::up_to_date, "up to date"), {ImageStatus::outside_aoi, "outside the area of interest"}}) {
    if (count(status) > 0) parts.push_back(fmt::format("{} {}", format_count(count(status)), words));
  }
  const int64_t total = std::ssize(images) - count(ImageStatus::partial);
  const std::string summary = fmt::format("{}: {}", count_of(total, "image"), join(parts));
  const int64_t failures = count(ImageStatus::failed);
  if (failures == 0) {
    if (total > 1 || count(ImageStatus::up_to_date) > 0) log::note(summary);
    return;
  }
  constexpr int64_t kMostNames = 10;
  std::vector<std::string> names;
  for (const ImageOutcome& image : images) {
    if (image.status == ImageStatus::failed && std::ssize(names) < kMostNames) names.push_back(image.image);
  }
  if (failures > kMostNames) names.emplace_back("...");
  throw Error(fmt::format("{}, {} failed ({})", summary, format_count(failures), join(names)),
              "the causes are above; once they are mended, repeat the command with --skip-existing");
}

}  // namespace delta::ml
