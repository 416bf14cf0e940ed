// What a map is averaged over, besides the model's plain view of the scene.
#pragma once

#include <memory>
#include <vector>

namespace delta::ml {

struct Model;

struct Averaging {
  bool over_views = false;
  std::vector<std::shared_ptr<const Model>> partners;  // from as_partner()
};

}  // namespace delta::ml
