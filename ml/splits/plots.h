// Squares of ground, and the counting and moving of labels that every way of splitting needs.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "ml/splits/ground.h"

namespace delta::ml {

// A square of one grid, in every scene that shows it.
struct Plot {
  size_t place = 0;
  imagery::Window window;
  std::vector<Piece> pieces;
};

Plot plot_at(const Ground& ground, size_t place, const imagery::Window& window);
std::vector<imagery::Window> labelled_squares(const Dataset& dataset, const Ground& ground, size_t place, int64_t side);

// The largest plots of which about two or more make up the share, and their side. Small ones leak more context across
// the split.
std::pair<std::vector<Plot>, int64_t> choose_plots(const Dataset& dataset, const Ground& ground, double share);

bool has_labels(const Dataset& dataset, std::span<const Piece> pieces);
int64_t count_pixels(const Dataset& dataset, std::span<const Piece> pieces);
// Reads the labels.
std::vector<int64_t> count_classes(const Dataset& dataset, std::span<const Piece> pieces);
std::vector<Piece> whole_scenes(const Dataset& dataset);

// The same scenes, with no pixel that counts.
Dataset without_labels(const Dataset& dataset);
// Between datasets of the same scenes. It leaves their class_pixels to the caller.
void move_pieces(std::span<const Piece> pieces, Dataset& from, Dataset& to);
// All of `from`, with its class_pixels.
void move_labels(Dataset& from, Dataset& to);

// Takes the labels for which `is_taken(scene, block, marks)` leaves a mark, and gives them. `marks` comes with a 1 for
// each pixel of the block that counts.
using LabelFilter = std::function<void(size_t scene, const imagery::Window& block, std::vector<uint8_t>& marks)>;
Dataset take_labels(Dataset& from, const LabelFilter& is_taken);

// Counts the classes of `taken`, whose pixels have been moved out of `from`, and corrects both.
void recount(Dataset& taken, Dataset& from);

}  // namespace delta::ml
