// What the user can say about images and labels, as plain values. Fields are named after their config keys.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <variant>
#include <vector>

#include "imagery/preprocessing.h"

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

enum class Resampling { nearest, bilinear, cubic, average };

// A band's number, counted from 1, or its name.
using BandChoice = std::variant<int, std::string>;

struct ImageSettings {
  FileSelection selection;
  std::vector<BandChoice> bands;  // empty for all
  ValidityRules validity;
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
