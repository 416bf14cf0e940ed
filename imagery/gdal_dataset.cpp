#include "imagery/gdal_dataset.h"

#include <cpl_conv.h>
#include <cpl_http.h>
#include <fmt/core.h>
#include <gdal.h>
#include <unistd.h>

#include <mutex>
#include <string_view>

#include "base/error.h"
#include "base/log.h"
#include "base/wording.h"
#include "imagery/containers.h"
#include "imagery/files.h"
#include "imagery/gdal_version.h"

namespace delta::imagery {
namespace {

// Decoded pixels are kept by RasterCache, so GDAL's own cache only has to serve one read, or the making of overviews.
constexpr int64_t kGdalCacheBytes = 48 << 20;

void log_message(CPLErr, CPLErrorNum, const char* message) { log::debug(fmt::format("GDAL: {}", message)); }

void keep_first_failure(CPLErr severity, CPLErrorNum number, const char* message) {
  log_message(severity, number, message);
  // Inside a TIFF, libjpeg makes up the pixels of damaged data and only warns.
  const std::string_view text = message;
  const bool damaged = text.find("Corrupt JPEG") != text.npos || text.find("Premature end") != text.npos;
  std::string& first = *static_cast<std::string*>(CPLGetErrorHandlerUserData());
  if ((severity >= CE_Failure || damaged) && first.empty()) first = text;
}

CPLHTTPResult* refuse_request(const char*, CSLConstList, GDALProgressFunc, void*, CPLHTTPFetchWriteFunc, void*, void*) {
  auto* result = static_cast<CPLHTTPResult*>(CPLCalloc(1, sizeof(CPLHTTPResult)));
  result->nStatus = 1;
  result->pszErrBuf = CPLStrdup("delta reads only local files");
  return result;
}

GdalDataset open_as(const std::filesystem::path& path, unsigned flags) {
  return GdalDataset(GDALOpenEx(path.c_str(), flags | GDAL_OF_READONLY, nullptr, nullptr, nullptr));
}

}  // namespace

void CloseDataset::operator()(void* dataset) const { GDALClose(dataset); }

std::string gdal_version() { return GDALVersionInfo("RELEASE_NAME"); }

void start_gdal() {
  static std::once_flag started;
  std::call_once(started, [] {
    CPLSetErrorHandler(log_message);
    GDALSetCacheMax64(kGdalCacheBytes);
    CPLSetConfigOption("GDAL_ERROR_ON_LIBJPEG_WARNING", "TRUE");
    // This shortcut does not notice a truncated file.
    CPLSetConfigOption("GDAL_PNG_WHOLE_IMAGE_OPTIM", "NO");
    CPLSetConfigOption("CPL_VSIL_GZIP_WRITE_PROPERTIES", "NO");
    // A local file, such as a VRT, can name remote ones.
    CPLSetConfigOption("CPL_VSIL_CURL_ALLOWED_FILENAME", "none");
    CPLHTTPSetFetchCallback(refuse_request, nullptr);
    GDALAllRegister();
  });
}

GdalDataset open_raster(const std::filesystem::path& path) {
  check_local_path(path);
  if (access(path.c_str(), R_OK) != 0) {
    throw Error(fmt::format("cannot open '{}': {}", path.string(), std::generic_category().message(errno)),
                "check the path and the file's permissions");
  }
  start_gdal();
  if (lower_case(path.extension().string()) == ".npy") return open_npy(path);
  if (GdalDataset product = is_archive(path) ? open_archive(path) : nullptr) return product;
  const GdalFailures failures;
  GdalDataset dataset = open_as(path, GDAL_OF_RASTER | GDAL_OF_VERBOSE_ERROR);
  if (!dataset) {
    throw Error(fmt::format("cannot open '{}' as a raster: {}", path.string(), failures.cause()),
                is_archive(path) ? "of archives, delta reads Landsat's (with an MTL file) and WorldView's (with "
                                   "vendor_metadata/*.IMD); unpack any other, or download it again if it is damaged"
                                 : "delta reads what gdalinfo can; if the file is damaged, copy or download it again");
  }
  return dataset;
}

bool is_vector_file(const std::filesystem::path& path) {
  check_local_path(path);
  start_gdal();
  const GdalDataset dataset = open_as(path, GDAL_OF_VECTOR);
  return dataset && GDALDatasetGetLayerCount(dataset.get()) > 0;
}

GdalFailures::GdalFailures() { CPLPushErrorHandlerEx(keep_first_failure, &first_); }

GdalFailures::~GdalFailures() { CPLPopErrorHandler(); }

void GdalFailures::check_read(bool succeeded, const std::filesystem::path& path) const {
  if (succeeded && first_.empty()) return;
  throw Error(fmt::format("cannot read '{}': {}", path.string(), cause()),
              "the file, or one that it refers to, is truncated, damaged or missing; copy or download it again");
}

void GdalFailures::check_write(bool succeeded, const std::filesystem::path& path) const {
  if (succeeded && first_.empty()) return;
  throw Error(fmt::format("cannot write '{}': {}", path.string(), cause()),
              "check that the disk has space, or write to another");
}

NoSidecars::NoSidecars() : outermost_(CPLGetThreadLocalConfigOption("GDAL_PAM_ENABLED", nullptr) == nullptr) {
  CPLSetThreadLocalConfigOption("GDAL_PAM_ENABLED", "NO");
}

NoSidecars::~NoSidecars() {
  if (outermost_) CPLSetThreadLocalConfigOption("GDAL_PAM_ENABLED", nullptr);
}

}  // namespace delta::imagery
