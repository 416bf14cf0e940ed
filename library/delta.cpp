#include "library/include/delta/delta.h"

#include <mutex>

#include "base/log.h"
#include "base/shared_work.h"
#include "base/version.h"
#include "config/layers/layering.h"
#include "imagery/gdal/gdal_store.h"
#include "ml/options/output_options.h"
#include "nasa/nasa_options.h"
#include "runs/config/options.h"
#include "workflows/mapping/classify.h"
#include "workflows/training/cross_validation.h"
#include "workflows/training/train.h"

namespace delta {
namespace {

namespace fs = std::filesystem;

// Threads, caches and the log belong to the process, so calls cannot overlap.
std::unique_lock<std::mutex> take_turn() {
  static std::mutex turn;
  static std::once_flag started;
  std::call_once(started, [] { use_object_store(imagery::gdal_object_store()); });
  return std::unique_lock(turn);
}

// No internal type may reach the caller.
template <class Work>
auto in_turn(const Work& work) {
  const std::unique_lock lock = take_turn();
  try {
    return work();
  } catch (const Error& error) {
    throw Failure(error.what(), error.hint());
  }
}

config::Config load_config(const Settings& settings) {
  config::Layers layers{.files = settings.configs};
  for (const std::string& assignment : settings.assignments)
    layers.overrides.push_back(config::parse_assignment(assignment));
  config::Config config = config::load_layers(ml::config_schema(), layers);
  ml::heed_nasa_keys(config);
  set_sharing_threads(ml::thread_count(config));
  return config;
}

config::Config with_images(config::Config config, const fs::path& images) {
  config.apply(config::dotted(ml::kEvaluationData.images, "files"), config::Value(images.string()));
  return config;
}

}  // namespace

Failure::Failure(const std::string& message, std::string hint) : std::runtime_error(message), hint_(std::move(hint)) {}

struct Model::Loaded {
  fs::path path;
  config::Config config;
  ml::Model model;
};

Model::Model(const fs::path& path, const Settings& settings)
    : loaded_(in_turn([&] {
        config::Config config = load_config(settings);
        // Options of the images are only read once some are named. None is opened yet.
        ml::Model model = ml::load_for_mapping(path, {path, with_images(config, ".")});
        return std::make_shared<const Loaded>(Loaded{path, std::move(config), std::move(model)});
      })) {}

int Model::band_count() const { return static_cast<int>(loaded_->model.inputs.bands.size()); }

std::vector<ModelClass> Model::classes() const {
  std::vector<ModelClass> classes;
  for (const imagery::MapClass& entry : loaded_->model.classes)
    classes.push_back({entry.value, entry.name, entry.color});
  return classes;
}

std::vector<fs::path> Model::classify(const fs::path& images, const fs::path& map, Existing existing) const {
  return in_turn([&] {
    config::Config config = with_images(loaded_->config, images);
    config.apply(ml::option::kEvaluationOutput.key, config::Value(map.string()));
    set_sharing_threads(ml::thread_count(config));
    std::vector<fs::path> written;
    const ml::ClassifyRequest request{.model = loaded_->path,
                                      .config = config,
                                      .as_given = &loaded_->config,
                                      .overwrite = existing == Existing::overwrite,
                                      .on_written = [&](const fs::path& file) { written.push_back(file); }};
    ml::conclude(ml::classify(loaded_->model, request).images);
    return written;
  });
}

fs::path train(const Settings& settings, const fs::path& run_folder) {
  return in_turn([&] {
    config::Config config = load_config(settings);
    if (ml::cross_validates(config))
      throw Error("train() gives one model, and these settings ask for one of each fold",
                  "call it for each train.validation.fold");
    const ml::TrainingRequest request{
        .run_folder = run_folder, .configs = settings.configs, .resume = ml::ResumeRequest{}};
    return ml::train(std::move(config), request).model;
  });
}

void set_message_handler(std::function<void(std::string_view)> handler) { log::redirect(std::move(handler)); }

std::string version() { return std::string(program_version()); }

}  // namespace delta
