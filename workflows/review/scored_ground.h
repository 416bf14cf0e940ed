// The ground of the validation and test images. Labels that were drawn there would leak into the scores.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <vector>

#include "config/config.h"
#include "imagery/grids/reprojection.h"
#include "ml/survey/opening.h"

namespace delta::ml {

class ScoredGround {
 public:
  // Opens those sets as a model of these `inputs` would be scored on them, but reads no pixel.
  ScoredGround(const config::Config& config, const Dataset& labelled, const InputDescription& inputs);

  bool has_image(const std::filesystem::path& path) const;

  // Once, with the images to which pieces refer.
  void place_among(const std::vector<std::filesystem::path>& paths, std::vector<imagery::Grid> grids);
  // Removes those of a block's squares that hold a scored label, or a part of a scored set's own area, at any date.
  void drop_scored(const Piece& block, std::vector<imagery::Window>& squares) const;

 private:
  struct ScoredScene : OpenedScene {
    bool has_own_area = false;  // and not the training labels'

    bool is_scored_in(const imagery::Window& window) const;
  };

  bool is_scored(const Piece& piece) const;

  std::vector<ScoredScene> scenes_;
  std::multimap<std::filesystem::path, size_t> by_file_;
  std::vector<std::filesystem::path> files_;     // of the pieces' images
  std::optional<imagery::CommonGround> common_;  // of those, and then of `scenes_`
};

}  // namespace delta::ml
