// What a raster file says about itself: size, bands and georeferencing.
#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "imagery/grids/geometry.h"
#include "imagery/grids/georeference.h"
#include "imagery/rasters/classes.h"

namespace delta::imagery {

// Complex integers are read as complex floats.
enum class PixelType {
  uint8,
  int8,
  uint16,
  int16,
  uint32,
  int32,
  uint64,
  int64,
  float32,
  float64,
  complex64,
  complex128
};

struct BandInfo {
  std::string name;
  PixelType type = PixelType::uint8;
  std::optional<long double> nodata;  // wide enough for any 64-bit integer
  double scale = 1;
  double offset = 0;
  bool tagged_alpha = false;
  std::string common_name;    // what it measures: "red", "nir"
  std::string units;          // of a product's band, after the scale and offset
  bool by_name_only = false;  // such as a product's thermal band; these come last
  double wavelength = 0;      // in micrometres; 0 if unknown
  // Its common name is only from the tags red, green and blue, which GDAL writes unasked.
  bool has_default_color = false;
  bool has_guessed_place = false;  // among band files that delta has put in order
  std::string asset;               // its key in a STAC item, to which it answers too
  // Of a composite's band, which has no raw values: whether its parts were scaled, and what their nodata became.
  bool is_scaled = false;
  std::optional<float> nodata_as_read;
};

struct Composite;
class WindowIndex;

// How the picture differs from the stored pixels. Rows and columns are the picture's.
struct OrientationTag {
  bool is_transposed = false;
  bool has_rows_reversed = false;
  bool has_columns_reversed = false;

  bool operator==(const OrientationTag&) const = default;
};

struct RasterInfo {
  std::filesystem::path path;  // for messages
  Size size;
  Size stored_block;
  bool sequential = false;  // can only be decoded from the top, as PNG and JPEG
  bool has_mask = false;    // a mask band of its own, not one that stands for nodata or alpha
  std::vector<BandInfo> bands;
  std::vector<Color> palette;
  Georeference georeference;
  // Null for a file.
  std::shared_ptr<const Composite> composite;
  // Where the file is, if `path` does not say: that lacks a URL's query, and is a product's and not its image's.
  std::filesystem::path location;
  std::vector<uint16_t> clear_colors;  // the palette's transparent entries, in order
  bool is_expanded = false;            // `bands` are the channels of the palette's colours
  OrientationTag orientation;
  std::shared_ptr<const WindowIndex> sources;  // of a VRT, which is empty elsewhere; null if they are not known
  bool has_aligned_sources = false;            // their blocks are the VRT's `stored_block`s

  const std::filesystem::path& source() const { return location.empty() ? path : location; }
  // The index of the last band, if that is tagged as alpha and is not the only one.
  std::optional<int> alpha_band() const;
};

inline Grid grid_of(const RasterInfo& info) { return {info.size, info.georeference}; }

struct Subdataset {
  std::string name;
  std::filesystem::path location;
};

// What read_raster_info() throws for a file that has no bands of its own.
class HasSubdatasets : public Error {
 public:
  HasSubdatasets(const std::filesystem::path& path, std::vector<Subdataset> parts);
  const std::vector<Subdataset>& parts() const { return parts_; }

 private:
  std::vector<Subdataset> parts_;
};

RasterInfo read_raster_info(const std::filesystem::path& path);

// The words for BandInfo::units.
inline constexpr const char* kDigitalNumbers = "digital_numbers";
inline constexpr const char* kToaReflectance = "toa_reflectance";
inline constexpr const char* kSurfaceReflectance = "surface_reflectance";
inline constexpr const char* kReflectance = "reflectance";  // one of those two
inline constexpr const char* kRadiance = "radiance";
inline constexpr const char* kKelvin = "kelvin";
inline constexpr const char* kSigmaNought = "sigma0";

inline bool is_reflectance(const std::string& units) { return units.ends_with(kReflectance); }

}  // namespace delta::imagery
