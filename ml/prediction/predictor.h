// Runs a model on one tile at a time, and cuts scenes into tiles that fit a budget of memory.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "delta/engine.h"
#include "imagery/scenes/scene.h"
#include "ml/data/augmentation.h"
#include "ml/model/model.h"
#include "ml/prediction/patchwork.h"

namespace delta::ml {

// How many tiles' inputs are in memory while a scene is mapped.
inline constexpr int kInputsAhead = 2;

// What a map is averaged over, besides the model's plain view of the scene.
struct Averaging {
  bool over_views = false;                             // flips and quarter turns; the map stays as seamless as it was
  std::vector<std::shared_ptr<const Model>> partners;  // from as_partner()
  // Pixels that neighbouring patches share: by default a quarter of a tile, and none between chunks.
  std::optional<int64_t> overlap;
};

class Predictor {
 public:
  // Keeps both references. The model's weights are those that `engine` holds, and the partners' are added to them.
  Predictor(Engine& engine, const Model& model, Averaging averaging = {});
  // With the same views and overlap, and no partners.
  Predictor similar(Engine& engine, const Model& model) const;

  Engine& engine() const { return engine_; }
  const Model& model() const { return model_; }
  const Averaging& averaging() const { return averaging_; }
  int64_t output_channels() const { return shape_.output_channels; }
  // False for a chunk network, and for one that needs all of its input. Their maps are put together from patches of
  // the model's tile size.
  bool is_seamless() const { return shape_.footprint.is_local; }

  // Without a `tile_size`, the side of a piece of map, tiles are sized to a budget of memory, which is fixed unless
  // little is free. No tile results from a scene that lies wholly in the network's margin.
  std::vector<Tile> plan(imagery::Size scene, std::optional<int64_t> tile_size = {});
  // The tiles that give what this model can of another model's piece.
  std::vector<Tile> tiles_for(const imagery::Window& piece, imagery::Size scene);
  // Refuses an input that needs more memory than is free.
  void check_memory(imagery::Size input);

  // The outputs for a tile's piece, from its preprocessed input. They last until the engine next runs.
  std::span<const float> compute(const imagery::Scene& scene, const Tile& tile, const imagery::Pixels& pixels);

 private:
  Shape input_shape(imagery::Size input, int64_t batch = 1) const;
  std::shared_ptr<TapeMachine> machine_for(const Shape& images, Extent cut_before = {}, Extent cut_after = {});
  const Patchwork& patchwork_for(imagery::Size scene);
  int64_t buffer_bytes_per_pixel() const;
  int64_t affordable_pixels();
  std::span<const float> run(const Shape& shape, const float* images, imagery::Size output, const imagery::Window& part,
                             const DescribeBatch& describe);
  std::span<const float> blend_patches(const imagery::Scene& scene, const Tile& tile, const imagery::Pixels& pixels);

  Engine& engine_;
  const Model& model_;
  Averaging averaging_;
  NetworkShape shape_;
  std::vector<Orientation> views_;      // empty to take the input only as it is
  std::optional<Patchwork> patchwork_;  // of the last scene
  std::optional<int64_t> affordable_pixels_;
  int64_t largest_checked_ = 0;  // in pixels of input
  bool has_run_ = false;         // the transformed filters are then in memory already
  std::vector<float> turned_;
  std::vector<float> mean_of_views_;
  std::vector<float> patches_;
  std::vector<float> blended_;
};

}  // namespace delta::ml
