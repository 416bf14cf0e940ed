// Opens the labels of a whole set of images, each on its image's grid.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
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

// The rest is for open_vector_labels().

// Codes from here on stand for names that are no declared class. No class has such a value.
constexpr LabelCode kFirstUndeclaredName = LabelCode{1} << 61;

struct FeatureClasses {
  std::map<std::string, LabelCode> codes;  // of each value; kNoCode for those that are ignored
  std::vector<std::string> missing;        // the values, such as NA, that were taken to mean no value
  LabelCode background = kNoCode;
  LabelNames names;
  ClassTable declared;  // as given, or with the background if they were one class
};

// `values` are those of all of a set's files, and `layer` names the one class that features without a field are.
// `declared` classes are all that there may be. `known` ones, of a model that is trained further, may be added to.
//
// The same values give the same codes when the classes that this led to are declared, which resuming relies on.
FeatureClasses classify_features(const std::set<std::string>& values, const std::string& layer,
                                 const LabelSettings& settings, const ClassTable& declared, const ClassTable& known);

// For a field that holds a quantity: the codes are those of the numbers themselves, and there are no classes.
FeatureClasses quantify_features(const std::set<std::string>& values, const LabelSettings& settings);

}  // namespace delta::imagery
