// Tells the classes of a label raster from the values that lossy compression or a smoothing resize has added.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "imagery/labels/labels.h"

namespace delta::imagery {

// Counts label codes with their surroundings. A class fills areas; noise is speckle around one, or a slope between two.
class CodeTally {
 public:
  // `trusted` codes, such as the declared classes, are never noise.
  CodeTally(LabelEncoding encoding, std::vector<LabelCode> trusted);

  void add(std::span<const LabelCode> codes, int64_t columns);
  // How often the code has changed along a row. Noise shows only near edges.
  int64_t edges() const { return edges_; }

  // It takes less to be sure if the files say that they are lossy.
  bool is_noisy(bool is_lossy) const;
  // The codes that were meant, and the share of pixels that are near none. Unset if the noise hides them.
  std::optional<std::pair<LabelLevels, double>> recover() const;

 private:
  struct Count {
    int64_t pixels = 0;
    int64_t examined = 0;  // with four labelled neighbours; the others are among these
    int64_t flat = 0;      // equal to all of them
    int64_t sloping = 0;   // between two opposite ones
    int64_t rippled = 0;   // sloping, or a little unlike one of them
    int64_t smooth = 0;    // near all of them, and not sloping

    bool is_thin() const { return 20 * flat < examined || flat == 0; }
    bool is_sloping() const { return 10 * sloping > 7 * examined; }
  };

  void examine(const LabelCode* pixel, int64_t columns, Count& count) const;
  LabelLevels find_levels(int64_t spacing) const;
  bool is_blurred(const LabelLevels& levels) const;
  bool has_ringing(const LabelLevels& levels) const;

  bool are_colours_;
  std::vector<LabelCode> trusted_;
  std::unordered_map<LabelCode, Count> counts_;
  int64_t edges_ = 0;
};

// What to tell the user whose labels are noisy beyond repair.
Error noisy_labels(const std::filesystem::path& example);

// Whether `code` by custom means "no label", as 255 does beside classes of 0 to 20, judged by the `others` of its set,
// which may include it. 255 is a class beside 0 alone, or beside 0 and 128: those are shades of grey.
bool is_ignore_code(LabelCode code, std::vector<LabelCode> others, LabelEncoding encoding = LabelEncoding::index);

// Reads a sample of the rasters, and all of them only if that is noisy or they say that they are lossy. Throws if the
// noise hides the classes. `trusted` codes are never noise.
void clean_if_noisy(const std::vector<std::shared_ptr<LabelRaster>>& rasters, LabelEncoding encoding,
                    std::vector<LabelCode> trusted);

}  // namespace delta::imagery
