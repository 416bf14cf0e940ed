#include "cluster/shards/rank_share.h"

#include <optional>
#include <utility>

#include "base/interrupt.h"
#include "base/log.h"
#include "cluster/ranks/cluster.h"
#include "cluster/ranks/message.h"
#include "cluster/shards/pieces.h"

namespace delta::ml {
namespace {

class RankShare : public WorkShare {
 public:
  void divide(const std::function<TilesByScene()>& plan,
              const std::function<void(const TilesByScene&)>& work) const override {
    // The leader plans, since ranks with other memory would cut other tiles.
    Message all;
    for (const std::vector<Tile>& tiles : is_follower() ? TilesByScene() : plan()) all.put(tiles);
    cluster()->broadcast(all.bytes());
    TilesByScene own;
    for (size_t before = 0; !all.is_used_up();) {
      const auto tiles = all.take<std::vector<Tile>>();
      own.push_back(tiles_of(own_rank(), tiles, before));
      before += tiles.size();
    }
    double interrupts = 0;
    try {
      work(own);
    } catch (const Interrupted&) {
      interrupts = 1;
    }
    cluster()->sum({&interrupts, 1});
    if (interrupts == 0) return;
    if (is_follower()) throw Interrupted(kTerminateSignal);
    if (!interrupt_requested()) request_interrupt(kTerminateSignal);
    throw_if_interrupted();
  }

  void add_up(std::vector<std::vector<double>>& rows) const override { sum_over_ranks(rows); }
};

// What a follower sends after its last piece of a scene, or in place of one that it cannot compute.
struct Ending {
  std::string error;
  std::string hint;
  std::string warnings;
};

}  // namespace

Shard own_rank() { return cluster() ? Shard{cluster()->member(), cluster()->size()} : Shard(); }

const WorkShare& rank_share() {
  static const RankShare ranks{};
  return cluster() ? ranks : kAlone;
}

void check_ranks_agree(const std::string& fingerprint) {
  std::string leaders = fingerprint;
  cluster()->broadcast(leaders);
  if (fingerprint != leaders) {
    throw Error("its images or its model are not the first rank's",
                "every rank must find the same files under the same names");
  }
  // Nobody writes before all have looked for outputs that exist.
  cluster()->gather(0);
}

void compute_with_followers(size_t scene, const MapWork& work, std::span<const Tile> tiles, const PieceSink& on_piece) {
  const SceneOrder order{scene, work.detail != Detail::classes, {tiles.begin(), tiles.end()}};
  Cluster& ranks = *cluster();
  ranks.broadcast(Message().put(true).put(order.scene).put(order.needs_probabilities).put(order.tiles).bytes());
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
      on_piece(decode_piece(std::move(piece), order.tiles[next].piece, work.channels));
    }
  };
  try {
    work.compute(tiles_of(own_rank(), order.tiles), own_and_others);
  } catch (const WriteFailure&) {
    throw;
  } catch (const Error&) {
    drain();
    throw;
  }
  drain();
  for (const std::optional<Ending>& ending : endings) {
    if (!ending || ending->warnings.empty()) continue;
    log::show(std::string_view(ending->warnings).substr(0, ending->warnings.size() - 1));
    break;  // The others have the same imagery.
  }
}

void finish_shared_scenes(const std::function<void(const SceneOrder&, const PieceSink&)>& compute) {
  if (!is_follower()) return cluster()->broadcast(Message().put(false).bytes());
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

}  // namespace delta::ml
