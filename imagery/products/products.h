// Satellite products as they are delivered, read in place with named bands and physical values: see docs/products.md.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "imagery/rasters/raster_info.h"
#include "imagery/rasters/settings.h"

namespace delta::imagery {

struct ProductRequest {
  // NASA DELTA's types keep its bands and its digital numbers.
  ImageType type = ImageType::tiff;
  bool quality_mask = false;
  Resampling resampling = Resampling::bilinear;
  Calibration calibration = Calibration::corrected;
  bool has_own_offset = false;           // the user's, which will replace the product's
  std::optional<double> trained_offset;  // a model's, for values that come without a scale
};

// The scenes of the products whose top is this very folder: the folder itself if there is one, or else each one's
// metadata file. `names` are those of its entries.
std::vector<std::filesystem::path> products_at(const std::filesystem::path& folder,
                                               const std::vector<std::filesystem::path>& names);

// Whether a folder's entry of this name suggests that the folder is the top of a product.
bool marks_product(const std::filesystem::path& name);

// Whether a raster is one of the product's that `mark` stands for. Both are relative to the product's top.
bool is_part_of_product(const std::filesystem::path& raster, const std::filesystem::path& mark);

// As products_at(), for an archive, at any depth in it.
std::vector<std::filesystem::path> products_in_archive(const std::filesystem::path& archive);

// Whether the folder is that of a WorldView bundle's panchromatic image, beside its multispectral one.
bool is_panchromatic_twin(const std::filesystem::path& folder);

// Whether the name is that of a product's main metadata file.
bool is_product_metadata(const std::filesystem::path& path);

// `path` is a folder, an archive, a metadata file or a STAC item. Unset if it is no product.
std::optional<RasterInfo> read_product(const std::filesystem::path& path, const ProductRequest& request);

[[noreturn]] void refuse_raw_sentinel1(const std::filesystem::path& path);

}  // namespace delta::imagery
