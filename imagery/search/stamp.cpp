#include "imagery/search/stamp.h"

#include <cpl_vsi.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/files/places.h"
#include "base/log.h"
#include "base/wording.h"
#include "imagery/gdal/gdal_api.h"
#include "imagery/gdal/locations.h"

namespace delta::imagery {
namespace {

std::optional<std::string> stamp_in_metadata(const fs::path& path, const char* driver, unsigned kind) {
  start_gdal();
  const NoSidecars no_sidecars;
  const GdalFailures silenced;
  const char* const drivers[] = {driver, nullptr};
  // Given a list, GDAL does not read the folder, which would take time in proportion to the batch.
  const std::string name = path.filename().string();
  const char* const siblings[] = {name.c_str(), nullptr};
  const GdalDataset dataset(GDALOpenEx(gdal_name(path).c_str(), kind | GDAL_OF_READONLY, drivers, nullptr, siblings));
  const char* stamp = dataset ? GDALGetMetadataItem(dataset.get(), kStampKey, nullptr) : nullptr;
  return stamp == nullptr ? std::nullopt : std::optional<std::string>(stamp);
}

std::optional<std::string> stamp_in_comment(const fs::path& path) {
  constexpr int64_t kBytesSearched = 512;
  const std::string start = first_bytes_of(path, kBytesSearched);
  const size_t comment = start.find(std::string(kStampKey) + "=");
  if (comment == std::string::npos) return std::nullopt;
  const size_t first = start.find('=', comment) + 1;
  return start.substr(first, start.find(';', first) - first);
}

}  // namespace

std::string stamp_comment(const std::string& stamp) { return fmt::format("{}={};", kStampKey, stamp); }

std::optional<std::string> read_stamp(const fs::path& path) {
  if (!is_file(path)) return std::nullopt;
  const std::string extension = lower_case(path.extension().string());
  if (extension == ".tif" || extension == ".tiff") return stamp_in_metadata(path, "GTiff", GDAL_OF_RASTER);
  if (extension == ".gpkg") return stamp_in_metadata(path, "GPKG", GDAL_OF_VECTOR);
  if (extension == ".png" || extension == ".geojson" || extension == ".json") return stamp_in_comment(path);
  return std::nullopt;
}

void leave_out_own_outputs(FoundFiles& images) {
  if (images.files.size() < 2) return;
  std::vector<FoundFile> others;
  std::ranges::copy_if(images.files, std::back_inserter(others),
                       [](const FoundFile& file) { return !read_stamp(file.path); });
  if (others.empty() || others.size() == images.files.size()) return;
  log::note(fmt::format("Leaving out {} of delta's among the images",
                        count_of(std::ssize(images.files) - std::ssize(others), "earlier output")));
  images.files = std::move(others);
}

std::string version_of_file(const fs::path& path) {
  std::error_code not_local;
  const fs::file_time_type changed = fs::last_write_time(path, not_local);
  // GDAL's time is in whole seconds, but it knows archives and servers.
  VSIStatBufL status{};
  start_gdal();
  // This waits for the store, whose absence would pass for a change.
  if (is_bucket_url(path)) object_size(file_holding(path));
  if (VSIStatL(not_local ? gdal_name(path).c_str() : path.c_str(), &status) != 0) return public_name(path).string();
  return fmt::format("{} {} {}", public_name(path).filename().string(), status.st_size,
                     not_local ? status.st_mtime : changed.time_since_epoch().count());
}

}  // namespace delta::imagery
