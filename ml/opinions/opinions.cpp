#include "ml/opinions/opinions.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "ml/data/shuffle.h"
#include "ml/prediction/map_scene.h"

namespace delta::ml {
namespace {

using imagery::kNoClass;
using imagery::Window;

constexpr int64_t kPieceSide = 512;

// Squares around scattered labels, or else one window around all. Both are coarse, so that few programs serve all.
std::vector<Window> around_labels(const LabelledScene& scene, const Window& window) {
  constexpr int64_t kStep = 64;
  // Each square costs its halo too.
  constexpr int64_t kLeastSaving = 6;
  std::vector<Window> squares = scene.coverage.windows(window, {kStep, kStep});
  Window bounds;
  for (const Window& part : scene.coverage.windows(window, {2 * kStep, 2 * kStep}))
    bounds = bounds.empty() ? part : bounding_window(bounds, part);
  if (kLeastSaving * std::ssize(squares) * kStep * kStep <= bounds.area()) return squares;
  return {bounds};
}

}  // namespace

Jury::Jury(Engine& engine, const Dataset& all, std::span<const UnseenGround> members)
    : engine_(engine), all_(all), members_(members) {
  for (const UnseenGround& member : members) {
    predictors_.emplace_back(engine, member.model);
    auto& scenes = held_scenes_.emplace_back();
    for (const LabelledScene& scene : member.held.scenes) scenes[scene.image.get()] = &scene;
  }
}

std::vector<Piece> Jury::pieces() const {
  std::vector<Piece> pieces;
  for (size_t index = 0; index < all_.scenes.size(); ++index) {
    const LabelledScene& scene = all_.scenes[index];
    for (const Window& window : scene.coverage.windows(whole(scene.size), {kPieceSide, kPieceSide}))
      pieces.push_back({index, window});
  }
  return pieces;
}

void Jury::add_opinion(size_t member, const LabelledScene& held, Opinions& opinions, std::vector<float>& votes) {
  std::vector<Tile> tiles;
  for (const Window& wanted : around_labels(held, opinions.window))
    std::ranges::copy(predictors_[member].tiles_for(wanted, held.size), std::back_inserter(tiles));
  if (tiles.empty()) return;
  const UnseenGround& ground = members_[member];
  if (in_engine_ != &ground.model && !ground.model.weights.empty()) store_weights(ground.model.weights, engine_);
  in_engine_ = &ground.model;
  const int64_t channels = opinions.channels;
  const std::vector<uint8_t> is_held = held.coverage.marks(opinions.window);
  const auto add = [&](const MapPiece& piece) {
    if (piece.probabilities.empty()) return;
    for (int64_t row = piece.window.row; row < piece.window.end_row(); ++row) {
      for (int64_t column = piece.window.column; column < piece.window.end_column(); ++column) {
        const int64_t pixel = opinions.window.index_of(row, column);
        const int32_t label = opinions.truth[pixel];
        if (is_held[pixel] == 0 || label == kNoClass || ground.trained_pixels[label] == 0) continue;
        const float* outputs = &piece.probabilities[piece.window.index_of(row, column) * channels];
        if (std::isnan(outputs[0])) continue;
        for (int64_t channel = 0; channel < channels; ++channel)
          opinions.outputs[pixel * channels + channel] += outputs[channel];
        votes[pixel] += 1;
      }
    }
  };
  Progress progress("asking", 0, "Mpx");
  progress.hide();
  map_scene(predictors_[member], {*held.image, tiles}, {add}, progress);
}

Opinions Jury::opinions_of(const Piece& piece, int64_t margin) {
  const LabelledScene& scene = all_.scenes[piece.scene];
  const Window window = intersection(with_margin(piece.window, margin), whole(scene.size));
  Opinions opinions{piece, window, predictors_.front().output_channels()};
  opinions.outputs.resize(window.area() * opinions.channels);
  scene.read_truth(window, opinions.truth);
  if (!all_.task->has_classes) scene.read_targets(*all_.task, window, opinions.targets);

  std::vector<float> votes(window.area());
  for (size_t member = 0; member < members_.size(); ++member) {
    const auto held = held_scenes_[member].find(scene.image.get());
    if (held != held_scenes_[member].end()) add_opinion(member, *held->second, opinions, votes);
  }
  for (int64_t pixel = 0; pixel < window.area(); ++pixel) {
    if (votes[pixel] == 0) opinions.truth[pixel] = kNoClass;
    for (int64_t channel = 0; votes[pixel] > 1 && channel < opinions.channels; ++channel)
      opinions.outputs[pixel * opinions.channels + channel] /= votes[pixel];
  }
  return opinions;
}

std::vector<Opinions> sample_opinions(Jury& jury, int32_t background, int64_t pixels) {
  constexpr int64_t kMostOutputs = 1 << 25;
  // Where objects are very sparse, the search for them must not read all labels.
  constexpr int64_t kMostPiecesPassed = 256;
  const int64_t most = std::min(pixels, kMostOutputs / std::ssize(jury.data().class_pixels));
  std::vector<Piece> pieces = jury.pieces();
  shuffle(pieces, RandomStream(0, 0, 0, "opinions"));
  std::vector<Opinions> sample;
  std::vector<int32_t> truth;
  const auto has_foreground = [&](const Piece& piece) {
    jury.data().scenes[piece.scene].read_truth(piece.window, truth);
    return std::ranges::any_of(truth, [&](int32_t label) { return label != kNoClass && label != background; });
  };
  int64_t taken = 0;
  int64_t passed = 0;
  for (const Piece& piece : pieces) {
    if (taken >= most || passed == kMostPiecesPassed) break;
    if (taken >= most / 2 && !has_foreground(piece)) {
      ++passed;
      continue;
    }
    sample.push_back(jury.opinions_of(piece));
    taken += piece.window.area();
  }
  return sample;
}

}  // namespace delta::ml
