// An image's labels, the rasters that hold them as values or colours, and the way from those to classes.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "imagery/rasters/classes.h"
#include "imagery/rasters/raster_info.h"
#include "imagery/rasters/settings.h"

namespace delta::imagery {

class Raster;
class RasterCache;

// What a label pixel holds: its class value, its colour as 0xRRGGBB, or the bits of a quantity as a float.
using LabelCode = int64_t;
// Of a pixel that is masked, not a number, or outside the file.
constexpr LabelCode kNoCode = std::numeric_limits<LabelCode>::min();

// For a quantity. A value that is not finite, or as large as only fill is, has kNoCode, which gives NaN.
LabelCode code_of_value(double value);
float value_of_code(LabelCode code);

// The code of each class in the labels.
std::vector<LabelCode> label_codes_of(const ClassTable& classes, LabelEncoding encoding);

// What vector labels call their codes.
using LabelNames = std::map<LabelCode, std::string>;

// The values or colours that noisy labels were drawn with.
struct LabelLevels {
  std::vector<LabelCode> codes;
  bool are_colours = false;

  // Of colours, in the channel that differs most.
  int64_t distance(LabelCode first, LabelCode second) const;
  // kNoCode unless one is at most half as far as any other.
  LabelCode nearest(LabelCode code) const;
};

// Like read_raster_info, but refuses a raster that cannot be labels.
RasterInfo read_label_info(const std::filesystem::path& path);

// For labels that lie on their image pixel for pixel: refuses another size, unless they may be cropped.
void check_sizes(const RasterInfo& image, const RasterInfo& labels, SizeMismatch size_mismatch);

// One encoding for a whole set. RGB masks are colours; palette masks are indices, unless the set also has RGB masks or
// its palettes disagree.
LabelEncoding choose_encoding(const std::vector<RasterInfo>& files);

// The class index of each code. Any other code is unlabelled.
class ClassLookup {
 public:
  ClassLookup() = default;
  ClassLookup(const ClassTable& classes, LabelEncoding encoding, const std::vector<int64_t>& ignored);

  // For labels that hold a quantity: every pixel that has a value is of class 0.
  static ClassLookup of_quantity();

  bool is_of_quantity() const { return is_of_quantity_; }
  int32_t operator()(LabelCode code) const;

 private:
  bool is_of_quantity_ = false;
  std::map<LabelCode, int32_t> indices_;
};

// The labels of one image, on its grid. Safe to read from several threads.
class Labels {
 public:
  explicit Labels(ClassLookup lookup = {}) : lookup_(std::move(lookup)) {}
  virtual ~Labels() = default;
  Labels(const Labels&) = delete;
  Labels& operator=(const Labels&) = delete;

  // The first, if there are several files.
  virtual const std::filesystem::path& path() const = 0;
  // For a message about this code. It may take long.
  virtual const std::filesystem::path& path_holding(LabelCode) const { return path(); }

  // For classes that were found by reading the codes.
  void set_lookup(ClassLookup lookup) { lookup_ = std::move(lookup); }

  // Both resize their output to the window, which may reach outside the image.
  virtual void read_codes(const Window& window, std::vector<LabelCode>& codes) const = 0;
  virtual void read_classes(const Window& window, std::vector<int32_t>& classes) const = 0;
  // Whether it is known, without reading, that the window has no label.
  virtual bool surely_unlabelled(const Window& window) const = 0;

 protected:
  int32_t class_of(LabelCode code) const { return lookup_(code); }
  bool holds_quantity() const { return lookup_.is_of_quantity(); }

 private:
  ClassLookup lookup_;
};

// A file's own pixels.
class LabelRaster : public Labels {
 public:
  // `encoding` has been decided. A file's nodata tag yields to a class of that value, which `lookup` may hold.
  LabelRaster(RasterInfo info, LabelEncoding encoding, const NodataValue& nodata, ClassLookup lookup,
              const std::shared_ptr<RasterCache>& cache);

  const std::filesystem::path& path() const override { return info_->path; }
  const RasterInfo& info() const { return *info_; }
  Size size() const { return info_->size; }

  // For values, not colours. Nodata is found before the steps, unless `substitute` gives it a value, and after them,
  // unless mere arithmetic has led to a class.
  void set_preprocessing(PreprocessingSteps steps);
  // Of a quantity, as the file stores them: before its scale and offset, which the steps follow.
  void ignore_values(const std::vector<int64_t>& values);
  // From now on each pixel gets the nearest of these.
  void set_levels(LabelLevels levels) { levels_ = std::move(levels); }
  // The code that nodata pixels would have.
  std::optional<LabelCode> nodata() const {
    return is_rgb_ == (encoding_ == LabelEncoding::color) ? nodata_ : std::nullopt;
  }

  void read_codes(const Window& window, std::vector<LabelCode>& codes) const override;
  void read_classes(const Window& window, std::vector<int32_t>& classes) const override;
  bool surely_unlabelled(const Window& window) const override;

 private:
  LabelCode preprocessed(double raw) const;
  LabelCode without_noise(LabelCode code) const;
  template <class Sample>
  LabelCode code_of_quantity(Sample stored) const;
  template <class Sample>
  LabelCode code_of(const Sample* pixel) const;
  template <class Value, class Translate>
  void read(const Window& window, std::vector<Value>& values, Translate translate) const;

  std::shared_ptr<const RasterInfo> info_;
  LabelEncoding encoding_;
  bool is_rgb_;
  bool has_alpha_;
  std::optional<LabelCode> nodata_;      // an index, or the colour of an RGB file
  std::optional<LabelCode> raw_nodata_;  // the same, but it yields to no class
  std::vector<double> missing_values_;   // of a quantity
  PreprocessingSteps steps_;
  LabelLevels levels_;
  std::shared_ptr<const Raster> raster_;
  std::shared_ptr<const Raster> mask_;
  mutable std::once_flag has_read_empty_;
  mutable bool is_empty_unlabelled_ = false;
};

}  // namespace delta::imagery
