#include "imagery/vectors/class_field_search.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/wording.h"
#include "imagery/vectors/field_values.h"
#include "imagery/vectors/ogr_fields.h"

namespace delta::imagery {
namespace {

constexpr size_t kMostClasses = 32;
constexpr std::string_view kPartsOfNames[] = {"class", "clase", "klass",   "label",    "categ",
                                              "crop",  "cover", "landuse", "land_use", "species"};
// These are also parts of names such as "postcode" and "osm_type".
constexpr std::string_view kWholeNames[] = {"type", "code", "gridcode", "use", "lc", "lulc", "dn", "c_id", "mc_id"};

bool speaks_of_classes(const std::string& name) {
  return std::ranges::count(kWholeNames, name) > 0 ||
         std::ranges::any_of(kPartsOfNames, [&](std::string_view part) { return name.find(part) != name.npos; });
}

}  // namespace

ClassFieldSearch::ClassFieldSearch(std::vector<std::string> names) : names_(std::move(names)), values_(names_.size()) {}

void ClassFieldSearch::add(OGRFeatureH feature) {
  for (size_t field = 0; field < names_.size(); ++field) {
    if (values_[field].size() > kMostClasses) continue;
    std::string text = text_of(feature, static_cast<int>(field));
    if (!values_[field].contains(text) && !means_missing(text)) values_[field].insert(std::move(text));
  }
}

std::vector<LikelyClassField> ClassFieldSearch::found(int64_t features) const {
  std::vector<LikelyClassField> likely;
  for (size_t field = 0; field < names_.size(); ++field) {
    const size_t count = values_[field].size();
    const bool is_named_so = speaks_of_classes(lower_case(names_[field]));
    if (count >= 2 && count <= kMostClasses && (is_named_so || static_cast<int64_t>(count) < features))
      likely.push_back({names_[field], values_[field], is_named_so});
  }
  return likely;
}

}  // namespace delta::imagery
