// Takes one image of a batch from its file to its outputs, or finds that it needs none.
#pragma once

#include <optional>
#include <vector>

#include "cluster/shards/rank_share.h"
#include "ml/prediction/map_scene.h"
#include "workflows/mapping/provenance.h"

namespace delta::ml {

int64_t scene_cache_bytes();
// With a cache of its own, so that nothing of a scene outlasts it.
imagery::Scene open_to_map(const imagery::FoundFile& image, const Model& model, int64_t cache_bytes);

// In the order in which they are best computed. Refuses a scene that gives no map.
std::vector<Tile> plan_map(Predictor& predictor, const imagery::Scene& scene, std::optional<int64_t> tile_size);

class ImageMapper {
 public:
  // Keeps the references.
  ImageMapper(Engine& engine, const Model& model, const std::vector<MapJob>& jobs, const MapSettings& settings,
              BatchLog& log);

  // Which of this process's images comes next, counted from 1.
  void show_place(int64_t number, int64_t images);
  ImageOutcome map(size_t index, const SceneShare& share);
  // Computes some tiles of a map that the leader writes.
  void help(const SceneOrder& order, const PieceSink& sink);
  // For when all images so far lay outside it. `has_others` is true if other shards have the rest.
  void check_aoi_touches_any(bool has_others) const;

 private:
  struct OpenImage;

  const LabelledScene* labels_of(const MapJob& job) const;
  MapJob files_to_make(const MapJob& job, const Stamps& stamps) const;
  std::vector<Tile> tiles_to_map(const OpenImage& image);
  void compute(OpenImage& image, std::span<const Tile> tiles, const MapOutputs& outputs);
  imagery::ClassAreas write(const OpenImage& image, const MapJob& wanted, const Stamps& stamps,
                            const MapSource& pieces);
  void report_written(const MapJob& job) const;

  const Model& model_;
  const std::vector<MapJob>& jobs_;
  const MapSettings& settings_;
  BatchLog& log_;
  Predictor predictor_;
  FamiliarityCheck familiarity_{settings_.unfamiliar};
  std::optional<imagery::Area> aoi_;
  std::optional<imagery::RasterInfo> first_outside_;
  int64_t cache_bytes_ = scene_cache_bytes();
  Progress progress_{"classifying", 0, "Mpx"};
  double megapixels_ = 0;  // so far
  int64_t images_planned_ = 0;
  int64_t images_to_come_ = 0;
};

}  // namespace delta::ml
