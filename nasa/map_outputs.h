// Turns what is asked of NASA DELTA's `classify` into the files of each image, and the scores of all.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ml/model/model.h"
#include "ml/options/data_options.h"
#include "ml/prediction/map_files.h"

namespace delta::ml::nasa {

// Whether the path is an .h5 file, a SavedModel folder, or what `train` wrote under such a folder's usual name.
bool is_nasa_format(const std::filesystem::path& model);
// As it appears in the names of outputs.
std::string name_of_model(const std::filesystem::path& model);

// The flags that set no key.
struct OutputFlags {
  std::filesystem::path outdir;
  std::filesystem::path basedir;         // an image's path below this is kept in `outdir`
  std::optional<std::string> outprefix;  // in place of "<model>_"
  bool no_colormap = false;
  // For the images that have labels.
  bool confusion = false;
  bool error = false;
  bool error_abs = false;
};

struct MapOutputs {
  std::function<std::vector<OutputFile>(const std::filesystem::path& image)> files_for;  // the map first
  std::unique_ptr<MapScorer> scorer;                                                     // null without labels
  std::filesystem::path results_file;                                                    // for the scorer's report
};

// Refuses options that these outputs cannot serve, and surveys the labels. The result keeps a reference to the model.
MapOutputs map_outputs(OutputFlags flags, const config::Config& config, const DataSections& sections,
                       const Model& model, const std::string& model_name, bool overwrite, bool is_sharded);

}  // namespace delta::ml::nasa
