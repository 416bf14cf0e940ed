#include "ml/survey/opening.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "base/interrupt.h"
#include "base/log.h"
#include "base/system/machine.h"
#include "base/wording.h"
#include "imagery/gdal/locations.h"
#include "imagery/labels/label_sets.h"
#include "imagery/search/scene_search.h"
#include "ml/survey/training_images.h"

namespace delta::ml {
namespace {

using imagery::ClassTable;
using imagery::LabelEncoding;
using imagery::RasterInfo;

// Training returns to every block in each epoch; scoring passes over them once.
constexpr int64_t kTrainingCacheBytes = int64_t{1} << 30;
constexpr int64_t kScoringCacheBytes = 128 << 20;

imagery::Pairing find_files(const DatasetSettings& settings, const std::optional<InputDescription>& inputs,
                            const std::string& purpose) {
  const bool uses_labels = settings.task->uses_labels;
  if (uses_labels && (settings.images.selection.empty() || settings.labels.selection.empty())) {
    throw Error(fmt::format("no {} {} are named", purpose, settings.images.selection.empty() ? "images" : "labels"),
                "name both images and labels in the config, or with --image and --label");
  }
  imagery::ImageSettings images = inputs ? for_model(settings.images, *inputs) : settings.images;
  if (!inputs && settings.for_foreign_weights) images.trained.calibration = imagery::Calibration::none;
  // Training teaches a model the size of its images' pixels.
  if (purpose == "training") images.trained_pixel_size = 0;
  imagery::FoundFiles found = find_scenes(images, settings.labels.selection, imagery::Joining::neighbours);
  return uses_labels ? pair_with_labels(std::move(found), settings.labels) : imagery::Pairing{std::move(found.files)};
}

// An image that has a fault is null.
void open_images(const std::vector<imagery::FoundFile>& files, const DatasetSettings& settings, OpenedSet& set) {
  InputDescription inputs = set.inputs;
  inputs.validity.nodata_value = settings.own_nodata.value_or(inputs.validity.nodata_value);
  for (const imagery::FoundFile& file : files) {
    throw_if_interrupted();
    OpenedScene& scene = set.scenes.emplace_back();
    survives(settings.on_fault, [&] {
      scene.image = std::make_shared<imagery::Scene>(open_for_model(file.read_info(), inputs, set.cache));
    });
  }
}

// Palette masks are colours if the classes say which colours.
bool has_colors_for_palettes(const auto& classes, const std::vector<RasterInfo>& files) {
  return std::ranges::any_of(classes, [](const auto& entry) { return entry.label_color.has_value(); }) &&
         std::ranges::any_of(files, [](const RasterInfo& file) { return !file.palette.empty(); });
}

LabelEncoding training_encoding(const DatasetSettings& settings, const std::vector<RasterInfo>& files,
                                const ClassTable& declared) {
  LabelEncoding encoding = settings.labels.encoding;
  if (encoding == LabelEncoding::automatic) {
    encoding = has_colors_for_palettes(settings.classes, files) ? LabelEncoding::color : choose_encoding(files);
    if (encoding == LabelEncoding::color) log::note("The labels are read as colours [labels.encoding]");
  }
  const auto has_color = [](const imagery::MapClass& entry) { return entry.label_color.has_value(); };
  if (encoding == LabelEncoding::color && !declared.empty() && std::ranges::none_of(declared, has_color)) {
    throw Error("the labels are read as colours, but dataset.classes gives no colours",
                "give each class its label_color, or set labels.encoding: index");
  }
  return encoding;
}

// Palette masks are read as they were in training, as a few of them may not show what a whole set did.
LabelEncoding scoring_encoding(LabelEncoding setting, const std::vector<RasterInfo>& files, const ClassTable& classes) {
  if (setting != LabelEncoding::automatic) return setting;
  const bool rgb = std::ranges::any_of(files, [](const RasterInfo& file) { return file.bands.size() >= 3; });
  return rgb || has_colors_for_palettes(classes, files) ? LabelEncoding::color : LabelEncoding::index;
}

// Drops the other scenes, and their own label files. `is_wanted` gets a scene's index.
void keep_scenes(std::vector<OpenedScene>& scenes, imagery::Pairing& pairing,
                 const std::function<bool(size_t)>& is_wanted) {
  const bool has_own_labels = !pairing.by_place && !pairing.labels.empty();
  std::vector<OpenedScene> kept;
  std::vector<std::filesystem::path> own_labels;
  for (size_t index = 0; index < scenes.size(); ++index) {
    if (!is_wanted(index)) continue;
    kept.push_back(scenes[index]);
    if (has_own_labels) own_labels.push_back(pairing.labels[index]);
  }
  scenes = std::move(kept);
  if (has_own_labels) pairing.labels = std::move(own_labels);
}

void drop_faulty(std::vector<OpenedScene>& scenes, imagery::Pairing& pairing, const OnFault& on_fault) {
  const bool has_own_rasters = !pairing.by_place && !pairing.are_vectors && !pairing.labels.empty();
  keep_scenes(scenes, pairing, [&](size_t index) {
    const bool has_labels =
        !has_own_rasters || survives(on_fault, [&] { imagery::read_label_info(pairing.labels[index]); });
    return has_labels && scenes[index].image;
  });
  if (scenes.empty()) throw no_usable_image();
}

// The scenes outside it need have no labels.
void keep_to_area(const imagery::LabelSettings& settings, std::vector<OpenedScene>& scenes, imagery::Pairing& pairing) {
  const imagery::Area area(settings.aoi, settings.aoi_layer);
  const std::shared_ptr<const imagery::Scene> first = scenes[0].image;
  const int64_t all = std::ssize(scenes);
  keep_scenes(scenes, pairing, [&](size_t index) {
    const imagery::Scene& image = *scenes[index].image;
    return scenes[index].area.emplace(area.on(image.info())).touches(whole(image.size()));
  });
  if (scenes.empty()) area.fail_to_touch(first->info());
  log::note(fmt::format("Only the ground inside '{}' counts, which lies on {} of {} [labels.aoi]",
                        imagery::public_name(settings.aoi).string(), format_count(std::ssize(scenes)),
                        count_of(all, "image")));
}

imagery::LabelSet open_labels(const imagery::LabelRequest& request, const DatasetSettings& settings, bool for_scoring) {
  if (request.pairing.are_vectors) return open_vector_labels(request);
  // Other sets may inherit such a name from training labels that are vectors.
  if (!for_scoring && request.known.empty() && !settings.labels.ignored_names.empty()) {
    throw Error(
        fmt::format("labels.ignore names '{}', but raster labels hold no names", settings.labels.ignored_names[0]),
        "give its value or its colour, such as 255 or '#9b9b9b'");
  }
  std::vector<RasterInfo> files;
  for (const std::filesystem::path& path : request.pairing.labels) {
    throw_if_interrupted();
    files.push_back(imagery::read_label_info(path));
  }
  if (request.of_quantity) return open_raster_labels(request, std::move(files), LabelEncoding::index);
  const LabelEncoding encoding = for_scoring ? scoring_encoding(settings.labels.encoding, files, request.declared)
                                             : training_encoding(settings, files, request.declared);
  return open_raster_labels(request, std::move(files), encoding);
}

void give_labels(const imagery::Pairing& pairing, const DatasetSettings& settings, const ClassTable* scored,
                 OpenedSet& set) {
  imagery::LabelRequest request{.pairing = pairing,
                                .settings = settings.labels,
                                .declared = scored != nullptr ? *scored : imagery::make_class_table(settings.classes),
                                .cache = set.cache,
                                .on_fault = settings.on_fault,
                                .of_quantity = !settings.task->has_classes,
                                .known = settings.known_classes};
  for (const OpenedScene& scene : set.scenes) request.images.push_back(&scene.image->info());
  const imagery::LabelSet labels = open_labels(request, settings, scored != nullptr);
  for (size_t index = 0; index < set.scenes.size(); ++index) set.scenes[index].labels = labels.of_image[index];
  std::erase_if(set.scenes, [](const OpenedScene& scene) { return !scene.labels; });
  if (set.scenes.empty()) throw no_usable_image();
  set.reading = {settings.labels, labels.encoding, labels.declared, labels.names,
                 settings.classes.empty() && !pairing.are_vectors};
}

}  // namespace

Error no_usable_image() { return Error("no image of this set can be used", "mend the faults above"); }

void OpenedSet::look_up(const ClassTable& classes) const {
  const auto lookup = classes.empty() ? imagery::ClassLookup::of_quantity()
                                      : imagery::ClassLookup(classes, reading.encoding, reading.settings.ignore);
  for (const OpenedScene& scene : scenes) {
    if (scene.labels) scene.labels->set_lookup(lookup);
  }
}

OpenedSet open_set(const DatasetSettings& settings, const std::optional<InputDescription>& inputs,
                   const ClassTable* scored, const std::string& purpose) {
  imagery::Pairing pairing = find_files(settings, inputs, purpose);
  OpenedSet set{std::make_shared<imagery::RasterCache>(
      scored != nullptr ? kScoringCacheBytes
                        : settings.cache_bytes.value_or(std::min(kTrainingCacheBytes, available_memory() / 4)))};
  if (inputs) {
    set.inputs = *inputs;
    open_images(pairing.images, settings, set);
  } else {
    open_training_images(pairing.images, settings, set);
  }
  if (settings.on_fault) drop_faulty(set.scenes, pairing, settings.on_fault);
  if (!settings.labels.aoi.empty()) {
    keep_to_area(settings.labels, set.scenes, pairing);
  } else if (!settings.labels.aoi_layer.empty()) {
    log::note("labels.aoi_layer has no effect without labels.aoi");
  }
  if (!pairing.labels.empty()) give_labels(pairing, settings, scored, set);
  return set;
}

}  // namespace delta::ml
