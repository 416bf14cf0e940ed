// The ground that could be labelled next: which images there are, and which of their squares are still free.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "config/config.h"
#include "imagery/grids/reprojection.h"
#include "imagery/search/files.h"
#include "imagery/vectors/area.h"
#include "ml/data/dataset.h"
#include "workflows/review/scored_ground.h"

namespace delta::ml {

struct GroundImage {
  imagery::FoundFile file;
  imagery::Size size;
  const LabelledScene* labelled = nullptr;  // null for an image without labels
  bool is_training_image = false;           // and not one of review.images
};

// The training images and those of review.images, as a model reads them. Pieces refer to images().
class OpenGround {
 public:
  // Keeps the references to `labelled` and `inputs`.
  OpenGround(const config::Config& config, const Dataset& labelled, const InputDescription& inputs, uint64_t seed);

  const std::vector<GroundImage>& images() const { return images_; }
  // Whether some images without labels were left out, for being too many.
  bool is_sampled() const { return is_sampled_; }
  // It is opened when it is first asked for.
  const imagery::Scene& scene(size_t image) { return opened(image).scene; }

  // Gives `visit` blocks of whole squares, in a random order, until it returns false. Returns whether it saw them all.
  bool visit_blocks(int64_t side, const std::function<bool(const Piece&)>& visit) const;
  // Those of a block's squares that hold a label.
  std::vector<imagery::Window> labelled_squares(const Piece& block, int64_t side) const;
  // Those that hold none, and lie wholly where labels are wanted. The last of a row or a column ends at the image's
  // edge, and so may overlap its neighbour. None is larger than its image.
  std::vector<imagery::Window> free_squares(const Piece& block, int64_t side);
  // The square, and the same ground in the other images.
  std::vector<Piece> in_all_images(const Piece& square) const;

  // At first, squares of the training images lie in dataset.labels.aoi. False if they need not already.
  bool go_beyond_label_area();

 private:
  struct Opened {
    imagery::Scene scene;
    std::optional<imagery::AreaOnGrid> label_area;
    std::optional<imagery::AreaOnGrid> place_area;
    std::vector<imagery::AreaOnGrid> taken;  // by features
  };

  void add_images(const config::Config& config, const Dataset& labelled);
  Opened& opened(size_t image);
  std::vector<imagery::AreaOnGrid> features_on(size_t image, const imagery::RasterInfo& info) const;

  const InputDescription& inputs_;
  uint64_t seed_;
  std::optional<imagery::Area> label_area_;
  std::optional<imagery::Area> place_area_;
  ScoredGround scored_;
  std::vector<GroundImage> images_;
  std::vector<bool> is_in_place_area_;
  std::unique_ptr<imagery::CommonGround> common_;
  std::shared_ptr<imagery::RasterCache> cache_;
  std::map<size_t, Opened> opened_;
  bool is_sampled_ = false;
};

}  // namespace delta::ml
