#include "runs/report/samples.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/interrupt.h"
#include "base/wording.h"
#include "imagery/pictures/picture.h"
#include "ml/prediction/map_scene.h"
#include "ml/prediction/scoring.h"
#include "runs/report/color_composite.h"

namespace delta::ml {
namespace {

using imagery::Color;
using imagery::kNoClass;

constexpr size_t kSamples = 6;
constexpr int64_t kSide = 256;
// Labels are read for this many windows, in this many scenes, however large the dataset is.
constexpr int64_t kMostCandidates = 96;
constexpr int64_t kMostScenes = 24;

struct Sample {
  const LabelledScene* scene = nullptr;
  Tile tile;
  std::vector<int64_t> class_pixels;
  std::vector<int32_t> truth;
  std::vector<float> image;  // NaN where it is invalid
  MapPiece prediction;
  std::vector<float> values;  // of a quantity; NaN where there is no label
};

template <class Item>
std::vector<Item> evenly_spaced(std::vector<Item> items, int64_t most) {
  if (std::ssize(items) <= most) return items;
  std::vector<Item> taken;
  for (int64_t index = 0; index < most; ++index) taken.push_back(items[(2 * index + 1) * items.size() / (2 * most)]);
  return taken;
}

// The tiles are those of classifying, so a sample is a piece of the real map.
std::vector<Tile> labelled_tiles(Predictor& predictor, const LabelledScene& scene) {
  std::vector<Tile> tiles;
  for (const Tile& tile : predictor.plan(scene.size, kSide)) {
    // A piece at the border is larger. Of the windows at its two ends, the one with more labels is shown.
    const imagery::Window& piece = tile.piece;
    const imagery::Size size{std::min(piece.rows, kSide), std::min(piece.columns, kSide)};
    const imagery::Window first{piece.row, piece.column, size.rows, size.columns};
    const imagery::Window last{piece.end_row() - size.rows, piece.end_column() - size.columns, size.rows, size.columns};
    const imagery::Window shown = scene.coverage.count(last) > scene.coverage.count(first) ? last : first;
    if (scene.coverage.any(shown)) tiles.push_back({tile.input, predictor.is_seamless() ? tile.output : shown, shown});
  }
  return tiles;
}

// As it is scored: classes that share a target are the first of them.
std::vector<int32_t> read_truth(const Sample& sample, const OutputDescription& output) {
  std::vector<int32_t> truth;
  sample.scene->read_truth(sample.tile.piece, truth);
  drop_classes_without_target(output, truth);
  if (output.targets.empty()) return truth;
  std::vector<int32_t> first_alike;
  for (const std::vector<double>& target : output.targets)
    first_alike.push_back(static_cast<int32_t>(std::ranges::find(output.targets, target) - output.targets.begin()));
  for (int32_t& label : truth) label = label == kNoClass ? kNoClass : first_alike[label];
  return truth;
}

std::vector<Sample> find_candidates(Predictor& predictor, const Model& model, const Dataset& dataset) {
  std::vector<const LabelledScene*> scenes;
  for (const LabelledScene& scene : dataset.scenes) {
    if (scene.coverage.any(imagery::whole(scene.size))) scenes.push_back(&scene);
  }
  scenes = evenly_spaced(std::move(scenes), kMostScenes);
  std::vector<Sample> candidates;
  for (const LabelledScene* scene : scenes) {
    throw_if_interrupted();
    for (const Tile& tile : evenly_spaced(labelled_tiles(predictor, *scene), kMostCandidates / std::ssize(scenes))) {
      Sample sample{scene, tile, std::vector<int64_t>(std::max<size_t>(model.classes.size(), 1))};
      for (const int32_t label : read_truth(sample, model.output)) {
        if (label != kNoClass) ++sample.class_pixels[label];
      }
      if (std::ranges::max(sample.class_pixels) > 0) candidates.push_back(std::move(sample));
    }
  }
  return candidates;
}

// By square roots, a window with several classes is worth more than one with much of one, and a class is worth less the
// more of it has been shown.
double worth_of(const Sample& candidate, const std::vector<Sample>& chosen) {
  double worth = 0;
  for (size_t index = 0; index < candidate.class_pixels.size(); ++index) {
    int64_t shown = 0;
    for (const Sample& sample : chosen) shown += sample.class_pixels[index];
    worth += std::sqrt(shown + candidate.class_pixels[index]) - std::sqrt(shown);
  }
  const bool has_borders = std::ranges::count_if(candidate.class_pixels, [](int64_t pixels) { return pixels > 0; }) > 1;
  if (!has_borders) worth /= 2;
  const auto of_same_scene = std::ranges::count(chosen, candidate.scene, &Sample::scene);
  return worth / (1 + 0.5 * static_cast<double>(of_same_scene));
}

std::vector<Sample> choose_samples(std::vector<Sample> candidates) {
  std::vector<Sample> chosen;
  while (chosen.size() < kSamples && !candidates.empty()) {
    const auto best =
        std::ranges::max_element(candidates, {}, [&](const Sample& each) { return worth_of(each, chosen); });
    chosen.push_back(std::move(*best));
    candidates.erase(best);
  }
  return chosen;
}

bool reconstructs(const Model& model) { return !model.output.task->uses_labels; }

// An autoencoder's image is preprocessed, to be in the units of its output.
std::vector<float> read_image(const Sample& sample, const Model& model) {
  imagery::Pixels pixels;
  sample.scene->image->read(sample.tile.piece, pixels);
  if (reconstructs(model)) preprocess(model.inputs, pixels.values, pixels.valid);
  const size_t bands = model.inputs.bands.size();
  for (size_t pixel = 0; pixel < pixels.valid.size(); ++pixel) {
    if (pixels.valid[pixel] == 0)
      std::fill_n(&pixels.values[pixel * bands], bands, std::numeric_limits<float>::quiet_NaN());
  }
  return std::move(pixels.values);
}

template <class ColorOf>
std::string paint(imagery::Size size, ColorOf color_of) {
  imagery::Picture picture(size, 0);
  for (int64_t pixel = 0; pixel < size.area(); ++pixel) {
    const std::optional<Color> color = color_of(pixel);
    picture.pixels[pixel] = color.value_or(imagery::unlabelled_color(pixel / size.columns, pixel % size.columns));
  }
  return encode_png(picture);
}

std::string paint_image(imagery::Size size, const std::vector<float>& values, const ColorComposite& composite) {
  const int64_t bands = std::ssize(values) / size.area();
  return paint(size, [&](int64_t pixel) {
    const float* own = &values[pixel * bands];
    return std::isnan(*own) ? std::nullopt : std::optional(composite.color_of(own));
  });
}

void paint_classes(const Sample& sample, const imagery::ClassTable& classes, SamplePicture& picture) {
  const imagery::Size size = sample.tile.piece.size();
  const std::vector<int32_t>& given = sample.prediction.classes;
  const auto paint_map = [&](const std::vector<int32_t>& map) {
    return paint(size, [&](int64_t pixel) {
      return map[pixel] == kNoClass ? std::nullopt : std::optional(classes[map[pixel]].color);
    });
  };
  picture.truth = paint_map(sample.truth);
  picture.prediction = paint_map(given);
  picture.errors = paint(size, [&](int64_t pixel) -> std::optional<Color> {
    if (sample.truth[pixel] == kNoClass || given[pixel] == kNoClass) return std::nullopt;
    return sample.truth[pixel] == given[pixel] ? 0xffffff : kMistakeColor;
  });
  ConfusionMatrix confusion(static_cast<int>(classes.size()));
  confusion.add(sample.truth, given);
  picture.accuracy = compute_scores(confusion).accuracy;
}

std::string paint_values(imagery::Size size, const std::vector<float>& values, const ColorRamp& ramp) {
  return paint(size, [&](int64_t pixel) {
    return std::isnan(values[pixel]) ? std::nullopt : std::optional(ramp.color_of(values[pixel]));
  });
}

// The mean over the outputs, for each pixel; NaN where it has no target.
std::vector<float> absolute_errors(const Sample& sample) {
  std::vector<float> errors(sample.tile.piece.area());
  const std::vector<float>& targets = sample.values.empty() ? sample.image : sample.values;
  const size_t bands = targets.size() / errors.size();
  for (size_t at = 0; at < targets.size(); ++at)
    errors[at / bands] += std::abs(sample.prediction.probabilities[at] - targets[at]) / static_cast<float>(bands);
  return errors;
}

// The 98th percentile, so that a few pixels do not make all others look right.
double largest_error(const std::vector<Sample>& samples) {
  std::vector<float> errors;
  for (const Sample& sample : samples)
    std::ranges::copy_if(absolute_errors(sample), std::back_inserter(errors), [](float e) { return std::isfinite(e); });
  if (errors.empty()) return 0;
  const auto percentile = errors.end() - 1 - std::ssize(errors) / 50;
  std::ranges::nth_element(errors, percentile);
  return *percentile;
}

std::string paint_errors(const Sample& sample, double largest) {
  const std::vector<float> errors = absolute_errors(sample);
  return paint(sample.tile.piece.size(), [&](int64_t pixel) -> std::optional<Color> {
    if (std::isnan(errors[pixel])) return std::nullopt;
    const double strength = largest > 0 ? std::min(errors[pixel] / largest, 1.0) : 0;
    Color color = 0;
    for (const int shift : {16, 8, 0})
      color |= static_cast<Color>(std::lround(255 - strength * (255 - (kMistakeColor >> shift & 0xff)))) << shift;
    return color;
  });
}

// With as many folders as it takes to tell it from the dataset's other images.
std::string name_image(const LabelledScene& scene, const Dataset& dataset) {
  const std::filesystem::path& path = scene.image->path();
  std::filesystem::path common = path.parent_path();
  for (const LabelledScene& other : dataset.scenes) {
    while (common.has_relative_path() && std::ranges::mismatch(common, other.image->path()).in1 != common.end())
      common = common.parent_path();
  }
  return path.lexically_proximate(common).string();
}

std::string name_bands(const InputDescription& inputs, const ShownBands& shown) {
  std::vector<std::string> names;
  for (const int index : shown) {
    const InputBand& band = inputs.bands[index];
    names.push_back(band.name.empty() ? std::to_string(band.number) : band.name);
  }
  return join(names);
}

}  // namespace

SamplePictures draw_samples(const Engine& engine, const Model& model, const Dataset& dataset, int64_t step,
                            std::string purpose) {
  Engine own_engine(engine.backends());
  store_weights(model.weights, own_engine);
  Predictor predictor(own_engine, model);
  std::vector<Sample> samples = choose_samples(find_candidates(predictor, model, dataset));

  double megapixels = 0;
  for (const Sample& sample : samples) megapixels += megapixels_of({&sample.tile, 1});
  Progress progress("drawing samples", megapixels, "Mpx");
  std::vector<float> all_images;
  for (Sample& sample : samples) {
    const auto keep = [&](const MapPiece& piece) { sample.prediction = piece; };
    map_scene(predictor, {*sample.scene->image, {&sample.tile, 1}}, {keep}, progress);
    sample.truth = read_truth(sample, model.output);
    sample.image = read_image(sample, model);
    if (model.output.task->units() != nullptr)
      sample.scene->read_targets(*model.output.task, sample.tile.piece, sample.values);
    all_images.insert(all_images.end(), sample.image.begin(), sample.image.end());
  }
  // Only an image that was changed since the survey can have no valid pixel here.
  std::erase_if(samples, [](const Sample& sample) { return sample.prediction.classes.empty(); });

  const ShownBands bands = choose_shown_bands(model.inputs, "");
  const ColorComposite composite(all_images, std::ssize(model.inputs.bands), bands);
  SamplePictures pictures{.step = step,
                          .purpose = std::move(purpose),
                          .bands = name_bands(model.inputs, bands),
                          .largest_error = !model.has_classes() ? largest_error(samples) : 0};
  if (model.output.task->units() != nullptr) pictures.ramp.emplace(*model.output.task->units());
  for (const Sample& sample : samples) {
    const imagery::Size size = sample.tile.piece.size();
    SamplePicture& picture = pictures.samples.emplace_back(SamplePicture{
        name_image(*sample.scene, dataset), sample.tile.piece, paint_image(size, sample.image, composite)});
    if (reconstructs(model)) {
      picture.prediction = paint_image(size, sample.prediction.probabilities, composite);
      picture.errors = paint_errors(sample, pictures.largest_error);
    } else if (pictures.ramp) {
      picture.truth = paint_values(size, sample.values, *pictures.ramp);
      picture.prediction = paint_values(size, sample.prediction.probabilities, *pictures.ramp);
      picture.errors = paint_errors(sample, pictures.largest_error);
    } else {
      paint_classes(sample, model.classes, picture);
    }
  }
  return pictures;
}

}  // namespace delta::ml
