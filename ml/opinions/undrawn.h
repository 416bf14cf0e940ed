// Notices objects that were left undrawn, and so were learnt as background.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "imagery/labels/placed_labels.h"
#include "ml/opinions/masks.h"
#include "ml/opinions/opinions.h"

namespace delta::ml {

// Null for masks.
const imagery::BurntLabels* features_of(const LabelledScene& scene);

// The class of the ground where nothing was drawn, or kNoClass. In masks it is the one called so, or 0 beside one
// other.
int32_t background_class(const Dataset& data);

// How a class's drawn objects look to models. If only a share of the objects is drawn, the probability of any object is
// about that share (Elkan and Noto 2008), so undrawn ones are sought relative to the drawn ones.
struct DrawnLook {
  int32_t label = 0;
  int32_t background = 0;
  double thickness = 0;  // in pixels: the width of a line, and half the side of a square
  // Probabilities of the class.
  float typical = 0;  // the median of the drawn pixels
  float likely = 0;   // background above this looks like an object
  // Of the ground that looks most surely like the class, the share that is not drawn; 0 if the models cannot tell.
  double undrawn_share = 0;

  // How far undrawn_pixels() looks around a pixel.
  int64_t reach() const;
  bool is_largely_undrawn() const;
};

// Of the classes that the sample holds, and that the models can tell from the background.
std::vector<DrawnLook> measure_drawn(std::span<const Opinions> sample, int32_t background);
// The same for a model whose weights `engine` holds, from about `pixels` of `ground`.
std::vector<DrawnLook> measure_drawn(Engine& engine, const Model& model, const Dataset& ground, int64_t pixels);

// The background that looks like the class, without slivers and the rims of drawn objects.
PixelMask undrawn_pixels(const Opinions& opinions, const DrawnLook& look);

// Gives the cause and the remedy for each class that is largely undrawn, and whether there was one.
bool warn_of_undrawn(std::span<const DrawnLook> looks, const Dataset& data);

}  // namespace delta::ml
