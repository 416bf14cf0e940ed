// Turns what is asked of NASA DELTA's `classify` into the files of each image, and the scores of all.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "ml/options/data_options.h"
#include "nasa/region_scores.h"

namespace delta::ml::nasa {

// Whether the path is an .h5 file, a SavedModel folder, or what `train` wrote under such a folder's usual name.
bool is_nasa_format(const std::filesystem::path& model);
// As it appears in the names of outputs.
std::string name_of_model(const std::filesystem::path& model);

// Its flags that set no key.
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

struct OutputRequest {
  OutputFlags flags;
  std::string model_name;
  DataSections sections;  // of the images, and of the labels if there are any
  bool overwrite = false;
  bool is_sharded = false;
};

class MapOutputs {
 public:
  // Refuses options that these outputs cannot serve, and surveys the labels. Keeps a reference to the model.
  MapOutputs(const OutputRequest& request, const config::Config& config, const Model& model);

  // The map first.
  std::vector<OutputFile> files_for(const std::filesystem::path& image) const;

  std::optional<RegionScores> scores;  // if there are labels
  std::filesystem::path results_file;  // for their text

 private:
  const Model& model_;
  OutputFlags flags_;
  std::string prefix_;
  RasterEncoding encoding_;
};

}  // namespace delta::ml::nasa
