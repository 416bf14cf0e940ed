#include "workflows/review/square_traits.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "base/interrupt.h"
#include "ml/novelty/description.h"
#include "ml/novelty/novelty.h"
#include "ml/prediction/class_choice.h"

namespace delta::ml {

struct PixelPlace {
  int64_t row;
  int64_t column;
};

namespace {

using imagery::kNoClass;
using imagery::Window;

constexpr int64_t kPixelsOfSquare = 128;
constexpr int64_t kLabelledPixelsKept = 8192;
// Reading a pixel takes roughly this part of the time that a network spends on it.
constexpr int64_t kReadsInPrediction = 16;

// Evenly spaced among the pixels that `marks` sets, with a step that does not line them up in columns.
std::vector<PixelPlace> spaced_pixels(const Window& square, const Window& area, std::span<const uint8_t> marks,
                                      int64_t marked) {
  int64_t step = ceil_div(marked, kPixelsOfSquare);
  while (std::gcd(step, square.columns) != 1) ++step;
  std::vector<PixelPlace> places;
  int64_t met = 0;
  for (int64_t row = square.row; row < square.end_row(); ++row) {
    for (int64_t column = square.column; column < square.end_column(); ++column) {
      if (marks[area.index_of(row, column)] != 0 && met++ % step == 0) places.push_back({row, column});
    }
  }
  return places;
}

int64_t count_marked(const Window& square, const Window& area, std::span<const uint8_t> marks) {
  int64_t unmarked = 0;
  for (int64_t row = square.row; row < square.end_row(); ++row)
    unmarked += std::ranges::count(marks.subspan(area.index_of(row, square.column), square.columns), 0);
  return square.area() - unmarked;
}

// Texture is the root of the mean step to the pixels above and to the left.
std::vector<float> look_of(const imagery::Pixels& fed, std::span<const PixelPlace> places,
                           const std::vector<BandSpread>& spreads) {
  const size_t bands = spreads.size();
  const Window& area = fed.window;
  std::vector<float> look(bands + 1);
  for (const auto& [row, column] : places) {
    const int64_t pixel = area.index_of(row, column);
    const auto neighbour = [&](bool exists, int64_t other) { return exists && fed.valid[other] != 0 ? other : pixel; };
    const float* own = &fed.values[pixel * bands];
    const float* above = &fed.values[neighbour(row > area.row, pixel - area.columns) * bands];
    const float* left = &fed.values[neighbour(column > area.column, pixel - 1) * bands];
    for (size_t band = 0; band < bands; ++band) {
      const float deviation = spreads[band].deviation > 0 ? spreads[band].deviation : 1;
      // A few wild values must not outweigh all the rest.
      const auto scaled = [&](float difference) { return std::clamp(difference / deviation, -8.0F, 8.0F); };
      look[band] += scaled(own[band] - spreads[band].mean);
      look[bands] += std::abs(scaled(own[band] - above[band])) + std::abs(scaled(own[band] - left[band]));
    }
  }
  for (float& sum : look) sum /= static_cast<float>(places.size());
  look[bands] = std::sqrt(look[bands] / static_cast<float>(bands));
  return look;
}

// The indices of the two highest values, the highest first. With one value, both are 0.
std::array<int32_t, 2> two_highest(std::span<const float> values) {
  std::array<int32_t, 2> top{0, 0};
  for (int32_t index = 1; index < std::ssize(values); ++index) {
    if (values[index] > values[top[0]]) {
      top = {index, top[0]};
    } else if (top[0] == top[1] || values[index] > values[top[1]]) {
      top[1] = index;
    }
  }
  return top;
}

// A quantity is standardised as `first` does it. Outputs that are not the classes' probabilities are made into some.
void append_opinion(const Model& model, const Model& first, const MapPiece& piece, int64_t pixel,
                    std::span<const float> confidences, std::vector<float>& opinions) {
  const size_t channels = piece.probabilities.size() / piece.window.area();
  const float* outputs = &piece.probabilities[pixel * channels];
  if (model.output.scores_classes()) {
    opinions.insert(opinions.end(), outputs, outputs + channels);
  } else if (model.has_classes()) {
    const float confidence = confidences.empty() ? 1 : confidences[pixel];
    const auto others = static_cast<float>(model.classes.size() - 1);
    for (int32_t index = 0; index < std::ssize(model.classes); ++index)
      opinions.push_back(index == piece.classes[pixel] ? confidence : (1 - confidence) / others);
  } else {
    const Units* units = first.output.task->units();
    opinions.push_back(units != nullptr ? units->standardised(outputs[0]) : 0);
  }
}

}  // namespace

struct SquareReader::Sample {
  SquareTraits traits;
  std::vector<PixelPlace> places;
  std::vector<std::vector<float>> opinions;  // for each place, one model's after another's
};

SquareReader::SquareReader(Engine& engine, std::span<const Model> models) : engine_(engine), models_(models) {
  for (const Model& model : models) predictors_.emplace_back(engine, model);
}

void SquareReader::keep_as_labelled(std::span<const float> values) {
  const auto bands = std::ssize(models_[0].inputs.bands);
  for (int64_t start = 0; start < std::ssize(values); start += bands) {
    const int64_t slot =
        labelled_pixels_ < kLabelledPixelsKept ? labelled_pixels_ : random_.below(labelled_pixels_ + 1);
    labelled_values_.resize(std::min(++labelled_pixels_, kLabelledPixelsKept) * bands);
    if (slot < kLabelledPixelsKept) std::copy_n(&values[start], bands, &labelled_values_[slot * bands]);
  }
}

std::vector<SquareReader::Sample> SquareReader::take_samples(const imagery::Scene& scene, const Window& area,
                                                             std::span<const Window> squares, const Coverage* labels) {
  const InputDescription& inputs = models_[0].inputs;
  const int64_t bands = scene.band_count();
  imagery::Pixels pixels;
  scene.read(area, pixels);
  work_ += area.area() / kReadsInPrediction;
  std::vector<uint8_t> marks = labels != nullptr ? labels->marks(area) : pixels.valid;
  std::ranges::transform(marks, pixels.valid, marks.begin(), std::logical_and());

  std::vector<Sample> samples;
  for (const Window& square : squares) {
    const int64_t marked = count_marked(square, area, marks);
    if (marked == 0 || (labels == nullptr && 2 * marked < square.area())) continue;
    Sample sample{{.place = {0, square}, .has_gaps = marked < square.area()},
                  spaced_pixels(square, area, marks, marked)};
    sample.opinions.resize(sample.places.size());
    std::vector<float> values;
    for (const auto& [row, column] : sample.places) {
      const float* own = &pixels.values[area.index_of(row, column) * bands];
      values.insert(values.end(), own, own + bands);
    }
    if (labels != nullptr) keep_as_labelled(values);
    if (seen_) sample.traits.unfamiliar = unfamiliar_share(novelty_of(*seen_, inputs, values));
    samples.push_back(std::move(sample));
  }
  preprocess(inputs, pixels.values, pixels.valid);
  const std::vector<BandSpread> spreads = spreads_of(inputs);
  for (Sample& sample : samples) sample.traits.look = look_of(pixels, sample.places, spreads);
  return samples;
}

void SquareReader::ask(size_t number, const imagery::Scene& scene, const Window& area, std::span<Sample> samples) {
  const Model& model = models_[number];
  if (std::exchange(in_engine_, &model) != &model) store_weights(model.weights, engine_);
  TileInput input;
  MapPiece piece;
  std::vector<float> confidences;
  for (const Tile& tile : predictors_[number].tiles_for(area, scene.size())) {
    throw_if_interrupted();
    input.tile = &tile;
    read_input(scene, model.inputs, input);
    if (!input.has_valid_pixels) continue;
    if (number == 0) work_ += tile.input.area();
    choose_classes(scene, model.output, input, predictors_[number].compute(scene, tile, input.pixels), true, piece);
    if (!model.output.scores_classes() && has_confidence(model)) find_confidences(model, piece, confidences);
    for (Sample& sample : samples) {
      for (size_t index = 0; index < sample.places.size(); ++index) {
        const auto [row, column] = sample.places[index];
        if (intersection(tile.piece, {row, column, 1, 1}).empty()) continue;
        const int64_t pixel = tile.piece.index_of(row, column);
        if (piece.classes[pixel] != kNoClass)
          append_opinion(model, models_[0], piece, pixel, confidences, sample.opinions[index]);
      }
    }
  }
}

// Leaves the outputs empty if the square lies in a margin that the network cuts off.
void SquareReader::add_opinions(Sample& sample) const {
  std::erase_if(sample.opinions, [](const std::vector<float>& opinions) { return opinions.empty(); });
  if (sample.opinions.empty()) return;
  const bool has_classes = models_[0].has_classes();
  const size_t channels = has_classes ? models_[0].classes.size() : 1;
  const float weight = 1 / static_cast<float>(sample.opinions.size());
  SquareTraits& traits = sample.traits;
  traits.outputs.resize(channels);
  traits.classes.resize(has_classes ? channels : 0);
  std::vector<float> doubts(channels);
  std::vector<float> mean;
  double unsure = 0;
  for (const std::vector<float>& opinions : sample.opinions) {
    const float vote = static_cast<float>(channels) / static_cast<float>(opinions.size());
    mean.assign(channels, 0);
    for (size_t at = 0; at < opinions.size(); ++at) mean[at % channels] += vote * opinions[at];
    for (size_t channel = 0; channel < channels; ++channel) traits.outputs[channel] += weight * mean[channel];
    if (!has_classes) {
      unsure += weight * std::min(std::ranges::max(opinions) - std::ranges::min(opinions), 1.0F);
      continue;
    }
    const auto [first, second] = two_highest(mean);
    const float doubt = 1 - mean[first] + mean[second];
    traits.classes[first] += weight;
    doubts[first] += doubt;
    doubts[second] += doubt;
    unsure += weight * doubt;
  }
  if (has_classes) traits.rivals = two_highest(doubts);
  if (has_classes ? has_confidence(models_[0]) : models_.size() > 1) traits.unsure = std::clamp(unsure, 0.0, 1.0);
}

std::vector<SquareTraits> SquareReader::read(const imagery::Scene& scene, const Piece& block,
                                             std::span<const Window> squares, const Coverage* labels) {
  // One at a time, a square pays for a halo of its own.
  constexpr int64_t kCostAlone = 8;
  if (squares.empty()) return {};
  const bool are_few = std::ssize(squares) * squares[0].area() * kCostAlone <= block.window.area();
  const size_t at_once = are_few ? 1 : squares.size();
  std::vector<SquareTraits> described;
  for (size_t first = 0; first < squares.size(); first += at_once) {
    const Window area = are_few ? squares[first] : block.window;
    std::vector<Sample> samples = take_samples(scene, area, squares.subspan(first, at_once), labels);
    for (size_t model = 0; model < models_.size() && !samples.empty(); ++model) ask(model, scene, area, samples);
    for (Sample& sample : samples) {
      add_opinions(sample);
      sample.traits.place.scene = block.scene;
      if (!sample.traits.outputs.empty()) described.push_back(std::move(sample.traits));
    }
  }
  return described;
}

std::vector<SquareTraits> SquareReader::read_labelled(const imagery::Scene& scene, const Piece& block,
                                                      std::span<const Window> squares, const Coverage& labels) {
  return read(scene, block, squares, &labels);
}

std::vector<SquareTraits> SquareReader::read_free(const imagery::Scene& scene, const Piece& block,
                                                  std::span<const Window> squares) {
  if (!seen_ && !labelled_values_.empty()) seen_ = describe_pixels(models_[0].inputs, {labelled_values_});
  return read(scene, block, squares, nullptr);
}

}  // namespace delta::ml
