// Names the files that classifying will write, and refuses those that would clash or destroy something.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cluster/shards/shard.h"
#include "imagery/search/files.h"

namespace delta::ml {

// Each output is a file if it has the extension of a raster or of vectors, and else a folder in which the images' paths
// are mirrored.
struct OutputRequest {
  std::filesystem::path model;          // a file or a run folder
  std::filesystem::path map;            // empty for <image>_<model>.tif in the working directory
  std::filesystem::path probabilities;  // empty for none, as are those below
  bool overwrite = false;
  bool skip_existing = false;  // delta's own files may then be replaced, if they are as it wrote them
  std::filesystem::path confidence;
  std::filesystem::path polygons;
  std::string polygon_format;  // their extension in a folder, without the dot; empty for gpkg
  std::filesystem::path quicklook;
  std::filesystem::path areas;  // one CSV file for all images
  std::filesystem::path aoi;    // an input, which no output may replace
  // Nor may it replace the data that the config names, whether this command reads it or not.
  std::vector<imagery::FileSelection> named_images;
  std::vector<imagery::FileSelection> named_labels;
  Shard shard;  // other shards' outputs may exist
};

// All but the first three are NASA DELTA's.
enum class Encoding {
  map,             // of class values; an autoencoder's is its `outputs`
  outputs,         // float32
  confidence,      // float32
  output_bytes,    // 1 + floor(254 output)
  colors,          // of the classes, weighted by probability; or three bands of a reconstruction, times 100
  indices,         // of the classes; an autoencoder's is its `outputs`
  error,           // 128 + 127 (output - target), for one output
  absolute_error,  // 1 + 254 |output - target|
};

struct OutputRaster {
  std::filesystem::path path;
  Encoding encoding = Encoding::map;
};

struct ClassifyJob {
  imagery::FoundFile image;
  std::vector<OutputRaster> rasters;  // the map first
  std::filesystem::path confusion;    // a picture; empty for none, as are those below
  std::filesystem::path polygons;
  std::filesystem::path quicklook;

  const std::filesystem::path& map() const { return rasters.front().path; }
  // Each file, with what it holds: "map", "polygons".
  std::vector<std::pair<std::filesystem::path, const char*>> outputs() const;
};

// Shards take whole images in turn. With fewer images than shards they share each one's tiles, if the maps are local.
bool splits_images(const std::vector<ClassifyJob>& jobs, Shard shard);

// Refuses to replace a file that may have been changed since delta wrote it.
void check_unchanged(const std::filesystem::path& path);

class BatchLog;

// Writes nothing. `log` takes up what dead runs of the same command have left, whose outputs are then no obstacle.
std::vector<ClassifyJob> plan_outputs(const imagery::FoundFiles& images, const OutputRequest& request,
                                      BatchLog* log = nullptr);

struct NasaOutputRequest {
  OutputRequest own;  // without a map
  std::filesystem::path folder;
  std::filesystem::path base_folder;  // an image's path below this is kept in `folder`
  std::optional<std::string> prefix;  // in place of "<model>_"
  Encoding encoding = Encoding::output_bytes;
  // For the images that have labels.
  bool error = false;
  bool absolute_error = false;
  bool confusion = false;
};

struct Dataset;

// NASA DELTA's names, which replace delta's own untouched files, as it would. `labelled` may be null.
std::vector<ClassifyJob> plan_nasa_outputs(const imagery::FoundFiles& images, const NasaOutputRequest& request,
                                           const Dataset* labelled, BatchLog& log);
void check_nasa_output(const std::filesystem::path& path, bool overwrite);
// <model>_results.txt, in the working directory.
std::filesystem::path results_file_of(const std::filesystem::path& model);

// Whether the path is an .h5 file, a SavedModel folder, or what `train` wrote under such a folder's usual name.
bool is_nasa_format(const std::filesystem::path& model);

}  // namespace delta::ml
