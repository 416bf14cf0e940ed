// What the plan learns from a bounded sample of the training data, after the survey.
#pragma once

#include <vector>

#include "ml/data/dataset.h"

namespace delta::ml {

// Some windows that have labels. They are the same for every seed, so that all runs on one set have one plan, and in
// the order of the files, which reads fastest.
std::vector<Piece> choose_windows(const Dataset& dataset);

// From the lengths, in pixels, of the runs of one class along rows and columns. Each class counts equally.
struct ObjectSizes {
  double typical = 0;   // the geometric mean of the classes' medians
  double fine = 0;      // that of their lower quartiles
  double thinnest = 0;  // the least median
  // False if most runs end at unlabelled ground, as sample polygons do, and so say nothing of the objects.
  bool shows_borders = false;
};

ObjectSizes measure_object_sizes(const Dataset& dataset);

// For each band, some of its valid values before any preprocessing, in rising order.
std::vector<std::vector<float>> sample_band_values(const Dataset& dataset);

}  // namespace delta::ml
