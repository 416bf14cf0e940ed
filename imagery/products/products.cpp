#include "imagery/products/products.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/collect.h"
#include "base/files/places.h"
#include "base/wording.h"
#include "imagery/gdal/locations.h"
#include "imagery/products/readers.h"

namespace delta::imagery {
namespace {

enum class Kind { landsat, sentinel2, sentinel1, worldview };

std::optional<Kind> kind_of_metadata(const fs::path& path) {
  const std::string name = lower_case(path.filename().string());
  if (name.ends_with("mtl.txt")) return Kind::landsat;
  if (name == "mtd_msil1c.xml" || name == "mtd_msil2a.xml") return Kind::sentinel2;
  if (name == "manifest.safe") return Kind::sentinel1;
  if (name.ends_with(".imd")) return Kind::worldview;
  return std::nullopt;
}

// Relative, as `metadata` is.
fs::path top_of(const fs::path& metadata) {
  const fs::path folder = metadata.parent_path();
  return lower_case(folder.filename().string()) == "vendor_metadata" ? folder.parent_path() : folder;
}

bool is_panchromatic(const fs::path& imd) {
  const std::string name = lower_case(imd.generic_string());
  return name.find("-p1b") != name.npos || name.find("-p2a") != name.npos || name.find("-p3d") != name.npos ||
         name.find("_pan/") != name.npos;
}

// The main metadata file of each product. Metadata that lies beside other images, as a reminder, makes none.
std::vector<fs::path> metadata_among(const std::vector<fs::path>& members) {
  std::vector names = collect(members, [](const fs::path& member) { return lower_case(member.generic_string()); });
  std::ranges::sort(names);
  const auto any_starts_with = [&](const fs::path& start, std::string_view ending) {
    const std::string prefix = lower_case(start.generic_string());
    for (auto name = std::ranges::lower_bound(names, prefix); name != names.end() && name->starts_with(prefix);
         ++name) {
      if (name->ends_with(ending)) return true;
    }
    return false;
  };
  std::vector<fs::path> found;
  for (const fs::path& member : members) {
    const std::optional<Kind> kind = kind_of_metadata(member);
    const fs::path top = top_of(member);
    const std::string name = member.filename().string();
    const auto has_image = [&](const fs::path& start) {
      return any_starts_with(start, ".tif") || any_starts_with(start, ".tiff") || any_starts_with(start, ".ntf");
    };
    if (kind == Kind::sentinel2 || (kind == Kind::sentinel1 && any_starts_with(top / "measurement", "")) ||
        (kind == Kind::landsat && has_image(top / name.substr(0, name.size() - std::string_view("MTL.txt").size()))) ||
        (kind == Kind::worldview && has_image(top == member.parent_path() ? top / member.stem() : top / ""))) {
      found.push_back(member);
    }
  }
  // A bundle has a panchromatic twin of each image.
  if (!std::ranges::all_of(found, is_panchromatic)) std::erase_if(found, is_panchromatic);
  return found;
}

std::vector<fs::path> scenes_for(const fs::path& container, const std::vector<fs::path>& metadata) {
  if (metadata.size() == 1) return {container};
  return collect(metadata, [&](const fs::path& file) { return container / file; });
}

ProductFiles files_of(const fs::path& name, const fs::path& container, const std::vector<fs::path>& members,
                      const fs::path& metadata) {
  const fs::path top = top_of(metadata);
  ProductFiles files{public_name(name), top.empty() ? container : container / top,
                     metadata.lexically_relative(top.empty() ? "." : top)};
  for (const fs::path& member : members) {
    const fs::path inside = top.empty() ? member : member.lexically_relative(top);
    if (!inside.empty() && *inside.begin() != "..") files.members.push_back(inside);
  }
  return files;
}

std::optional<ProductFiles> locate(const fs::path& path) {
  if (is_product_metadata(path)) {
    const fs::path top = top_of(path).empty() ? "." : top_of(path);
    return files_of(path, top, members_of(top), path.lexically_proximate(top));
  }
  if (is_bucket_url(path) && has_raster_extension(path)) return std::nullopt;
  if (!is_archive(path) && !is_folder(path)) return std::nullopt;
  const std::vector<fs::path> members = members_of(path);
  std::vector<fs::path> metadata = metadata_among(members);
  if (metadata.size() != 1 && is_damaged_archive(path)) {
    throw Error(fmt::format("the archive '{}' is damaged, cut short or empty", path.string()),
                "download it again, or remove it");
  }
  // Other products may lie below a folder that is one.
  const auto is_deeper = [](const fs::path& file) { return !top_of(file).empty(); };
  if (!std::ranges::all_of(metadata, is_deeper)) std::erase_if(metadata, is_deeper);
  if (metadata.empty()) return std::nullopt;
  if (metadata.size() > 1) {
    throw Error(fmt::format("'{}' holds {}", public_name(path).string(), count_of(std::ssize(metadata), "product")),
                fmt::format("name one, as in '{}'", (public_name(path) / metadata[0]).string()));
  }
  return files_of(path, path, members, metadata[0]);
}

}  // namespace

bool is_panchromatic_twin(const fs::path& folder) {
  const std::string name = folder.string();
  return name.ends_with("_PAN") && is_folder(name.substr(0, name.rfind('_')) + "_MUL");
}

bool is_product_metadata(const fs::path& path) { return kind_of_metadata(path).has_value(); }

bool marks_product(const fs::path& name) { return is_product_metadata(name) || name == "vendor_metadata"; }

bool is_part_of_product(const fs::path& raster, const fs::path& mark) {
  const std::string name = lower_case(raster.filename().string());
  const std::string first = lower_case(raster.begin()->string());
  const std::string metadata = lower_case(mark.string());
  const bool is_at_top = !raster.has_parent_path();
  const std::optional<Kind> kind = kind_of_metadata(mark);
  if (!kind) return is_at_top || first == metadata;
  if (kind == Kind::landsat) {
    // The browse image has the bare name of the product.
    const std::string id = metadata.substr(0, metadata.size() - std::string_view("mtl.txt").size());
    return name.starts_with(id) || lower_case(raster.stem().string()) + "_" == id;
  }
  // Tiles, browse images and the panchromatic twin share only the time that the name starts with.
  if (kind == Kind::worldview) return name.starts_with(metadata.substr(0, metadata.find_first_of("-.")));
  constexpr std::array<std::string_view, 9> kSafeFolders = {
      "granule", "datastrip", "aux_data", "html", "rep_info", "measurement", "annotation", "preview", "support"};
  return std::ranges::count(kSafeFolders, first) > 0 ||
         (is_at_top && (name.ends_with("-ql.jpg") || name.starts_with("preview") || name.starts_with("thumbnail")));
}

std::vector<fs::path> products_at(const fs::path& folder, const std::vector<fs::path>& names) {
  if (std::ranges::none_of(names, marks_product)) return {};
  std::vector<fs::path> metadata = metadata_among(members_of(folder));
  std::erase_if(metadata, [](const fs::path& file) { return !top_of(file).empty(); });
  return scenes_for(folder, metadata);
}

std::vector<fs::path> products_in_archive(const fs::path& archive) {
  return scenes_for(archive, metadata_among(members_of(archive)));
}

std::optional<RasterInfo> read_product(const fs::path& path, const ProductRequest& request) {
  const std::string name = lower_case(public_name(path).string());
  if (name.ends_with(".json") || (is_url(path) && name.find("/items/") != name.npos && !name.ends_with(".tif"))) {
    return read_stac_item(path, request);
  }
  const std::optional<ProductFiles> files = locate(path);
  if (!files) return std::nullopt;
  switch (kind_of_metadata(files->metadata).value()) {
    case Kind::landsat: return read_landsat(*files, request);
    case Kind::sentinel2: return read_sentinel2(*files, request);
    case Kind::worldview: return read_worldview(*files, request);
    case Kind::sentinel1: break;
  }
  // Sentinel-2 has a manifest too.
  for (const fs::path& member : files->members) {
    if (!member.has_parent_path() && kind_of_metadata(member) == Kind::sentinel2)
      return read_product(files->folder, request);
  }
  if (request.type == ImageType::sentinel1) refuse_raw_sentinel1(path);
  return read_sentinel1(*files, request);
}

void refuse_raw_sentinel1(const fs::path& path) {
  throw Error(
      fmt::format("'{}' is a Sentinel-1 product as downloaded, but 'type: sentinel1' stands for one that SNAP has "
                  "calibrated and terrain-corrected, and delta does not run SNAP",
                  path.string()),
      "name the .tif or .vrt from ESA SNAP's gpt; or leave the type out, to have it calibrated without terrain "
      "correction");
}

}  // namespace delta::imagery
