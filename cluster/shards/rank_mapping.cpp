#include "cluster/shards/rank_mapping.h"

#include <algorithm>

#include "base/fingerprint.h"
#include "base/log.h"
#include "cluster/ranks/cluster.h"
#include "cluster/ranks/message.h"
#include "workflows/mapping/scene_outputs.h"

namespace delta::ml {
namespace {

// What a follower sends after its last piece of a scene, or in place of one that it cannot compute.
struct Ending {
  std::string error;
  std::string hint;
  std::string warnings;
};

std::string encode_outcomes(const std::vector<ImageOutcome>& images) {
  Message message;
  for (const ImageOutcome& image : images) {
    message.put(image.job).put(image.status).put(image.error).put(image.areas.has_value());
    if (image.areas) message.put(image.areas->pixels).put(image.areas->square_metres);
  }
  return std::move(message.bytes());
}

void add_outcomes(Message message, std::vector<ImageOutcome>& images) {
  while (!message.is_used_up()) {
    ImageOutcome& image = images.emplace_back();
    image.job = message.take<size_t>();
    image.status = message.take<ImageStatus>();
    image.error = message.take<std::string>();
    if (message.take<bool>())
      image.areas = imagery::ClassAreas{message.take<std::vector<int64_t>>(), message.take<std::vector<double>>()};
  }
}

}  // namespace

Shard own_rank() { return cluster() ? Shard{cluster()->member(), cluster()->size()} : Shard(); }

void check_ranks_agree(const std::vector<ClassifyJob>& jobs, const std::string& settings) {
  Fingerprint fingerprint;
  for (const ClassifyJob& job : jobs) fingerprint.add(job.image.path.string());
  const std::string own = fingerprint.add(settings).text();
  std::string leaders = own;
  cluster()->broadcast(leaders);
  if (own != leaders) {
    throw Error("its images or its model are not the first rank's",
                "every rank must find the same files under the same names");
  }
  // Nobody writes before all have looked for outputs that exist.
  cluster()->gather(0);
}

void compute_with_followers(const SceneOrder& order, int64_t channels, const ComputeTiles& compute,
                            const PieceSink& on_piece) {
  Cluster& ranks = *cluster();
  ranks.broadcast(Message().put(true).put(order.job).put(order.needs_probabilities).put(order.tiles).bytes());
  std::vector<std::optional<Ending>> endings(ranks.size());
  // Empty once that rank has ended.
  const auto next_piece = [&](int rank) {
    Message message(ranks.receive(rank));
    if (message.take<bool>()) return message.take<std::string>();
    endings[rank] = {message.take<std::string>(), message.take<std::string>(), message.take<std::string>()};
    return std::string();
  };
  const auto drain = [&] {
    for (int rank = 1; rank < ranks.size(); ++rank) {
      while (!endings[rank]) next_piece(rank);
    }
  };
  size_t next = 0;
  const auto own_and_others = [&](const MapPiece& own) {
    on_piece(own);
    for (++next; next < order.tiles.size() && !own_rank().has(next); ++next) {
      const auto rank = static_cast<int>(next % ranks.size());
      std::string piece = next_piece(rank);
      if (const std::optional<Ending>& ending = endings[rank]) throw Error(ending->error, ending->hint);
      on_piece(decode_piece(std::move(piece), order.tiles[next].piece, channels));
    }
  };
  bool has_warned = false;
  try {
    has_warned = compute(tiles_of(own_rank(), order.tiles), own_and_others);
  } catch (const WriteFailure&) {
    throw;
  } catch (const Error&) {
    drain();
    throw;
  }
  drain();
  for (const std::optional<Ending>& ending : endings) {
    if (!ending || ending->warnings.empty() || std::exchange(has_warned, true)) continue;
    log::show(std::string_view(ending->warnings).substr(0, ending->warnings.size() - 1));
  }
}

void end_shared_scenes() { cluster()->broadcast(Message().put(false).bytes()); }

void help_with_shared_scenes(const std::function<void(const SceneOrder&, const PieceSink&)>& compute) {
  log::set_level(log::Level::quiet);
  log::disable_color();
  for (Message message(next_order()); message.take<bool>(); message = Message(next_order())) {
    SceneOrder order{message.take<size_t>(), message.take<bool>(), message.take<std::vector<Tile>>()};
    order.tiles = tiles_of(own_rank(), order.tiles);
    Ending ending;
    log::redirect([&](std::string_view lines) { ending.warnings += lines; });
    try {
      compute(order, [](const MapPiece& piece) {
        cluster()->send(0, std::move(Message().put(true).put(encode_piece(piece)).bytes()));
      });
    } catch (const Error& error) {
      ending = {error.what(), error.hint()};
    } catch (...) {
      log::redirect({});
      throw;
    }
    log::redirect({});
    cluster()->send(0, Message().put(false).put(ending.error).put(ending.hint).put(ending.warnings).bytes());
  }
}

void gather_outcomes(std::vector<ImageOutcome>& images) {
  if (is_follower()) return cluster()->send(0, encode_outcomes(std::exchange(images, {})));
  for (int rank = 1; rank < cluster()->size(); ++rank) add_outcomes(Message(cluster()->receive(rank)), images);
  std::ranges::sort(images, {}, &ImageOutcome::job);
}

}  // namespace delta::ml
