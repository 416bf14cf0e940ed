// What the user can say about images and labels, as plain values. Fields are named after their config keys.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "imagery/grids/resampling.h"
#include "imagery/rasters/preprocessing.h"

namespace delta::imagery {

// Decides which files of a folder are taken, and the default of `scale`. How a file is read depends on what it holds.
enum class ImageType { tiff, npy, landsat, worldview, sentinel1 };

struct FileSelection {
  // Files, folders and globs, in order. `directory` goes here too.
  std::vector<std::filesystem::path> files;
  // A text file with a path on each line, relative to the list or else to the working directory.
  std::filesystem::path file_list;
  // How the names in a folder must end, such as ".tif" or "_mask.png". Empty for any of the type.
  std::string extension;
  ImageType type = ImageType::tiff;

  bool empty() const { return files.empty() && file_list.empty(); }
};

struct NodataValue {
  enum class Source { file, none, given };
  Source source = Source::file;
  double value = 0;  // when given

  bool operator==(const NodataValue&) const = default;
};

// Whether all of a pixel's bands must be nodata to make it invalid, or any one.
enum class NodataRule { all, any };
// What a band tagged as alpha is.
enum class Alpha { automatic, mask, data };

struct ValidityRules {
  NodataValue nodata_value;
  NodataRule nodata_rule = NodataRule::all;
  Alpha alpha = Alpha::automatic;

  bool operator==(const ValidityRules&) const = default;
};

// A band's number, counted from 1, or its name.
using BandChoice = std::variant<int, std::string>;

// (first - second) / (first + second)
struct BandIndex {
  std::string name;
  BandChoice first;
  BandChoice second;

  bool operator==(const BandIndex&) const = default;
};

// For Reading::pixel_size.
constexpr double kModelsPixelSize = 0;
constexpr double kOwnPixelSize = -1;

// A pixel is hidden if this band of its own file has one of the values there, or one of the bits set.
struct MaskBand {
  std::optional<BandChoice> band;  // unset to do without the model's mask
  std::vector<int64_t> values;
  std::vector<int64_t> bits;

  bool operator==(const MaskBand&) const = default;
};

// What a model expects where delta knows better than the metadata of a product or a band file.
enum class Calibration {
  corrected,
  // By the metadata alone. It is an error if Sentinel-2's offset is then wrong.
  as_listed,
  as_numbers,  // likewise for STAC items and band files, as the model was trained on digital numbers
  none         // the stored numbers
};

// How files become a scene. A model keeps what it was trained with.
struct Reading {
  std::vector<std::string> band_names;
  std::vector<std::string> subdatasets;
  std::optional<double> scale;
  std::optional<double> offset;  // in raw values
  std::string units;
  std::optional<bool> quality_mask;
  std::optional<Resampling> resampling;
  std::optional<double> pixel_size;  // in metres
  std::optional<MaskBand> mask;
  Calibration calibration = Calibration::corrected;  // no key: it follows from the model
  std::optional<bool> expand_palette;

  bool operator==(const Reading&) const = default;
};

// A pixel is hidden if the mask has one of the values there, or one of the bits set.
struct MaskSettings {
  FileSelection selection;
  std::vector<int64_t> values;
  std::vector<int64_t> bits;
  std::optional<BandChoice> band;  // of the mask's files; the first when unset
  bool is_partial = false;         // it may leave ground of its source unmasked
};

// What a model keeps of a source.
struct TrainedSource {
  std::string name;
  Reading reading;
  std::vector<BandChoice> bands;
  std::optional<NodataValue> nodata_value;
  std::optional<NodataRule> nodata_rule;
  Alpha alpha = Alpha::automatic;
  bool fills = false;
  std::vector<int64_t> mask_values;
  std::vector<int64_t> mask_bits;
  std::optional<BandChoice> mask_band;

  bool operator==(const TrainedSource&) const = default;
};

struct SourceSettings {
  std::string name;
  FileSelection selection;
  Reading reading;
  std::vector<BandChoice> bands;
  std::vector<BandChoice> bands_exclude;
  std::optional<NodataValue> nodata_value;
  std::optional<NodataRule> nodata_rule;
  Alpha alpha = Alpha::automatic;
  std::optional<bool> fills;  // `missing: fill`
  std::optional<MaskSettings> mask;
  bool declines_mask = false;            // `mask: ~`
  std::optional<TrainedSource> trained;  // if the images are for a model that knows this source
};

struct ImageSettings {
  FileSelection selection;        // with sources, the files of them all
  std::vector<BandChoice> bands;  // empty for all
  ValidityRules validity;
  std::vector<BandChoice> bands_exclude;
  std::vector<BandIndex> indices;
  Reading reading;
  Reading trained;  // that of the model, if the images are for one
  std::vector<SourceSettings> sources;
  std::string grid;
  std::optional<bool> mosaic;
  std::optional<bool> stack;
  double trained_pixel_size = 0;  // in metres; images that are far from it are resampled
};

enum class PairBy { automatic, position, name, place };
enum class Unpaired { error, skip };
enum class LabelEncoding { automatic, index, color };
enum class UnknownLabels { error, ignore };
enum class SizeMismatch { error, crop };

// What a label's preprocessing gives for a pixel that is unlabelled whatever the nodata value is.
constexpr double kUnlabelledValue = -1e300;

// Which features of a vector file are read, and how.
struct VectorSettings {
  std::string layer;
  std::string field;
  std::string where;
  double buffer = 0;  // in metres
  std::string crs;    // in place of the file's; "pixels" for columns and rows

  bool operator==(const VectorSettings&) const = default;
};

struct LabelSettings {
  FileSelection selection;
  PairBy pair_by = PairBy::automatic;
  Unpaired unpaired = Unpaired::error;
  LabelEncoding encoding = LabelEncoding::automatic;
  NodataValue nodata_value;
  std::vector<int64_t> ignore;  // values, or colours as 0xRRGGBB
  UnknownLabels unknown = UnknownLabels::error;
  SizeMismatch size_mismatch = SizeMismatch::error;
  PreprocessingSteps preprocess;
  VectorSettings vectors;
  std::vector<std::string> ignored_names;  // the words in `ignore`
  std::string background;                  // a class's value or name, or "ignore"; empty to decide by the classes
  std::filesystem::path aoi;
  std::string aoi_layer;
  bool inherited = false;  // the files are the training data's, as this set names none
};

}  // namespace delta::imagery
