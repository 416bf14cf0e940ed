#include "ml/prediction/map_scene.h"

#include <fmt/core.h>

#include <condition_variable>
#include <future>
#include <mutex>
#include <utility>

#include "base/interrupt.h"
#include "imagery/scenes/band_statistics.h"
#include "ml/data/read_ahead.h"
#include "ml/prediction/class_choice.h"
#include "ml/prediction/partners.h"
#include "ml/prediction/work_share.h"

namespace delta::ml {
namespace {

// Warns of imagery that is unlike the training data, early enough to stop a long run.
class RangeCheck {
 public:
  RangeCheck(const imagery::Scene& scene, const InputDescription& inputs)
      : name_(fmt::format("'{}'", scene.path().string())), inputs_(inputs), statistics_(scene.band_count()) {}

  void add(const imagery::Pixels& sample) {
    constexpr int64_t kTilesForFirstLook = 8;
    const std::lock_guard lock(mutex_);
    statistics_.add(sample);
    if (++tiles_ == kTilesForFirstLook) warn_once();
  }

  // True if there has been a warning.
  bool warn_once() { return has_warned_ = has_warned_ || warn_if_out_of_range(inputs_, statistics_, name_); }

 private:
  std::string name_;
  const InputDescription& inputs_;
  std::mutex mutex_;
  imagery::BandStatistics statistics_;
  int64_t tiles_ = 0;
  bool has_warned_ = false;
};

// Lets threads that finish numbered jobs in any order deliver them in order.
class Turns {
 public:
  // Calls `deliver` once all lower numbers, from 0, have been delivered.
  void take(int64_t number, const std::function<void()>& deliver) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return next_ == number || is_abandoned_; });
    if (is_abandoned_) throw Abandoned();
    deliver();
    ++next_;
    changed_.notify_all();
  }

  // Releases those who wait for a thread that has failed.
  void abandon() {
    const std::lock_guard lock(mutex_);
    is_abandoned_ = true;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  int64_t next_ = 0;
  bool is_abandoned_ = false;
};

// On one device: while a tile is computed, the next is read and the last is delivered.
void map_tiles(Predictor& predictor, Partners partners, const SceneToMap& input, std::span<const Tile> tiles,
               const MapOutputs& outputs, RangeCheck& range) {
  const Model& model = predictor.model();
  auto unread = tiles.begin();
  ReadAhead<TileInput> inputs(kInputsAhead, [&](TileInput& tile) {
    if (unread == tiles.end()) return false;
    tile.tile = &*unread++;
    read_input(input.scene, model.inputs, tile, input.area, input.checks_range);
    if (input.checks_range && tile.has_valid_pixels) range.add(tile.sample);
    return true;
  });

  MapPiece piece;
  std::future<void> delivery;  // after `piece`, as its destructor waits for the last use of that
  while (const TileInput* tile = inputs.next()) {
    throw_if_interrupted();
    std::span<const float> values;
    if (tile->has_valid_pixels)
      values = partners.average(tile->tile->piece, predictor.compute(input.scene, *tile->tile, tile->pixels));
    if (delivery.valid()) delivery.get();
    choose_classes(input.scene, model.output, *tile, values, outputs.needs_probabilities, piece);
    delivery = std::async(std::launch::async, [&] { outputs.on_piece(piece); });
  }
  if (delivery.valid()) delivery.get();
}

}  // namespace

bool map_scene(Predictor& predictor, const SceneToMap& input, const MapOutputs& outputs, Progress& progress) {
  const std::vector<Partner> partners = open_partners(
      predictor.averaging(), [&] { return input.describe_image ? input.describe_image() : input.scene.info(); });
  Engine& engine = predictor.engine();
  RangeCheck range(input.scene, predictor.model().inputs);
  Turns turns;
  const auto take_share = [&](int member) {
    const std::vector<Tile> tiles = tiles_of({member, engine.members()}, input.tiles);
    if (tiles.empty()) return;
    int64_t next = member;
    const auto deliver = [&](const MapPiece& piece) {
      turns.take(std::exchange(next, next + engine.members()), [&] {
        outputs.on_piece(piece);
        progress.advance(static_cast<double>(piece.window.area()) / 1e6);
      });
    };
    std::optional<Predictor> peer;
    Predictor& own =
        member == 0 ? predictor : peer.emplace(predictor.similar(engine.member(member), predictor.model()));
    map_tiles(own, Partners(own, partners), input, tiles, {deliver, outputs.needs_probabilities}, range);
  };
  engine.on_each_member(take_share, [&] { turns.abandon(); });
  return range.warn_once();
}

}  // namespace delta::ml
