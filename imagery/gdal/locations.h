// Files wherever they lie: on disk, inside an archive (scenes.zip/a.tif), behind an http(s) URL, or in a bucket.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace delta::imagery {

namespace fs = std::filesystem;

// By the name alone.
bool is_url(const std::filesystem::path& path);
bool is_archive(const std::filesystem::path& path);
// Such as NETCDF:"rain.nc":may or /vsizip/a.zip/b.tif, which only GDAL can tell apart.
bool is_gdal_name(const std::filesystem::path& path);

// An http(s) URL, or one in a bucket.
bool is_remote(const std::filesystem::path& path);
// Not remote, not inside an archive, and not one of GDAL's names.
bool is_plain_local_path(const std::filesystem::path& path);

// Without a URL's query, or any password. For messages and for naming outputs.
std::filesystem::path public_name(const std::filesystem::path& path);

// What GDAL opens the file by. Refuses other schemes, and GDAL's own names for object stores.
std::string gdal_name(const std::filesystem::path& path);

// The other way: the local file, archive or URL that one of GDAL's names leads to.
std::filesystem::path file_holding(std::string name);

// Whether it names a member that is there, of an archive on disk or in a bucket.
bool is_in_archive(const std::filesystem::path& path);

// At any depth, relative to the folder or archive, sorted, and without the hidden ones.
std::vector<std::filesystem::path> members_of(const std::filesystem::path& container);

// If `read` fails for a file in a bucket, waits until the store answers and calls it again. It must open the file anew.
void read_through_outages(const std::filesystem::path& path, const std::function<void()>& read);

// A metadata file, which is small.
std::string read_small_file(const std::filesystem::path& path);

// In small letters, and without a URL's query.
std::string extension_of(const std::filesystem::path& path);
// By the extension alone, in any case.
bool has_raster_extension(const std::filesystem::path& path);

// Whether it is a local archive that lists nothing, or a tar that is cut short. A compressed tar is read to its end.
bool is_damaged_archive(const std::filesystem::path& path);

// Whether it ends as a raster, a vector file, a table, a document or an archive does, and so is no folder or model.
bool names_data_file(const std::filesystem::path& path);

// Those that delta writes polygons to: .gpkg, or .geojson and .json.
bool names_polygon_file(const std::filesystem::path& path);

}  // namespace delta::imagery
