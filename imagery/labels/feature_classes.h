// Decides which class each value of a vector file's class field stands for, and what the ground between features is.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "imagery/labels/labels.h"

namespace delta::imagery {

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
