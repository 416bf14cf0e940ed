// What a model carries of the ground that it was trained on, so that a run which starts from it validates elsewhere.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace delta::ml {

struct Dataset;

// Digests of the cells of a quadtree that hold training labels. The tree is over longitude and latitude, so another
// date, grid or CRS shows the same ground. A scene without a CRS has a tree of its own, and is known by its pixels.
// Cells are as small as a few thousand of them allow, so the record holds a rim around the labels too.
struct TrainedGround {
  uint64_t levels = 0;            // a bit for each size of cell
  std::vector<uint64_t> digests;  // in order
  // False where the model, or one that it started from, did not tell what it was trained on.
  bool is_complete = false;

  void add(const TrainedGround& other);
  bool operator==(const TrainedGround&) const = default;
};

// It is complete. Images without labels leave no record, as they give no answers away.
TrainedGround ground_of(const Dataset& training);

// Takes the labels that lie on that ground, and gives them. A scattered feature goes as a whole if most of it does.
Dataset take_trained_labels(Dataset& from, const TrainedGround& ground);

// Empty for a record that tells nothing.
std::string as_text(const TrainedGround& ground);
// Throws if the text is not that of as_text().
TrainedGround read_trained_ground(const std::string& text);

}  // namespace delta::ml
