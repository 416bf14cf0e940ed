// delta as a library: load a model, classify scenes, and train from a config.
//
// Calls may come from any thread, and take their turns. Each uses all cores, unless the settings say otherwise.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)

namespace delta {

// Wrong input, or a failure outside the program.
class Failure : public std::runtime_error {
 public:
  Failure(const std::string& message, std::string hint);

  // What to do about it. It may be empty.
  const std::string& hint() const { return hint_; }

 private:
  std::string hint_;
};

// The same layers as on the command line, over the site's and the user's files. Later ones win.
struct Settings {
  std::vector<std::filesystem::path> configs{};
  // As for --set: "train.epochs=3", "evaluate.probabilities=p.tif".
  std::vector<std::string> assignments{};
};

// Whether a map that is there already is an error.
enum class Existing { refuse, overwrite };

struct ModelClass {
  int64_t value = 0;  // in the map
  std::string name;
  uint32_t color = 0;  // 0xRRGGBB
};

// A trained model. Copies share it.
class Model {
 public:
  // From a .delta, .h5 or .onnx file, a SavedModel or a run folder.
  explicit Model(const std::filesystem::path& path, const Settings& settings = {});

  // The network's input channels.
  int band_count() const;
  // Sorted by value. An autoencoder or a model of a quantity has none.
  std::vector<ModelClass> classes() const;

  // As `delta evaluate` does, with these in place of evaluate.images and evaluate.output. So `images` may be a folder
  // or a glob, and `map` a folder. Gives the files that were written.
  std::vector<std::filesystem::path> classify(const std::filesystem::path& images, const std::filesystem::path& map,
                                              Existing existing = Existing::refuse) const;

 private:
  struct Loaded;
  std::shared_ptr<const Loaded> loaded_;
};

// As `delta train --output-dir RUN_FOLDER --resume` does: starts the run, continues it, or leaves it if it is finished.
// Gives the model's file.
std::filesystem::path train(const Settings& settings, const std::filesystem::path& run_folder);

// Sends progress and warnings to `handler` in place of standard error; an empty one undoes that. It may be called on
// any thread, and must not call delta.
void set_message_handler(std::function<void(std::string_view)> handler);

// Of the library that is loaded, as in "1.2.3".
std::string version();

}  // namespace delta

#pragma GCC visibility pop
