#include "imagery/gdal/gdal_dataset.h"

#include <H5Epublic.h>
#include <cpl_http.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>

#include "base/error.h"
#include "base/files/buckets.h"
#include "base/files/missing_file.h"
#include "base/log.h"
#include "base/system/process.h"
#include "base/url_secrets.h"
#include "base/wording.h"
#include "imagery/gdal/borrowed_raster.h"
#include "imagery/gdal/gdal_api.h"
#include "imagery/gdal/gdal_store.h"
#include "imagery/gdal/input_changes.h"

namespace delta::imagery {
namespace {

// Decoded pixels are kept by RasterCache, so GDAL's own cache only has to serve one read, or the making of overviews.
constexpr int64_t kGdalCacheBytes = 48 << 20;

void log_message(CPLErr severity, CPLErrorNum, const char* message) {
  // With CPL_DEBUG set, these topics quote tokens, signatures and the answers to them.
  const auto is_topic = [&](const char* topic) { return std::string_view(message).find(topic) != std::string::npos; };
  if (severity == CE_Debug && std::ranges::any_of(std::array{"GOA2:", "CURL_INFO", "AWS:", "S3:", "GS:"}, is_topic))
    return;
  log::debug(std::string("GDAL: ") + message);
}

void keep_first_failure(CPLErr severity, CPLErrorNum number, const char* message) {
  log_message(severity, number, message);
  // Inside a TIFF, libjpeg makes up the pixels of damaged data and only warns.
  const std::string_view text = message;
  const bool damaged = text.find("Corrupt JPEG") != text.npos || text.find("Premature end") != text.npos;
  std::string& first = *static_cast<std::string*>(CPLGetErrorHandlerUserData());
  if ((severity >= CE_Failure || damaged) && first.empty()) first = without_url_secrets(message);
}

// No result leaves the request to GDAL.
CPLHTTPResult* refuse_request(const char* address, CSLConstList, GDALProgressFunc, void*, CPLHTTPFetchWriteFunc, void*,
                              void*) {
  if (address != nullptr && is_request_for_credentials(address)) return nullptr;
  auto* result = static_cast<CPLHTTPResult*>(CPLCalloc(1, sizeof(CPLHTTPResult)));
  result->nStatus = 1;
  result->pszErrBuf = CPLStrdup("delta reads files, and no web services");
  return result;
}

// GDAL names a sidecar by adding to a name's end. In its "/vsicurl?" names that end may be an option or the URL's
// query. The server then gives the file itself, as its own overview, whose overview is looked for in turn.
bool cannot_have_sidecars(const std::string& name) {
  if (!name.starts_with("/vsicurl?")) return false;
  const std::string last = lower_case(name.substr(std::max(name.find('?') + 1, name.rfind('&') + 1)));
  return !last.starts_with("url=") || last.find('?') != last.npos || last.find("%3f") != last.npos;
}

GdalDataset open_as(const std::filesystem::path& path, unsigned flags) {
  // Listing a server's folder, or trying each kind of sidecar there, takes far longer than reading a COG's header.
  const std::string extension = extension_of(path);
  const char* const no_files[] = {nullptr};
  const bool is_whole = is_url(path) && (extension == ".tif" || extension == ".tiff" || extension == ".jp2");
  // Given an empty list, GDAL still asks for some by name.
  const char* const only_itself[] = {CPLGetFilename(path.c_str()), nullptr};
  const char* const* siblings = cannot_have_sidecars(path.native()) ? only_itself : is_whole ? no_files : nullptr;
  const CPLConfigOptionSetter search = find_sidecars_by_name(path);
  return GdalDataset(GDALOpenEx(gdal_name(path).c_str(), flags | GDAL_OF_READONLY, nullptr, nullptr, siblings));
}

}  // namespace

void CloseDataset::operator()(void* dataset) const { GDALClose(dataset); }

std::string gdal_version() { return GDALVersionInfo("RELEASE_NAME"); }

std::string base64(std::string_view bytes) {
  return take_text(CPLBase64Encode(static_cast<int>(bytes.size()), reinterpret_cast<const GByte*>(bytes.data())));
}

void start_gdal() {
  static std::once_flag started;
  std::call_once(started, [] {
    CPLSetErrorHandler(log_message);
    GDALSetCacheMax64(kGdalCacheBytes);
    CPLSetConfigOption("GDAL_ERROR_ON_LIBJPEG_WARNING", "TRUE");
    // This shortcut does not notice a truncated file.
    CPLSetConfigOption("GDAL_PNG_WHOLE_IMAGE_OPTIM", "NO");
    CPLSetConfigOption("CPL_VSIL_GZIP_WRITE_PROPERTIES", "NO");
    // Without credentials, GDAL would ask a cloud's metadata address for them as soon as a VRT named a bucket.
    // gdal_name_of_object() lifts this once the user names one.
    for (const auto& [option, value] : {std::pair("AWS_NO_SIGN_REQUEST", "YES"),
                                        {"GS_NO_SIGN_REQUEST", "YES"},
                                        {"AZURE_NO_SIGN_REQUEST", "YES"},
                                        {"GDAL_HTTP_MAX_RETRY", "3"},
                                        {"GDAL_HTTP_RETRY_DELAY", "1"},
                                        {"GDAL_HTTP_CONNECTTIMEOUT", "30"},
                                        {"GDAL_HTTP_LOW_SPEED_TIME", "60"},
                                        {"GDAL_HTTP_LOW_SPEED_LIMIT", "1"}}) {
      if (CPLGetConfigOption(option, nullptr) == nullptr) CPLSetConfigOption(option, value);
    }
    // Drivers of web services, and links inside files, go another way than URLs that are read as files.
    CPLHTTPSetFetchCallback(refuse_request, nullptr);
    GDALAllRegister();
  });
}

// A process that is forked meanwhile, as one that reads a Keras model is, would inherit PROJ's locks and hang on them.
// So every fork first waits for the end.
std::future<void> give_gdal_a_head_start() {
  static std::atomic<int> under_way = 0;
  static const bool is_registered = call_before_every_fork([] {
    while (const int count = under_way) under_way.wait(count);
  });
  const auto end = [] {
    --under_way;
    under_way.notify_all();
  };
  if (!is_registered) return {};
  ++under_way;
  try {
    return std::async(std::launch::async, [end] {
      constexpr int kAnyCrs = 4326;
      try {
        start_gdal();
        const Crs crs(OSRNewSpatialReference(nullptr));
        OSRImportFromEPSG(crs.get(), kAnyCrs);
      } catch (...) {
        // The first real use will meet it again.
      }
      end();
    });
  } catch (const std::system_error&) {
    end();
    return {};
  }
}

GdalDataset open_raster(const std::filesystem::path& path) {
  if (GdalDataset borrowed = open_borrowed(path)) return borrowed;
  const std::string shown = public_name(path).string();
  if (is_plain_local_path(path) && !is_readable(path)) {
    if (errno == ENOENT) throw missing_file(path);
    throw Error(fmt::format("cannot open '{}': {}", shown, errno_text()), "check the path and the file's permissions");
  }
  start_gdal();
  const bool is_first_look = note_input(path);
  if (lower_case(path.extension().string()) == ".npy" && (gdal_name(path) == path || is_bucket_url(path)))
    return open_npy(path);
  GdalDataset dataset;
  read_through_outages(path, [&] {
    const GdalFailures failures;
    dataset = open_as(path, GDAL_OF_RASTER | GDAL_OF_VERBOSE_ERROR);
    if (dataset) return;
    throw Error(fmt::format("cannot open '{}' as a raster: {}", shown, failures.cause()),
                is_url(path) ? "check the URL, and that its server answers requests for ranges of bytes"
                : is_archive(path)
                    ? "it holds no raster and no product that delta knows; if it is damaged, download it again"
                    : "delta reads what gdalinfo can; if the file is damaged, copy or download it again");
  });
  if (is_first_look) note_inputs_behind(dataset);
  return dataset;
}

bool is_vector_file(const std::filesystem::path& path) {
  start_gdal();
  const GdalDataset dataset = open_as(path, GDAL_OF_VECTOR);
  return dataset && GDALDatasetGetLayerCount(dataset.get()) > 0;
}

GdalFailures::GdalFailures() {
  // netCDF probes for attributes through HDF5, whose printing of each miss it turns off only on its first thread.
  [[maybe_unused]] thread_local const herr_t silenced = H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  CPLPushErrorHandlerEx(keep_first_failure, &first_);
}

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

}  // namespace delta::imagery
