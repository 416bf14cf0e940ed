// Reads a set's vector labels, and gives each image the features that lie on it.
#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <utility>

#include "base/collect.h"
#include "base/error.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/wording.h"
#include "imagery/labels/label_sets.h"
#include "imagery/labels/placed_labels.h"
#include "imagery/vectors/field_values.h"
#include "imagery/vectors/point_tables.h"

namespace delta::imagery {
namespace {

using Files = std::vector<std::shared_ptr<const FeatureSet>>;

int64_t total(const Files& files, int64_t FeatureSet::*count) {
  int64_t sum = 0;
  for (const auto& file : files) sum += *file.*count;
  return sum;
}

std::string name_of(const Files& files) {
  return fmt::format("'{}'{}", files[0]->path.string(),
                     files.size() == 1 ? "" : " and " + count_of(std::ssize(files) - 1, "other file"));
}

void note_raster_options(const LabelSettings& settings) {
  for (const auto& [key, is_set] : {std::pair("encoding", settings.encoding != LabelEncoding::automatic),
                                    {"size_mismatch", settings.size_mismatch != SizeMismatch::error},
                                    {"preprocess", !settings.preprocess.empty()}}) {
    if (is_set) log::note(fmt::format("labels.{} has no effect on vector labels", key));
  }
}

void report_buffer(const Files& files, double buffer) {
  const int64_t thin = total(files, &FeatureSet::lines_and_points);
  const int64_t polygons = total(files, &FeatureSet::polygons);
  const std::string lines_and_points = count_of(thin, "line or point", "lines and points");
  if (thin > 0 && buffer <= 0) log::note(fmt::format("Burning {} one pixel wide [labels.buffer]", lines_and_points));
  if (thin > 0 && buffer > 0)
    log::note(fmt::format("Buffering {} by {:g} m [labels.buffer]", lines_and_points, buffer));
  if (polygons > 0 && buffer < 0) {
    log::note(fmt::format("Shrinking {} by {:g} m [labels.buffer]", count_of(polygons, "polygon"), -buffer));
  }
  if (buffer != 0 && (buffer > 0 ? thin : polygons) == 0) {
    log::warning(fmt::format("labels.buffer has no effect on the features of {}", name_of(files)),
                 "a positive buffer widens lines and points, and a negative one shrinks polygons");
  }
}

void report_reading(const Files& files, const VectorSettings& settings) {
  log::note(fmt::format("Read {} from {}{}", count_of(total(files, &FeatureSet::count), "feature"), name_of(files),
                        settings.where.empty() ? "" : " where " + settings.where));
  report_faults(files, settings.field);
  report_buffer(files, settings.buffer);
  const auto lacks_crs = [](const auto& file) { return file->crs.empty() && !file->in_pixels && file->count > 0; };
  if (const auto file = std::ranges::find_if(files, lacks_crs); file != files.end()) {
    log::note(fmt::format("'{}' has no CRS, so its coordinates are taken to be the image's [labels.crs]",
                          (*file)->path.string()));
  }
}

// One class and several give different maps, so a field that plainly holds classes is not passed over.
void check_for_class_fields(const Files& files, const LabelRequest& request, bool is_new) {
  const auto names_class = [&](const std::string& value) {
    return std::ranges::count(request.classes(), folded_name(value),
                              [](const MapClass& each) { return folded_name(each.name); }) > 0;
  };
  for (const auto& file : files) {
    for (const LikelyClassField& field : file->likely_class_fields) {
      if (request.classes().empty() ? !field.is_named_so : std::ranges::count_if(field.values, names_class) < 2)
        continue;
      throw Error(fmt::format("no field of classes is named, but '{}' has the field '{}', with {} different values",
                              file->path.string(), field.name, field.values.size()),
                  fmt::format("to learn those, add --label-field {} (labels.field); to take all features as one class, "
                              "add --label-field {}",
                              field.name, kNoField));
    }
  }
  const auto file = std::ranges::find_if(files, [](const auto& each) { return !each->likely_class_fields.empty(); });
  if (file == files.end() || !is_new) return;
  log::note(
      fmt::format("All features are taken as one class, though '{}' has what may be classes in: {} [labels.field]",
                  (*file)->path.string(), join(collect((*file)->likely_class_fields, &LikelyClassField::name))));
}

// `images` are those that the file may label.
std::shared_ptr<const FeatureSet> read_file(FeatureRequest wanted, std::span<const RasterInfo* const> images,
                                            bool& is_new) {
  std::shared_ptr<const FeatureSet> file = read_features(wanted, &is_new);
  const auto needs_degrees = [&](const RasterInfo* image) {
    return meet_only_as_degrees(file->shapes.extent(), grid_of(*image));
  };
  if (!file->crs.empty() || file->in_pixels || std::ranges::none_of(images, needs_degrees)) return file;
  log::note(
      fmt::format("'{}' has no CRS, and meets its images only as longitude and latitude, so it is taken as such "
                  "[labels.crs]",
                  file->path.string()));
  wanted.settings.crs = "EPSG:4326";
  return read_features(wanted, &is_new);
}

Files read_files(const LabelRequest& request, const LabelSettings& settings) {
  Files files;
  bool any_is_new = false;
  for (const std::filesystem::path& path : request.pairing.labels) {
    const std::span all(request.images);
    const std::span images = request.pairing.by_place ? all : all.subspan(files.size(), 1);
    bool is_new = false;
    files.push_back(read_file({path, settings.vectors, settings.vectors.buffer == 0 ? "" : images[0]->georeference.crs,
                               "choose one with labels.layer, or with --label-layer", request.of_quantity},
                              images, is_new));
    any_is_new = any_is_new || is_new;
  }
  // Without a field, a quantity is refused.
  if (any_is_new && !(request.of_quantity && settings.vectors.field.empty())) report_reading(files, settings.vectors);
  if (!request.of_quantity && request.settings.vectors.field.empty())
    check_for_class_fields(files, request, any_is_new);
  return files;
}

FeatureClasses classes_of(const Files& files, const LabelRequest& request, const LabelSettings& settings) {
  std::set<std::string> values;
  for (const auto& file : files) values.insert(file->values.begin(), file->values.end());
  const bool have_one_name =
      std::ranges::all_of(files, [&](const auto& file) { return file->layer == files[0]->layer; });
  try {
    if (request.of_quantity) return quantify_features(values, settings);
    return classify_features(values, have_one_name ? files[0]->layer : "feature", settings, request.declared,
                             request.known);
  } catch (const Error& error) {
    throw error.at(name_of(files));
  }
}

void report_classes(const FeatureClasses& classes, const LabelSettings& settings, const ClassTable& known) {
  for (const std::string& name : settings.ignored_names) {
    const auto is_it = [&](const auto& entry) { return folded_name(entry.first) == folded_name(name); };
    if (!settings.inherited && std::ranges::none_of(classes.codes, is_it)) {
      log::note(fmt::format("No feature is labelled '{}' [labels.ignore]", printable(name)));
    }
  }
  if (!classes.missing.empty()) {
    log::note(fmt::format("Features labelled '{}' are taken as unlabelled [dataset.classes]",
                          printable(join(classes.missing, "' or '"))));
  }
  for (const auto& [value, code] : classes.codes) {
    const auto name = classes.names.find(code);
    if (name == classes.names.end() || name->second == value || folded_name(name->second) != folded_name(value))
      continue;
    log::note(
        fmt::format("Taking '{}' as another spelling of the class '{}'", printable(value), printable(name->second)));
  }
  if (!settings.background.empty()) return;
  if (classes.background == kNoCode) return log::note("Ground outside the features is unlabelled [labels.background]");
  const ClassTable table = with_label_values(classes.declared.empty() ? known : classes.declared);
  const auto listed = std::ranges::find(table, classes.background, &MapClass::value);
  log::note(fmt::format("Ground outside the features is the class '{}' ({}) [labels.background]",
                        printable(listed == table.end() ? classes.names.at(classes.background) : listed->name),
                        classes.background));
}

[[noreturn]] void fail_to_touch(const FeatureSet& file, const RasterInfo& image, const char* what) {
  throw Error(fmt::format("no feature lies on {}: {}", what, describe_miss(file, image)),
              look_swapped(file, image)
                  ? "its x and y look swapped; ogr2ogr with -sql and SwapCoords() puts longitude first"
                  : "if the features' CRS is wrong, give the right one as labels.crs; a GeoJSON that names none is "
                    "taken to be in degrees");
}

class VectorLabelOpener {
 public:
  VectorLabelOpener(const LabelRequest& request, const Files& files, const FeatureClasses& classes)
      : request_(request), files_(files), background_(classes.background) {
    int64_t features = 0;
    for (const auto& file : files) {
      std::vector codes = collect(file->values, [&](const std::string& value) { return classes.codes.at(value); });
      if (!file->shapes.extent().empty()) extents_.add(codes_.size(), file->shapes.extent(), file->crs);
      codes_.push_back(std::make_shared<const std::vector<LabelCode>>(std::move(codes)));
      first_features_.push_back(std::exchange(features, features + file->count));
    }
  }

  std::vector<std::shared_ptr<Labels>> open() const {
    std::vector<std::shared_ptr<Labels>> labels;
    std::vector<const RasterInfo*> featureless;
    for (size_t index = 0; index < request_.images.size(); ++index) {
      throw_if_interrupted();
      const RasterInfo& image = *request_.images[index];
      const bool by_place = request_.pairing.by_place;
      std::vector<BurntLabels::Source> sources = sources_on(image, by_place ? files_near(image) : std::vector{index});
      const FeatureSet& own = sources.empty() ? *files_[by_place ? 0 : index] : sources[0].burner.features();
      if (sources.empty()) {
        if (!by_place && !own.shapes.extent().empty()) fail_to_touch(own, image, "the image that it is paired with");
        featureless.push_back(&image);
      }
      const bool is_skipped = sources.empty() && request_.settings.unpaired == Unpaired::skip;
      labels.push_back(is_skipped ? nullptr
                                  : std::make_shared<BurntLabels>(own.path, std::move(sources), background_, image.size,
                                                                  request_.cache));
    }
    if (!featureless.empty()) report_featureless(featureless);
    return labels;
  }

 private:
  std::vector<size_t> files_near(const RasterInfo& image) const {
    if (!is_placed(image.georeference) || files_[0]->in_pixels) {
      if (files_.size() == 1 && (request_.images.size() == 1 || !files_[0]->crs.empty()) &&
          !request_.settings.inherited)
        return {0};
      throw Error(
          fmt::format("the features of {} cannot be given to '{}' by place, as {}", name_of(files_),
                      image.path.string(), files_[0]->in_pixels ? "they are in pixels" : "it is not georeferenced"),
          "look for the image's world file or .aux.xml, or give each image a label file of a matching name");
    }
    return extents_.near(grid_of(image));
  }

  std::vector<BurntLabels::Source> sources_on(const RasterInfo& image, const std::vector<size_t>& indices) const {
    std::vector<BurntLabels::Source> sources;
    for (const size_t index : indices) {
      Burner burner(files_[index], image);
      if (burner.touches(whole(image.size)))
        sources.push_back({std::move(burner), codes_[index], first_features_[index]});
    }
    return sources;
  }

  void report_featureless(const std::vector<const RasterInfo*>& featureless) const {
    const LabelSettings& settings = request_.settings;
    const bool skips = settings.unpaired == Unpaired::skip;
    // A file that has served for training is in the right place, and may well show that a test scene is all background.
    if (featureless.size() == request_.images.size() && (!settings.inherited || background_ == kNoCode || skips)) {
      for (const auto& file : files_) {
        if (!file->shapes.extent().empty()) fail_to_touch(*file, *featureless[0], "any image");
      }
      throw Error(fmt::format("there is no usable feature in {}", name_of(files_)),
                  "check the file with ogrinfo, and labels.layer, labels.where and labels.buffer");
    }
    if (skips) {
      return report_images_without_labels(std::ssize(featureless), std::ssize(request_.images), featureless[0]->path,
                                          Unpaired::skip);
    }
    const std::string count =
        fmt::format("{} of {}, such as '{}'", format_count(std::ssize(featureless)),
                    count_of(std::ssize(request_.images), "image"), featureless[0]->path.string());
    if (background_ != kNoCode && looks_unsurveyed(featureless)) {
      throw Error("the features lie nowhere near " + count + ", so that ground may not have been surveyed",
                  "if it is all background, set labels.background: 0; if not, set labels.unpaired: skip, or outline "
                  "what was surveyed as labels.aoi");
    }
    log::note(fmt::format("No feature lies on {}, whose ground {} [labels.unpaired]", count,
                          background_ == kNoCode ? "is unlabelled" : "counts as background"));
  }

  // Some images without features are usual, but not most of them, and beyond all features.
  bool looks_unsurveyed(const std::vector<const RasterInfo*>& featureless) const {
    const LabelSettings& settings = request_.settings;
    if (!request_.pairing.by_place || !settings.background.empty() || !settings.aoi.empty() ||
        !request_.classes().empty()) {
      return false;
    }
    const auto is_far = [&](const RasterInfo* image) { return files_near(*image).empty(); };
    return 2 * std::ranges::count_if(featureless, is_far) > std::ssize(request_.images);
  }

  const LabelRequest& request_;
  const Files& files_;
  LabelCode background_;
  std::vector<std::shared_ptr<const std::vector<LabelCode>>> codes_;
  std::vector<int64_t> first_features_;
  Extents extents_;
};

}  // namespace

LabelSet open_vector_labels(const LabelRequest& request) {
  note_raster_options(request.settings);
  LabelSettings settings = request.settings;
  if (settings.vectors.field == kNoField) settings.vectors.field.clear();
  const Files files = read_files(request, settings);
  const FeatureClasses classes = classes_of(files, request, settings);
  LabelSet set{VectorLabelOpener(request, files, classes).open(), LabelEncoding::index, classes.declared,
               classes.names};
  if (!request.settings.inherited) report_classes(classes, settings, request.known);
  return set;
}

}  // namespace delta::imagery
