// Finds the fields of a vector file that look like classes, for a user who has named none. For this folder's sources.
#pragma once

#include <ogr_api.h>

#include <set>
#include <string>
#include <vector>

#include "imagery/vectors/feature_set.h"

namespace delta::imagery {

class ClassFieldSearch {
 public:
  explicit ClassFieldSearch(std::vector<std::string> names);

  void add(OGRFeatureH feature);
  // Those that have a few values, which repeat or whose field's name says that they are classes.
  std::vector<LikelyClassField> found(int64_t features) const;

 private:
  std::vector<std::string> names_;
  std::vector<std::set<std::string>> values_;
};

}  // namespace delta::imagery
