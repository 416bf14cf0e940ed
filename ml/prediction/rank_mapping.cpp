#include "ml/prediction/rank_mapping.h"

#include <algorithm>
#include <map>

#include "base/fingerprint.h"
#include "ml/cluster/cluster.h"
#include "ml/cluster/message.h"
#include "ml/prediction/scene_outputs.h"

namespace delta::ml {
namespace {

std::string encode_outcome(const BatchOutcome& outcome) {
  Message message;
  message.put(outcome.written).put(outcome.up_to_date).put(outcome.outside_aoi).put(outcome.failed.size());
  for (const std::string& image : outcome.failed) message.put(image);
  for (const auto& [image, areas] : outcome.areas) message.put(image).put(areas.pixels).put(areas.square_metres);
  return std::move(message.bytes());
}

void add_outcome(Message message, BatchOutcome& outcome) {
  for (int64_t* count : {&outcome.written, &outcome.up_to_date, &outcome.outside_aoi})
    *count += message.take<int64_t>();
  for (auto left = message.take<size_t>(); left > 0; --left) outcome.failed.push_back(message.take<std::string>());
  while (!message.is_used_up()) {
    outcome.areas.push_back(
        {message.take<std::string>(), {message.take<std::vector<int64_t>>(), message.take<std::vector<double>>()}});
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
  size_t next = 0;
  const auto take_others = [&] {
    for (; next < order.tiles.size() && !own_rank().has(next); ++next) {
      on_piece(decode_piece(ranks.receive(static_cast<int>(next % ranks.size())), order.tiles[next].piece, channels));
    }
  };
  try {
    compute(tiles_of(own_rank(), order.tiles), [&](const MapPiece& piece) {
      on_piece(piece);
      ++next;
      take_others();
    });
  } catch (const Error& error) {
    // The followers are in the middle of this scene, so no other can follow.
    throw WriteFailure(error);
  }
}

void end_shared_scenes() { cluster()->broadcast(Message().put(false).bytes()); }

void help_with_shared_scenes(const std::function<void(const SceneOrder&, const PieceSink&)>& compute) {
  for (Message message(next_order()); message.take<bool>(); message = Message(next_order())) {
    SceneOrder order{message.take<size_t>(), message.take<bool>(), message.take<std::vector<Tile>>()};
    order.tiles = tiles_of(own_rank(), order.tiles);
    compute(order, [](const MapPiece& piece) { cluster()->send(0, encode_piece(piece)); });
  }
}

void gather_outcomes(const std::vector<ClassifyJob>& jobs, BatchOutcome& outcome) {
  if (is_follower()) return cluster()->send(0, encode_outcome(std::exchange(outcome, {})));
  for (int rank = 1; rank < cluster()->size(); ++rank) add_outcome(Message(cluster()->receive(rank)), outcome);
  std::map<std::string, size_t> places;
  for (const ClassifyJob& job : jobs) places.emplace(job.image.path.string(), places.size());
  std::ranges::stable_sort(outcome.areas, {}, [&](const ImageAreas& each) { return places.at(each.image); });
}

}  // namespace delta::ml
