#include "imagery/vectors/feature_set.h"

#include <cpl_error.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <string_view>
#include <utility>

#include "base/collect.h"
#include "base/error.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/wording.h"
#include "imagery/gdal/gdal_api.h"
#include "imagery/vectors/field_values.h"
#include "imagery/vectors/outlines.h"
#include "imagery/vectors/vector_file.h"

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

// Gathers each field's values, as long as they are few.
void note_values(OGRFeatureH feature, std::vector<LikelyClassField>& fields) {
  for (int field = 0; field < std::ssize(fields); ++field) {
    std::set<std::string>& values = fields[field].values;
    if (values.size() > kMostClasses) continue;
    std::string text = text_of(feature, field);
    if (!values.contains(text) && !means_missing(text)) values.insert(std::move(text));
  }
}

// Its few values repeat, or its name says that they are classes.
bool may_hold_classes(const LikelyClassField& field, int64_t features) {
  const size_t count = field.values.size();
  return count >= 2 && count <= kMostClasses && (field.is_named_so || std::ssize(field.values) < features);
}

constexpr size_t kMostIdsShown = 10;
constexpr size_t kMostValues = 10'000;

std::string crs_of(OGRLayerH layer, const std::string& setting) {
  if (setting == "pixels") return {};
  if (!setting.empty()) {
    const std::string given = parse_crs(setting);
    if (!given.empty()) return given;
    throw Error(fmt::format("labels.crs is '{}', which is no CRS", setting),
                "give a code such as EPSG:32633, WKT, a PROJ string, or the word pixels");
  }
  OGRSpatialReferenceH crs = OGR_L_GetSpatialRef(layer);
  // A GeoPackage has to name a CRS, and so has placeholders for none.
  const char* name = crs == nullptr ? nullptr : OSRGetName(crs);
  return name != nullptr && lower_case(name).starts_with("undefined ") ? "" : wkt_of(crs);
}

class LayerReader {
 public:
  LayerReader(const FeatureRequest& request, FeatureSet& set)
      : settings_(request.settings),
        of_quantity_(request.of_quantity),
        set_(set),
        file_(open_layer(request.path, settings_.layer, request.layer_remedy)) {
    set_.path = public_name(request.path);
    set_.layer = file_.name;
    set_.crs = crs_of(file_.layer, settings_.crs);
    set_.in_pixels = settings_.crs == "pixels";
    outliner_.emplace(set_.crs.empty() && !set_.in_pixels ? request.assumed_crs : set_.crs, settings_.buffer);
    swaps_axes_ = gives_north_first(OGR_L_GetSpatialRef(file_.layer));
  }

  void read() {
    // An empty GeoJSON has no fields to find or to filter by.
    if (next_feature()) read_all();
    set_.shapes.finish();
  }

  // Numbers the features as add() does.
  std::map<int64_t, DrawnFeature> pick(const std::set<int64_t>& numbers) {
    std::map<int64_t, DrawnFeature> picked;
    apply_filter(field_names(file_.layer));
    OGR_L_ResetReading(file_.layer);
    for (int64_t number = 0; picked.size() < numbers.size();) {
      throw_if_interrupted();
      const Feature feature = next_feature();
      if (!feature) break;
      if (is_empty_row(feature.get())) continue;
      if (numbers.contains(number)) picked[number] = {OGR_F_GetFID(feature.get()), outline(feature.get()).shapes};
      ++number;
    }
    return picked;
  }

 private:
  void read_all() {
    const std::vector<std::string> names = field_names(file_.layer);
    const int field = find_field(names);
    apply_filter(names);
    for (size_t index = 0; field < 0 && index < names.size(); ++index)
      set_.likely_class_fields.push_back({names[index], {}, speaks_of_classes(lower_case(names[index]))});
    OGR_L_ResetReading(file_.layer);
    while (const Feature feature = next_feature()) {
      throw_if_interrupted();
      note_values(feature.get(), set_.likely_class_fields);
      add(feature.get(), field);
    }
    std::erase_if(set_.likely_class_fields,
                  [&](const LikelyClassField& each) { return !may_hold_classes(each, set_.count); });
  }

  Feature next_feature() const {
    const GdalFailures failures;
    Feature feature(OGR_L_GetNextFeature(file_.layer));
    // A GeoJSON's malformed geometry is one feature's fault; any other failure is the file's.
    const bool is_json = driver_of(file_.dataset.get()).starts_with("GeoJSON");
    if (!feature || !is_json) failures.check_read(true, set_.path);
    return feature;
  }

  int find_field(const std::vector<std::string>& names) const {
    if (settings_.field.empty()) return -1;
    const int field = OGR_FD_GetFieldIndex(OGR_L_GetLayerDefn(file_.layer), settings_.field.c_str());
    if (field >= 0) return field;
    throw Error(fmt::format("'{}' has no field '{}' [labels.field]", set_.path.string(), settings_.field),
                names.empty() ? "it has no fields at all, so leave the key out" : suggest_name(settings_.field, names));
  }

  void apply_filter(const std::vector<std::string>& names) const {
    if (settings_.where.empty()) return;
    const GdalFailures failures;
    bool works = OGR_L_SetAttributeFilter(file_.layer, settings_.where.c_str()) == OGRERR_NONE;
    // SQLite looks at the condition only when it is first used.
    CPLErrorReset();
    if (works && !Feature(OGR_L_GetNextFeature(file_.layer))) works = CPLGetLastErrorType() < CE_Failure;
    if (works) return;
    throw Error(fmt::format("cannot filter '{}' by \"{}\": {}", set_.path.string(), settings_.where, failures.cause()),
                fmt::format("labels.where is an SQL condition, such as year = 2024 AND crop <> 'fallow'; the fields "
                            "are {}",
                            join(names)));
  }

  static bool is_empty_row(OGRFeatureH feature) {
    return OGR_F_GetGeometryRef(feature) == nullptr && is_blank(feature);
  }

  Outlines outline(OGRFeatureH feature) const {
    OGRGeometryH geometry = OGR_F_GetGeometryRef(feature);
    if (swaps_axes_ && geometry != nullptr) OGR_G_SwapXY(geometry);
    const GdalFailures silenced;
    return outliner_->outline(geometry);
  }

  void add(OGRFeatureH feature, int field) {
    if (is_empty_row(feature)) return;
    const int64_t id = OGR_F_GetFID(feature);
    const int64_t number = set_.count++;
    Outlines outlines = outline(feature);
    if (!outlines.usable) return set_.without_geometry.add(id);
    if (outlines.repaired) set_.repaired.add(id);
    set_.across_antimeridian += outlines.crosses_antimeridian ? 1 : 0;
    set_.polygons += outlines.has_polygon ? 1 : 0;
    set_.lines_and_points += outlines.has_line_or_point ? 1 : 0;
    set_.points += OGR_G_GetDimension(OGR_F_GetGeometryRef(feature)) == 0 ? 1 : 0;
    const int32_t value = value_of(feature, field);
    if (value == Shape::kNoValue) set_.without_value.add(id);
    for (Shape& shape : outlines.shapes) {
      shape.feature = number;
      if (shape.value != Shape::kNoValue) shape.value = value;
      set_.shapes.add(shape);
    }
  }

  int32_t value_of(OGRFeatureH feature, int field) {
    const std::string text = field < 0 ? "" : text_of(feature, field);
    if (field >= 0 && text.empty()) return Shape::kNoValue;
    const auto [entry, is_new] = index_of_value_.try_emplace(text, static_cast<int32_t>(set_.values.size()));
    if (!is_new) return entry->second;
    if (CPLIsUTF8(text.c_str(), -1) == 0) {
      throw Error(fmt::format("the field '{}' of feature {} of '{}' is not UTF-8 text", settings_.field,
                              OGR_F_GetFID(feature), set_.path.string()),
                  "open the file in QGIS with its own encoding, and export it as a GeoPackage");
    }
    if (!of_quantity_ && field >= 0 && OGR_Fld_GetType(OGR_F_GetFieldDefnRef(feature, field)) == OFTReal &&
        std::fmod(OGR_F_GetFieldAsDouble(feature, field), 1) != 0) {
      throw Error(fmt::format("feature {} of '{}' has {} in the field '{}', which is not a whole number",
                              OGR_F_GetFID(feature), set_.path.string(), text, settings_.field),
                  "if it is a quantity, such as height, train with --quantity NAME (dataset.quantity); else name a "
                  "field of class values or class names as labels.field");
    }
    if (!of_quantity_ && set_.values.size() == kMostValues) {
      throw Error(fmt::format("the field '{}' of '{}' has more than {} different values", settings_.field,
                              set_.path.string(), format_count(kMostValues)),
                  "name a field of classes as labels.field, or none if all features are one class");
    }
    set_.values.push_back(text);
    return entry->second;
  }

  const VectorSettings& settings_;
  bool of_quantity_;
  FeatureSet& set_;
  VectorLayer file_;
  std::optional<Outliner> outliner_;
  bool swaps_axes_ = false;
  std::map<std::string, int32_t> index_of_value_;
};

}  // namespace

void FeatureTally::add(int64_t id) {
  ++count;
  if (ids.size() < kMostIdsShown) ids.push_back(id);
}

std::string FeatureTally::list_ids() const {
  const std::vector words = collect(ids, [](int64_t id) { return std::to_string(id); });
  return fmt::format("{} {}{}", count == 1 ? "id" : "ids", join(words), count > std::ssize(ids) ? " and others" : "");
}

std::shared_ptr<const FeatureSet> read_features(const FeatureRequest& request, bool* is_new) {
  struct Entry {
    FeatureRequest request;
    fs::file_time_type written;
    std::weak_ptr<const FeatureSet> set;
  };
  static std::mutex mutex;
  static std::map<fs::path, Entry> latest;
  const std::lock_guard lock(mutex);
  std::error_code not_local;
  const fs::file_time_type written = fs::last_write_time(request.path, not_local);
  Entry& entry = latest[request.path];
  std::shared_ptr<const FeatureSet> known =
      entry.request == request && entry.written == written ? entry.set.lock() : nullptr;
  if (is_new != nullptr) *is_new = !known;
  if (known) return known;
  const auto set = std::make_shared<FeatureSet>();
  set->request = request;
  set->written = written;
  LayerReader(request, *set).read();
  entry = {request, written, set};
  return set;
}

std::map<int64_t, DrawnFeature> read_as_drawn(const FeatureSet& file, const std::set<int64_t>& numbers) {
  FeatureRequest request = file.request;
  request.settings.buffer = 0;
  FeatureSet unused;
  std::map<int64_t, DrawnFeature> picked = LayerReader(request, unused).pick(numbers);
  std::error_code not_local;
  if (picked.size() == numbers.size() && fs::last_write_time(request.path, not_local) == file.written) return picked;
  throw Error(fmt::format("'{}' has changed since it was read", file.path.string()),
              "save your edits, and then repeat the command");
}

void report_faults(const std::vector<std::shared_ptr<const FeatureSet>>& files, const std::string& field) {
  const auto report = [&](FeatureTally FeatureSet::*kind, const std::string& what, const char* hint) {
    constexpr size_t kMostFilesShown = 5;
    int64_t count = 0;
    std::vector<std::string> places;
    for (const auto& file : files) {
      const FeatureTally& tally = *file.*kind;
      count += tally.count;
      if (tally.count == 0 || places.size() > kMostFilesShown) continue;
      places.push_back(places.size() == kMostFilesShown
                           ? "and in other files"
                           : fmt::format("{} in '{}'", tally.list_ids(), file->path.string()));
    }
    if (count > 0) log::warning(fmt::format("{} {}: {}", count_of(count, "feature"), what, join(places, "; ")), hint);
  };
  int64_t crossing = 0;
  for (const auto& file : files) crossing += file->across_antimeridian;
  if (crossing > 0) {
    log::note(fmt::format("Taking {} to cross the antimeridian, and not to go round the world",
                          count_of(crossing, "feature")));
  }
  report(&FeatureSet::repaired, "with an invalid outline had to be repaired",
         "look at them with Check Validity in QGIS");
  report(&FeatureSet::without_geometry, "without usable geometry had to be left out", "redraw or delete them");
  report(&FeatureSet::without_value, fmt::format("without a value in '{}' can give no label", field),
         "their ground is unlabelled; fill the field in, or leave them out with labels.where");
}

}  // namespace delta::imagery
