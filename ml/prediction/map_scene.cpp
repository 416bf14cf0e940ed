#include "ml/prediction/map_scene.h"

#include <atomic>
#include <future>
#include <utility>

#include "base/interrupt.h"
#include "ml/data/read_ahead.h"
#include "ml/prediction/class_choice.h"
#include "ml/prediction/partners.h"
#include "ml/prediction/thresholds.h"
#include "ml/prediction/work_share.h"

namespace delta::ml {
namespace {

// The turn of no tile, once a device has failed.
constexpr int kAbandoned = -1;

// Lets devices that finish their tiles in any order deliver them in order.
void wait_for_turn(const std::atomic<int>& turn, int own) {
  for (int now = turn; now != own; now = turn) {
    if (now == kAbandoned) throw Abandoned();
    turn.wait(now);
  }
}

// On one device: while a tile is computed, the next is read and the last is delivered.
void map_tiles(Predictor& predictor, std::span<Partner> partners, const SceneToMap& input, std::span<const Tile> tiles,
               const MapOutputs& outputs) {
  const Model& model = predictor.model();
  auto unread = tiles.begin();
  ReadAhead<TileInput> inputs(kInputsAhead, [&](TileInput& tile) {
    if (unread == tiles.end()) return false;
    tile.tile = &*unread++;
    read_input(input.scene, model.inputs, tile, input.area);
    return true;
  });

  std::vector<float> mean;
  MapPiece piece;
  std::future<void> delivery;  // after `piece`, as its destructor waits for the last use of that
  while (const TileInput* tile = inputs.next()) {
    throw_if_interrupted();
    std::span<const float> values;
    if (tile->has_valid_pixels) values = predictor.compute(input.scene, *tile->tile, tile->pixels);
    if (!values.empty() && !partners.empty()) {
      mean.assign(values.begin(), values.end());
      average_outputs(model, partners, tile->tile->piece, mean);
      values = mean;
    }
    if (delivery.valid()) delivery.get();
    choose_classes(input.scene, model.output, *tile, values, outputs.needs_probabilities, piece);
    apply_thresholds(model, outputs.thresholds, values, piece);
    delivery = std::async(std::launch::async, [&] { outputs.on_piece(piece); });
  }
  if (delivery.valid()) delivery.get();
}

}  // namespace

void map_scene(Predictor& predictor, const SceneToMap& input, const MapOutputs& outputs, Progress& progress) {
  const std::vector<imagery::Scene> scenes = open_for_partners(
      predictor.averaging(), [&] { return input.describe_image ? input.describe_image() : input.scene.info(); });
  Engine& engine = predictor.engine();
  std::atomic<int> turn = 0;
  const auto take_share = [&](int member) {
    const std::vector<Tile> tiles = tiles_of({member, engine.members()}, input.tiles);
    if (tiles.empty()) return;
    int next = member;
    const auto deliver = [&](const MapPiece& piece) {
      int number = std::exchange(next, next + engine.members());
      wait_for_turn(turn, number);
      outputs.on_piece(piece);
      progress.advance(static_cast<double>(piece.window.area()) / 1e6);
      turn.compare_exchange_strong(number, number + 1);  // unless it has been abandoned
      turn.notify_all();
    };
    std::optional<Predictor> peer;
    Predictor& own =
        member == 0 ? predictor : peer.emplace(predictor.similar(engine.member(member), predictor.model()));
    std::vector<Partner> partners;
    for (const auto& model : predictor.averaging().partners)
      partners.push_back({own.similar(own.engine(), *model), scenes[partners.size()]});
    map_tiles(own, partners, input, tiles, {deliver, outputs.needs_probabilities, outputs.thresholds});
  };
  engine.on_each_member(take_share, [&] {
    turn = kAbandoned;
    turn.notify_all();
  });
}

}  // namespace delta::ml
