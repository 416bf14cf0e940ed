#include "workflows/mapping/scene_outputs.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <optional>

#include "base/wording.h"
#include "imagery/maps/seal.h"
#include "imagery/pictures/quicklook.h"
#include "imagery/polygons/polygon_writer.h"
#include "imagery/search/stamp.h"
#include "ml/novelty/novelty.h"
#include "ml/prediction/class_choice.h"

namespace delta::ml {
namespace {

template <class Action>
void on_disk(Action action) {
  try {
    action();
  } catch (const imagery::UnwritablePolygon&) {
    throw;
  } catch (const NameTaken&) {
    throw;
  } catch (const Error& error) {
    throw WriteFailure(error);
  }
}

void check_measures(const MapSettings& settings, const imagery::Scene& scene, double pixel_area) {
  const auto check = [&](const std::optional<imagery::Measure>& measure, const char* flag) {
    if (!measure || measure->in_pixels || pixel_area > 0) return;
    throw Error(fmt::format("{} is given on the ground, but '{}' does not say how large its pixels are there", flag,
                            scene.path().string()),
                fmt::format("give it in pixels, as in {} 4px, or georeference the image", flag));
  };
  check(settings.min_area, "--min-area");
  check(settings.simplify, "--simplify");
  if (!settings.min_area) return;
  const double pixels = settings.min_area->amount / (settings.min_area->in_pixels ? 1 : pixel_area);
  if (pixels <= imagery::kMostPixelsInUnit) return;
  throw Error(fmt::format("--min-area is {:.0f} pixels of '{}', and can be at most {}", pixels, scene.path().string(),
                          format_count(imagery::kMostPixelsInUnit)),
              "give a smaller one, or check its unit");
}

// It needs no output of the network, so it is the same whoever computed the piece, and whenever.
std::vector<float> novelty_in(const MapPiece& piece, const imagery::Scene& scene, const Model& model) {
  if (piece.classes.empty()) return {};
  std::vector<float> novelties = read_novelty(scene, model.inputs, piece.window);
  for (size_t pixel = 0; pixel < novelties.size(); ++pixel) {
    if (piece.classes[pixel] == imagery::kNoClass) novelties[pixel] = NAN;
  }
  return novelties;
}

RasterEncoding encoding_of(const OutputFile& file, const Predictor& predictor) {
  const Model& model = predictor.model();
  if (file.encoding) return *file.encoding;
  if (file.content != Content::confidence) return {.bands = output_names(model, predictor.output_channels())};
  return {.bands = {"confidence"}, .encode = [&model](const MapPiece& piece, auto, std::vector<float>& values) {
            find_confidences(model, piece, values);
          }};
}

class SceneFiles : SceneToWrite {
 public:
  explicit SceneFiles(const SceneToWrite& target) : SceneToWrite(target) {
    check_measures(settings, scene, ground_.of_middle_pixel());
    if (settings.min_area || job.find(Content::polygons) != nullptr)
      grid_.emplace(scene.size(), job.files.front().path);
    if (job.find(Content::quicklook) != nullptr) quicklook_.emplace(grid_of(scene.info()));
  }

  void open() {
    for (const OutputFile& file : job.files) {
      if (file.is_raster()) open_raster(file);
      if (file.content != Content::polygons) continue;
      polygons_.emplace(file.path, imagery::PolygonLayer{.grid = grid_of(scene.info()),
                                                         .classes = model_.classes,
                                                         .has_areas = ground_.are_known(),
                                                         .has_confidence = has_confidence(model_),
                                                         .stamp = stamps.of(file)});
    }
  }

  void write(const MapPiece& piece, std::span<const int32_t> truth, std::span<const float> novelties) {
    if (novelty_) novelty_->write(piece.window, novelties);
    if (polygons_ && has_confidence(model_)) find_confidences(model_, piece, confidences_);
    for (size_t index = 0; index < rasters_.size(); ++index) {
      const bool is_encoded = encodings_[index].encode && !piece.probabilities.empty();
      if (is_encoded) encodings_[index].encode(piece, truth, encoded_);
      rasters_[index].write(piece.window, is_encoded ? encoded_ : piece.probabilities);
    }
    if (grid_) grid_->write(piece.window, piece.classes, confidences_);
    if (!settings.min_area) take_final_classes(piece);
  }

  // Does all that can fail for lack of space, without making a file appear.
  void finish() {
    if (settings.min_area) remove_small_patches();
    if (polygons_) write_polygons();
    grid_.reset();
    if (const OutputFile* file = job.find(Content::quicklook)) {
      picture_.emplace(file->path)
          .append(encode_png(quicklook_->draw(model_.classes, areas_), imagery::stamp_comment(stamps.of(*file))));
      imagery::seal(*picture_);
    }
    if (map_) map_->finish(areas_);
    for (imagery::FloatRasterWriter& raster : rasters_) raster.finish();
    if (novelty_) novelty_->finish();
  }

  void commit() {
    std::vector<std::function<void()>> commits;
    if (map_) commits.emplace_back([&] { map_->commit(); });
    for (imagery::FloatRasterWriter& raster : rasters_) commits.emplace_back([&] { raster.commit(); });
    if (novelty_) commits.emplace_back([&] { novelty_->commit(); });
    if (polygons_) commits.emplace_back([&] { polygons_->commit(); });
    if (picture_) commits.emplace_back([&] { picture_->commit(); });
    commit_each(commits);
  }

  const imagery::ClassAreas& areas() const { return areas_; }

 private:
  void open_raster(const OutputFile& file) {
    const imagery::Georeference& where = scene.info().georeference;
    if (file.content == Content::novelty) {
      novelty_.emplace(file.path, scene.size(), where, std::vector<std::string>{"novelty"}, imagery::Storage::float32,
                       stamps.of(file));
    } else if (const Units* units = model_.output.task->units()) {
      map_.emplace(file.path, scene.size(), where, units->name, stamps.of(file));
    } else if (file.content == Content::map && !file.encoding && model_.has_classes()) {
      map_.emplace(file.path, scene.size(), where, model_.classes, stamps.of(file));
    } else {
      const RasterEncoding& encoding = encodings_.emplace_back(encoding_of(file, predictor));
      rasters_.emplace_back(file.path, scene.size(), where, encoding.bands, encoding.storage, stamps.of(file));
    }
  }

  void take_final_classes(const MapPiece& piece) {
    if (map_ && !model_.has_classes()) map_->write_values(piece.window, piece.probabilities);
    if (map_ && model_.has_classes()) map_->write(piece.window, piece.classes);
    ground_.add(piece.window, piece.classes, areas_);
    if (quicklook_) quicklook_->add(piece.window, piece.classes);
  }

  void remove_small_patches() {
    sieve(grid_.value(), ground_, settings.min_area.value());
    MapPiece piece;
    for (const imagery::Window& block : grid_->occupied_blocks()) {
      piece.window = block;
      grid_->read(block, piece.classes);
      take_final_classes(piece);
    }
  }

  void write_polygons() {
    const imagery::Measure tolerance = settings.simplify.value_or(imagery::Measure{0, true});
    outline_patches(grid_.value(), ground_,
                    {.tolerance = tolerance.amount / (tolerance.in_pixels ? 1 : std::sqrt(ground_.of_middle_pixel())),
                     .most_corners = imagery::PolygonWriter::most_corners()},
                    [&](const imagery::Patch& patch) { polygons_->write(patch); });
    polygons_->finish();
  }

  const Model& model_ = predictor.model();
  imagery::GroundAreas ground_{grid_of(scene.info())};
  imagery::ClassAreas areas_ = ground_.none_for(std::max<size_t>(model_.classes.size(), 1));
  std::optional<imagery::MapWriter> map_;
  std::deque<imagery::FloatRasterWriter> rasters_;
  std::vector<RasterEncoding> encodings_;  // of those
  std::optional<imagery::FloatRasterWriter> novelty_;
  std::optional<imagery::ClassGrid> grid_;
  std::optional<imagery::PolygonWriter> polygons_;
  std::optional<imagery::Quicklook> quicklook_;
  std::optional<AtomicFile> picture_;
  std::vector<float> confidences_;
  std::vector<float> encoded_;
};

}  // namespace

void check_model_gives(const Model& model, const MapJob& job, const MapSettings& settings) {
  const Task& task = *model.output.task;
  if (job.find(Content::confidence) != nullptr) task.require_classes("--confidence");
  if (job.find(Content::polygons) != nullptr) task.require_classes("--polygons");
  if (job.find(Content::quicklook) != nullptr) task.require_classes("--quicklook");
  if (settings.min_area) task.require_classes("--min-area");
  if (job.find(Content::probabilities) != nullptr && task.units() != nullptr) task.require_classes("--probabilities");
  if (job.find(Content::novelty) != nullptr && !model.inputs.seen) {
    throw Error("--novelty needs a description of the training imagery, which this model lacks",
                "train it again, or a little further with --init; models of format 1 and of other programs have none");
  }
  if (job.find(Content::confidence) == nullptr || has_confidence(model)) return;
  throw Error("--confidence needs probabilities, and this model was trained towards other values",
              "--probabilities writes its outputs as they are");
}

Detail detail_for(const MapJob& job, const Model& model) {
  const auto needs_all = [](const OutputFile& file) { return file.encoding || file.content == Content::probabilities; };
  if (!model.has_classes() || std::ranges::any_of(job.files, needs_all)) return Detail::all_outputs;
  if (job.find(Content::polygons) == nullptr && job.find(Content::confidence) == nullptr) return Detail::classes;
  return model.output.scores_classes() ? Detail::winning_probability : Detail::all_outputs;
}

imagery::ClassAreas write_scene(const SceneToWrite& target, const std::function<void(const PieceWriter&)>& produce,
                                const std::function<void(const std::function<void()>&)>& commit) {
  SceneFiles files(target);
  on_disk([&] { files.open(); });
  produce([&](const MapPiece& piece, std::span<const int32_t> truth) {
    // A fault in reading is the image's, and not the disk's.
    const bool has_novelty = target.job.find(Content::novelty) != nullptr;
    const std::vector<float> novelties =
        has_novelty ? novelty_in(piece, target.scene, target.predictor.model()) : std::vector<float>();
    on_disk([&] { files.write(piece, truth, novelties); });
  });
  on_disk([&] { files.finish(); });
  commit([&] { on_disk([&] { files.commit(); }); });
  return files.areas();
}

}  // namespace delta::ml
