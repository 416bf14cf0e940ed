// Opens the labels of a whole set of images, each on its image's grid.
#pragma once

#include <memory>
#include <vector>

#include "base/faults.h"
#include "imagery/labels/labels.h"
#include "imagery/search/pairing.h"

namespace delta::imagery {

struct LabelSet {
  std::vector<std::shared_ptr<Labels>> of_image;  // null for an image that is to be skipped
  LabelEncoding encoding = LabelEncoding::index;
  ClassTable declared;
  LabelNames names;
};

struct LabelRequest {
  const Pairing& pairing;
  std::vector<const RasterInfo*> images;  // as in the pairing
  const LabelSettings& settings;
  ClassTable declared;  // empty to find the classes from the labels
  std::shared_ptr<RasterCache> cache;
  OnFault on_fault;
  bool of_quantity = false;  // the labels hold values, and there are no classes
  ClassTable known;          // of a model that is trained further

  // Those that are declared, or else known.
  const ClassTable& classes() const { return declared.empty() ? known : declared; }
};

// `files` are the pairing's labels.
LabelSet open_raster_labels(const LabelRequest& request, std::vector<RasterInfo> files, LabelEncoding encoding);

// Named classes take the values of the `known` ones, if none are declared.
LabelSet open_vector_labels(const LabelRequest& request);

}  // namespace delta::imagery
