// Runs a model over a scene of any size, in fixed memory. Reading and the use of results overlap the computation.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/progress.h"
#include "delta/engine.h"
#include "imagery/scenes/scene.h"
#include "ml/data/augmentation.h"
#include "ml/model/model.h"
#include "ml/prediction/patchwork.h"

namespace delta::imagery {
class AreaOnGrid;
}

namespace delta::ml {

// Both vectors are empty if no pixel of the window is valid.
struct MapPiece {
  imagery::Window window;
  std::vector<float> probabilities;  // the outputs, as (row, column, channel); NaN where the image is invalid
  std::vector<int32_t> classes;      // class indices, or 0 in a reconstruction; kNoClass where the image is invalid
};

// Each is called one at a time, on a thread other than the caller's.
struct PredictionSinks {
  // In the order of the tiles.
  std::function<void(const MapPiece&)> on_piece;
  // Optional: sees a few evenly spaced rows of each input before they are preprocessed.
  std::function<void(const imagery::Pixels& rows)> on_input;
  bool needs_probabilities = true;  // else the pieces hold only classes
};

// Another model, whose weights the engine holds too, and the scene as that reads it.
struct Partner {
  const Model* model;
  imagery::Scene scene;
};

class Predictor {
 public:
  // Keeps both references. The weights are those that `engine` holds. Its members take the tiles in turn.
  Predictor(Engine& engine, const Model& model);

  const Model& model() const { return model_; }
  int64_t output_channels() const { return shape_.output_channels; }
  // False for a chunk network, and for one that needs all of its input. Their maps are put together from patches of
  // the model's tile size.
  bool is_seamless() const { return shape_.footprint.is_local; }
  // Pixels that neighbouring patches share: by default a quarter of a tile, and none between chunks.
  void set_overlap(int64_t pixels) { overlap_ = pixels; }
  // Averages the outputs over flips and quarter turns of the input. The map stays as seamless as it was.
  void average_views();
  // Those two.
  void take_settings_of(const Predictor& other);
  // For the scene that is predicted next.
  void set_partners(std::vector<Partner> partners) { partners_ = std::move(partners); }

  // Without a `tile_size`, the side of a piece of map, tiles are sized to a budget of memory, which is fixed unless
  // little is free. No tile results from a scene that lies wholly in the network's margin.
  std::vector<Tile> plan(imagery::Size scene, std::optional<int64_t> tile_size = {});
  // Refuses an input that needs more memory than is free.
  void check_memory(imagery::Size input);

  // Advances `progress` by the pieces' megapixels. Pixels outside `area` are invalid in the pieces, but the network
  // still sees them.
  void predict(const imagery::Scene& scene, std::span<const Tile> tiles, const PredictionSinks& sinks,
               Progress& progress, const imagery::AreaOnGrid* area = nullptr);

  // For a partner: the tiles that give what it can of another model's piece, and the outputs for one tile's piece from
  // its preprocessed input. Those last until the engine next runs.
  std::vector<Tile> tiles_for(const imagery::Window& piece, imagery::Size scene);
  std::span<const float> compute(const imagery::Scene& scene, const Tile& tile, const imagery::Pixels& pixels);

 private:
  void predict_alone(const imagery::Scene& scene, std::span<const Tile> tiles, const PredictionSinks& sinks,
                     const imagery::AreaOnGrid* area);
  Shape input_shape(imagery::Size input, int64_t batch = 1) const;
  std::shared_ptr<TapeMachine> machine_for(imagery::Size input, int64_t batch = 1);
  std::shared_ptr<TapeMachine> machine_for_piece(const Tile& tile);
  Patchwork make_patchwork(imagery::Size scene) const;
  const Patchwork& patchwork_for(imagery::Size scene);
  std::span<const float> compute_whole(const imagery::Scene& scene, const Tile& tile, const imagery::Pixels& pixels);
  std::span<const float> compute_views(const imagery::Scene& scene, const Tile& tile, const imagery::Pixels& pixels);
  std::span<const float> compute_patches(const imagery::Scene& scene, const Patchwork& patchwork, const Tile& tile,
                                         const imagery::Pixels& pixels);
  std::span<const float> run_patches(TapeMachine& machine, const Shape& batch, const DescribeBatch& describe);
  int64_t buffer_bytes_per_pixel() const;
  int64_t affordable_pixels();

  Engine& engine_;
  const Model& model_;
  NetworkShape shape_;
  std::optional<int64_t> overlap_;
  std::vector<Orientation> views_;  // empty to take the input only as it is
  std::vector<Partner> partners_;
  std::optional<std::pair<imagery::Size, Patchwork>> patchwork_;  // of the last scene
  std::vector<float> turned_;
  std::vector<float> patch_outputs_;
  std::vector<float> patches_;
  std::vector<float> blended_;
  std::optional<int64_t> affordable_pixels_;
  // The transformed filters are then in memory already.
  bool has_predicted_ = false;
};

double megapixels_of(std::span<const Tile> tiles);

}  // namespace delta::ml
