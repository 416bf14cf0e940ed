// Owns GDAL's handles and turns its failures into Errors.
#pragma once

#include <filesystem>
#include <future>
#include <memory>
#include <string>
#include <string_view>

#include "imagery/gdal/locations.h"

namespace delta::imagery {

struct CloseDataset {
  void operator()(void* dataset) const;
};

// Serves one thread at a time.
using GdalDataset = std::unique_ptr<void, CloseDataset>;

// Registers the drivers, silences GDAL, and bounds its cache. Only the first call does work.
void start_gdal();

// Opens a raster for reading, wherever imagery/gdal/locations.h can find it.
GdalDataset open_raster(const std::filesystem::path& path);
bool is_vector_file(const std::filesystem::path& path);

// Catches what GDAL reports on this thread while it lives. Many failures, such as those of closing a file, are
// reported in no other way.
class GdalFailures {
 public:
  GdalFailures();
  ~GdalFailures();
  GdalFailures(const GdalFailures&) = delete;
  GdalFailures& operator=(const GdalFailures&) = delete;

  // Throw if the call did not succeed or anything has been caught.
  void check_read(bool succeeded, const std::filesystem::path& path) const;
  void check_write(bool succeeded, const std::filesystem::path& path) const;

  std::string cause() const { return first_.empty() ? "GDAL gives no reason" : first_; }

 private:
  std::string first_;
};

// For --version: of the library that is loaded, which may be newer than the one that delta was built with.
std::string gdal_version();

// Registers the drivers and opens PROJ's database on another thread. Whatever needs them first waits for them, and the
// result's destructor waits too.
[[nodiscard]] std::future<void> give_gdal_a_head_start();

// For open_raster(): NumPy's array of (rows, columns) or (rows, columns, bands).
GdalDataset open_npy(const std::filesystem::path& path);

// As in RFC 4648.
std::string base64(std::string_view bytes);

}  // namespace delta::imagery
