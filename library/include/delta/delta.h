// delta as a library: check data, train, test, classify scenes and arrays, assess maps, and export models.
//
// Calls may come from any thread, and take their turns. Each uses all cores, unless the settings say otherwise.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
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

// Thrown by a call that cancel() has stopped.
class Cancelled : public Failure {
 public:
  using Failure::Failure;
};

// The same layers as on the command line, over the site's and the user's files. Later ones win.
struct Settings {
  std::vector<std::filesystem::path> configs{};
  // As for --set: "train.epochs=3", "evaluate.probabilities=p.tif".
  std::vector<std::string> assignments{};
};

// Whether an output that is there already is an error.
enum class Existing { refuse, overwrite };

struct ModelClass {
  int64_t value = 0;  // in the map
  std::string name;
  uint32_t color = 0;  // 0xRRGGBB
};

// Holds the true score 95 times in 100.
struct Interval {
  double low = 0;
  double high = 0;
};

// A score is unset where it would be 0/0.
struct ClassScores {
  int64_t pixels = 0;  // in the labels
  std::optional<double> iou, precision, recall, f1;
  bool is_scarce = false;  // the labels hold too little of it for its scores to be trusted
  // These are for all images together.
  std::optional<Interval> iou_interval{}, precision_interval{}, recall_interval{}, f1_interval{};
  std::optional<double> best_threshold{};  // for evaluate.threshold: the one that gives the highest IoU
};

struct ImageScores {
  std::string image;
  int64_t pixels = 0;
  std::map<std::string, double> figures;  // its mean_iou leaves out the classes that are scarce in it
  std::vector<ClassScores> classes;
  std::optional<double> unfamiliar_share;
};

struct Scores {
  int64_t pixels = 0;
  // accuracy and mean_iou; for a quantity, rmse, mae, bias and r2. An autoencoder's errors are only in `json`.
  // If a class is scarce, partial_mean_iou of the others takes the place of mean_iou.
  std::map<std::string, double> figures;
  std::vector<ClassScores> classes;             // in the order of Model::classes()
  std::string json;                             // all that `delta test --json` gives
  std::map<std::string, Interval> intervals{};  // of the figures
  std::string unit{};                           // what was resampled for them: "block", "polygon" or "feature"
  int64_t units = 0;
  std::vector<ImageScores> images{};  // the worst first
  // The labels on ground that the model was trained on, which flatter it. Unset if its record cannot tell.
  std::optional<int64_t> trained_pixels{};
};

// Pixels in the caller's memory, as (band, row, column). NaN is nodata.
struct Array {
  const float* values = nullptr;
  int64_t bands = 0;
  int64_t rows = 0;
  int64_t columns = 0;
};

enum class Probabilities { skip, keep };

struct Prediction {
  // As (row, column): indices into Model::classes(), and -1 for nodata. Empty for a model without classes.
  std::vector<int32_t> classes;
  // As (output, row, column), with NaN for nodata: the probabilities if they are kept, or what a model without classes
  // gives.
  std::vector<float> values;
  // Of a sample of the valid pixels, those that are unlike the training data. Unset if the model cannot tell.
  std::optional<double> unfamiliar_share;
};

// A trained model. Copies share it.
class Model {
 public:
  // From a .delta, .h5 or .onnx file, a SavedModel or a run folder.
  explicit Model(const std::filesystem::path& path, const Settings& settings = {});

  // The network's input channels: the bands that it chose, and its indices.
  int band_count() const;
  // The bands of a training image, chosen or not. An array for predict() has that many.
  int image_band_count() const;
  // Sorted by value. An autoencoder or a model of a quantity has none.
  std::vector<ModelClass> classes() const;

  // As `delta evaluate` does, with these in place of evaluate.images and evaluate.output. So `images` may be a folder
  // or a glob, and `map` a folder. Gives the files that were written. An image that is mostly unlike the training data
  // fails, unless the settings have evaluate.unfamiliar=map. `unfamiliar_shares`, unless null, gets that share of each
  // image, if the model can tell, also when some of a batch fail.
  std::vector<std::filesystem::path> classify(
      const std::filesystem::path& images, const std::filesystem::path& map, Existing existing = Existing::refuse,
      std::map<std::filesystem::path, double>* unfamiliar_shares = nullptr) const;

  // Gives what classify() would for a file of these pixels, but ignores evaluate.min_area, aoi and novelty.
  Prediction predict(const Array& pixels, Probabilities probabilities = Probabilities::skip) const;

  // As `delta test` does. An empty path stands for that of the settings' test section. It takes evaluate.tta,
  // evaluate.with and evaluate.threshold from the assignments, and not from a config file.
  Scores test(const std::filesystem::path& images = {}, const std::filesystem::path& labels = {}) const;

 private:
  struct Loaded;
  std::shared_ptr<const Loaded> loaded_;
};

// As `delta train --output-dir RUN_FOLDER --resume` does: starts the run, continues it, or leaves it if it is finished.
// Gives the model's file. With train.validation.folds, that is the model which then learns from all labels.
std::filesystem::path train(const Settings& settings, const std::filesystem::path& run_folder);

struct Finding {
  std::string message;
  std::string hint;
};

struct DataReport {
  std::vector<Finding> errors;  // training would stop at these
  std::vector<Finding> warnings;
  std::string json;  // all that `delta validate --json` gives
};

// As `delta validate` does. Faults in the data are listed, and not thrown.
DataReport validate(const Settings& settings);

// A label that may be wrong or missing.
struct SuspectLabel {
  std::string kind;  // "feature", "patch" or "undrawn"
  double score = 0;  // from 0 to 1
  // The classes' names; for a quantity, its values.
  std::string labelled, suggested;
  std::filesystem::path file;         // of the labels
  std::optional<int64_t> feature_id;  // in that file
};

// A square of an image, in its pixels.
struct PlaceToLabel {
  std::filesystem::path image;
  int64_t row = 0;
  int64_t column = 0;
  int64_t rows = 0;
  int64_t columns = 0;
  double score = 0;
  std::string reason;
};

struct ReviewReport {
  std::vector<SuspectLabel> suspects;  // the most urgent first
  std::vector<PlaceToLabel> places;    // likewise
  std::string json;                    // all that `delta review --json` gives
};

// As `delta review` does: writes a GeoPackage of the labels to check, and the places to label next. `model` is
// optional.
ReviewReport review(const Settings& settings, const std::filesystem::path& output,
                    const std::filesystem::path& model = {}, Existing existing = Existing::refuse);

// As `delta export` does: to .delta, .h5 or .onnx. Settings, if given, say how a foreign model's input is preprocessed.
void export_model(const std::filesystem::path& model, const std::filesystem::path& output,
                  Existing existing = Existing::refuse, const std::optional<Settings>& settings = {});

// As `delta assess --sample` does: writes a stratified random sample of the map, as a GeoPackage of points to label.
void draw_sample(const std::filesystem::path& map, const std::filesystem::path& points, int64_t count = 500,
                 int64_t seed = 0, Existing existing = Existing::refuse);

struct Estimate {
  double value = 0;
  double margin = 0;  // half of the 95% interval
};

// Areas are in square metres.
struct ClassAssessment {
  int64_t value = 0;
  std::string name;
  double mapped_area = 0;
  Estimate area;
  std::optional<Estimate> users_accuracy, producers_accuracy;
};

struct Assessment {
  Estimate accuracy;
  std::vector<ClassAssessment> classes;
};

// As `delta assess --reference` does, with each point's true class in `field`.
Assessment assess(const std::filesystem::path& map, const std::filesystem::path& points,
                  const std::string& field = "reference");

struct ProgressUpdate {
  std::string work;  // such as "training"
  double done = 0;
  double total = 0;  // may be an estimate that changes
  std::string unit;  // such as "steps" or "Mpx"
};

// Gives the progress of later calls to `handler` in place of the messages; an empty one undoes that. It may be called
// on any thread, must not throw, and may call nothing of delta but cancel().
void set_progress_handler(std::function<void(const ProgressUpdate&)> handler);

// From any thread: has the call that is at work, if any, throw Cancelled. Training first saves a checkpoint.
void cancel();

// Sends progress and warnings to `handler` in place of standard error; an empty one undoes that. It may be called on
// any thread, and must not call delta.
void set_message_handler(std::function<void(std::string_view)> handler);

// Of the library that is loaded, as in "1.2.3".
std::string version();

}  // namespace delta

#pragma GCC visibility pop
