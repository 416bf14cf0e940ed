// The scale, offset and units of the catalogues' Sentinel-2 and Landsat, which their items omit or get wrong. For this
// folder's sources only.
#pragma once

#include <filesystem>
#include <vector>

#include "imagery/products/products.h"
#include "imagery/products/stac_assets.h"

namespace delta::imagery {

// `files` are those of the `assets`, with the bands that the item lists. False if the item is of neither product.
bool calibrate_assets(const StacItem& item, const std::vector<const StacAsset*>& assets, std::vector<RasterInfo>& files,
                      const ProductRequest& request, const std::filesystem::path& name);

}  // namespace delta::imagery
