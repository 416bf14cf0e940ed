#include "ml/survey/opening.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/wording.h"
#include "imagery/gdal/locations.h"
#include "imagery/labels/label_sets.h"

namespace delta::ml {
namespace {

using imagery::ClassTable;
using imagery::LabelEncoding;
using imagery::RasterInfo;

bool any_palette(const std::vector<RasterInfo>& files) {
  return std::any_of(files.begin(), files.end(), [](const RasterInfo& file) { return !file.palette.empty(); });
}

bool any_label_color(const auto& classes) {
  return std::any_of(classes.begin(), classes.end(), [](const auto& entry) { return entry.label_color.has_value(); });
}

LabelEncoding training_encoding(const DatasetSettings& settings, const std::vector<RasterInfo>& files,
                                const ClassTable& declared) {
  LabelEncoding encoding = settings.labels.encoding;
  if (encoding == LabelEncoding::automatic) {
    encoding = any_label_color(settings.classes) && any_palette(files) ? LabelEncoding::color : choose_encoding(files);
    if (encoding == LabelEncoding::color) log::note("The labels are read as colours [labels.encoding]");
  }
  if (encoding == LabelEncoding::color && !declared.empty() && !any_label_color(declared)) {
    throw Error("the labels are read as colours, but dataset.classes gives no colours",
                "give each class its label_color, or set labels.encoding: index");
  }
  return encoding;
}

// Palette masks are read as they were in training, as a few of them may not show what a whole set did.
LabelEncoding scoring_encoding(LabelEncoding setting, const std::vector<RasterInfo>& files, const ClassTable& classes) {
  if (setting != LabelEncoding::automatic) return setting;
  const bool rgb =
      std::any_of(files.begin(), files.end(), [](const RasterInfo& file) { return file.bands.size() >= 3; });
  return rgb || (any_label_color(classes) && any_palette(files)) ? LabelEncoding::color : LabelEncoding::index;
}

// Drops the other scenes, and their own label files. `is_wanted` gets a scene's index.
void keep_scenes(std::vector<Labelling::Entry>& scenes, imagery::Pairing& pairing,
                 const std::function<bool(size_t)>& is_wanted) {
  const bool has_own_labels = !pairing.by_place && !pairing.labels.empty();
  std::vector<Labelling::Entry> kept;
  std::vector<std::filesystem::path> own_labels;
  for (size_t index = 0; index < scenes.size(); ++index) {
    if (!is_wanted(index)) continue;
    kept.push_back(scenes[index]);
    if (has_own_labels) own_labels.push_back(pairing.labels[index]);
  }
  scenes = std::move(kept);
  if (has_own_labels) pairing.labels = std::move(own_labels);
}

void drop_faulty(std::vector<Labelling::Entry>& scenes, imagery::Pairing& pairing, const OnFault& on_fault) {
  const bool has_own_rasters = !pairing.by_place && !pairing.are_vectors && !pairing.labels.empty();
  keep_scenes(scenes, pairing, [&](size_t index) {
    const bool has_labels =
        !has_own_rasters || survives(on_fault, [&] { imagery::read_label_info(pairing.labels[index]); });
    return has_labels && scenes[index].image;
  });
  if (scenes.empty()) throw no_usable_image();
}

// The scenes outside it need have no labels.
void keep_to_area(const imagery::LabelSettings& settings, std::vector<Labelling::Entry>& scenes,
                  imagery::Pairing& pairing) {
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

}  // namespace

Error no_usable_image() { return Error("no image of this set can be used", "mend the faults above"); }

Labelling label_images(std::vector<std::optional<imagery::Scene>> images, imagery::Pairing pairing,
                       const DatasetSettings& settings, const ClassTable* of_model,
                       const std::shared_ptr<imagery::RasterCache>& cache) {
  std::vector<Labelling::Entry> scenes;
  for (std::optional<imagery::Scene>& image : images) {
    scenes.push_back({image ? std::make_shared<const imagery::Scene>(std::move(*image)) : nullptr});
  }
  if (settings.on_fault) drop_faulty(scenes, pairing, settings.on_fault);
  if (!settings.labels.aoi.empty()) {
    keep_to_area(settings.labels, scenes, pairing);
  } else if (!settings.labels.aoi_layer.empty()) {
    log::note("labels.aoi_layer has no effect without labels.aoi");
  }
  if (pairing.labels.empty()) return {.scenes = std::move(scenes), .task = reconstruction_task()};

  imagery::LabelRequest request{pairing,
                                {},
                                settings.labels,
                                of_model != nullptr ? *of_model : imagery::make_class_table(settings.classes),
                                cache,
                                settings.on_fault,
                                !settings.task->has_classes,
                                settings.known_classes};
  for (const Labelling::Entry& scene : scenes) request.images.push_back(&scene.image->info());
  imagery::LabelSet set = open_labels(request, settings, of_model != nullptr);
  for (size_t index = 0; index < scenes.size(); ++index) scenes[index].labels = set.of_image[index];
  std::erase_if(scenes, [](const Labelling::Entry& scene) { return !scene.labels; });
  if (scenes.empty()) throw no_usable_image();
  return {std::move(scenes), set.encoding, std::move(set.declared), std::move(set.names), settings.task};
}

}  // namespace delta::ml
