#include "imagery/gdal/locations.h"

#include <cpl_vsi.h>
#include <cpl_vsi_error.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/files/buckets.h"
#include "base/files/missing_file.h"
#include "base/interrupt.h"
#include "base/url_secrets.h"
#include "base/wording.h"
#include "imagery/gdal/gdal_api.h"
#include "imagery/gdal/gdal_store.h"

namespace delta::imagery {
namespace {

constexpr size_t kMostMetadataBytes = 32 << 20;
constexpr std::string_view kCurlOptions = "/vsicurl?";

// Of "/vsicurl?max_retry=3&url=https%3A...".
std::string url_among_options(const std::string& name) {
  const CPLStringList options(CSLTokenizeString2(name.c_str() + kCurlOptions.size(), "&", 0));
  return take_text(CPLUnescapeString(options.FetchNameValueDef("url", ""), nullptr, CPLES_URL));
}

void refuse_other_stores(const fs::path& path) {
  const std::string text = lower_case(path.string());
  const bool is_virtual = std::ranges::any_of(
      std::array{"/vsis3", "/vsigs", "/vsiaz", "/vsiadls", "/vsioss", "/vsiswift", "/vsihdfs", "/vsiwebhdfs"},
      [&](const char* store) { return text.starts_with("/vsi") && text.find(store) != text.npos; });
  if (!is_virtual && (text.find("://") == text.npos || is_url(path) || is_gdal_name(path))) return;
  throw Error(fmt::format("cannot read '{}': of remote files, delta reads only http(s), s3:// and gs:// URLs",
                          public_name(path).string()),
              "name it in one of these ways, or download it");
}

// The archive that a path is or leads into, if any.
fs::path archive_in(const fs::path& path) {
  if (is_remote(path)) {
    const std::string text = path.string();
    for (size_t end = text.find('/', text.find("://") + 3); end != text.npos;) {
      end = text.find('/', end + 1);
      // With a query, the members follow it.
      if (is_archive(text.substr(0, end))) return text.substr(0, end);
    }
    return {};
  }
  std::error_code unreachable;
  for (fs::path part = path; part.has_relative_path(); part = part.parent_path()) {
    if (is_archive(part) && fs::is_regular_file(part, unreachable)) return part;
  }
  return {};
}

// Of a file that is not in an archive.
std::string plain_gdal_name(const fs::path& path) {
  if (is_bucket_url(path)) return gdal_name_of_object(normal_bucket_url(path));
  return is_url(path) ? "/vsicurl/" + path.string() : path.string();
}

std::string within(const fs::path& archive) {
  const bool is_zip = extension_of(archive) == ".zip";
  // The braces keep GDAL from looking for the archive's end in its name, but it knows a compressed tar only without
  // them.
  const std::string file = plain_gdal_name(is_remote(archive) ? archive : fs::absolute(archive));
  return is_zip ? "/vsizip/{" + file + "}" : "/vsitar/" + file;
}

// The one that ends the archive's name. That name and a member's may have braces of their own.
size_t closing_brace(const std::string& name) {
  for (size_t at = name.find('}'); at != name.npos; at = name.find('}', at + 1)) {
    if (is_archive(name.substr(0, at))) return at;
  }
  return std::min(name.rfind('}'), name.size());
}

std::string read_once(const fs::path& path) {
  start_gdal();
  std::string name = gdal_name(path);
  // A catalogue's server need not answer requests for ranges.
  if (name.starts_with("/vsicurl/")) name.insert(std::string_view("/vsicurl").size(), "_streaming");
  const GdalFailures failures;
  VSIErrorReset();
  const VsiFile file(VSIFOpenExL(name.c_str(), "rb", 1));
  if (!file) {
    throw Error(
        fmt::format("cannot open '{}'", public_name(path).string()),
        is_url(path) ? "check the URL, and that its server can be reached" : "check that it is there and can be read");
  }
  std::string text;
  std::array<char, 65536> piece{};
  for (size_t count = 0; (count = VSIFReadL(piece.data(), 1, piece.size(), file.get())) > 0;) {
    text.append(piece.data(), count);
    if (text.size() <= kMostMetadataBytes) continue;
    throw Error(fmt::format("'{}' is over {}, far more than any metadata", public_name(path).string(),
                            format_bytes(kMostMetadataBytes)),
                "check that it is the right file");
  }
  // A download that breaks off looks like the file's end.
  const bool is_whole =
      !is_bucket_url(path) || (VSIFSeekL(file.get(), 0, SEEK_END) == 0 && VSIFTellL(file.get()) == text.size());
  failures.check_read(is_whole, public_name(path));
  return text;
}

// GDAL lists a tar as far as it goes and says nothing. A whole one ends in a block of zeros.
bool ends_as_a_tar(const fs::path& path, bool is_compressed) {
  constexpr size_t kBlock = 512;
  const GdalFailures silenced;
  const std::string name = (is_compressed ? "/vsigzip/" : "") + fs::absolute(path).string();
  const VsiFile file(VSIFOpenL(name.c_str(), "rb"));
  if (!file) return false;
  // Seeking the end of a compressed file would have GDAL leave an index beside it.
  if (!is_compressed &&
      VSIFSeekL(file.get(), (std::max<uintmax_t>(fs::file_size(path) / kBlock, 1) - 1) * kBlock, SEEK_SET) != 0) {
    return false;
  }
  std::string piece(128 * kBlock, '\0');
  bool is_whole = false;
  for (size_t count = 0; (count = VSIFReadL(piece.data(), 1, piece.size(), file.get())) > 0;) {
    throw_if_interrupted();
    is_whole = count % kBlock == 0 && piece.find_first_not_of('\0', count - kBlock) >= count;
  }
  return is_whole;
}

constexpr std::array kOtherFormats = {
    ".arrow",    ".cog",      ".csv",        ".db",      ".dbf", ".dwg",    ".dxf",    ".feather", ".fgb", ".gdb",
    ".geojsonl", ".geojsons", ".geoparquet", ".geotiff", ".gif", ".gml",    ".gpx",    ".gtiff",   ".gz",  ".html",
    ".jsonl",    ".kml",      ".kmz",        ".mbtiles", ".mif", ".mvt",    ".ndjson", ".npz",     ".ods", ".parquet",
    ".pbf",      ".pdf",      ".pmtiles",    ".shp",     ".shz", ".sqlite", ".svg",    ".tab",     ".tar", ".topojson",
    ".tsv",      ".txt",      ".webp",       ".wkb",     ".wkt", ".xlsx",   ".xml",    ".zarr",    ".zip"};

}  // namespace

bool is_url(const fs::path& path) {
  const std::string start = lower_case(path.string().substr(0, 8));
  return start.starts_with("http://") || start.starts_with("https://");
}

bool is_remote(const fs::path& path) { return is_url(path) || is_bucket_url(path); }

bool is_plain_local_path(const fs::path& path) { return gdal_name(path) == path.native() && !is_gdal_name(path); }

bool is_archive(const fs::path& path) {
  const std::string name = lower_case(public_name(path).filename().string());
  return name.ends_with(".zip") || name.ends_with(".tar") || name.ends_with(".tar.gz") || name.ends_with(".tgz");
}

bool is_gdal_name(const fs::path& path) {
  const std::string text = path.string();
  const size_t colon = text.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
  std::error_code unreachable;
  return text.starts_with("/vsi") || (colon != text.npos && colon > 1 && text[colon] == ':' &&
                                      text.compare(colon, 3, "://") != 0 && !fs::exists(path, unreachable));
}

fs::path public_name(const fs::path& path) {
  const std::string& text = path.native();
  if (text.starts_with(kCurlOptions)) return "/vsicurl/" + public_name(url_among_options(text)).string();
  std::string name = name_without_secrets(text);
  // Even a harmless query would hide the name's extension.
  if (is_url(path) || text.starts_with("/vsicurl/")) name.erase(std::min(name.find('?'), name.size()));
  return name;
}

std::string gdal_name(const fs::path& path) {
  if (has_hidden_secret(path.native())) {
    throw Error(fmt::format("'{}' lacks its signature or password, which delta does not store", path.string()),
                "give the whole name again, in your own config or with its flag; a newly signed URL will do");
  }
  if (!is_bucket_url(path)) refuse_other_stores(path);
  if (is_gdal_name(path)) return path.string();
  const fs::path archive = archive_in(path);
  if (!archive.empty() && archive != path) return within(archive) + path.string().substr(archive.string().size());
  return plain_gdal_name(path);
}

fs::path file_holding(std::string name) {
  for (const std::string_view prefix : {"/vsizip/{", "/vsizip/", "/vsitar/", "/vsigzip/", "/vsicurl/"}) {
    if (!name.starts_with(prefix)) continue;
    name.erase(0, prefix.size());
    if (prefix.ends_with('{')) name.erase(closing_brace(name));
  }
  if (name.starts_with("/vsis3/") || name.starts_with("/vsigs/")) name = name.substr(4, 2) + ":/" + name.substr(6);
  const fs::path archive = archive_in(name);
  return public_name(archive.empty() ? fs::path(name) : archive);
}

bool is_in_archive(const fs::path& path) {
  if (is_url(path)) return false;
  const fs::path archive = archive_in(path);
  if (archive.empty() || archive == path) return false;
  start_gdal();
  VSIStatBufL status;
  return VSIStatL(gdal_name(path).c_str(), &status) == 0;
}

std::vector<fs::path> members_of(const fs::path& container) {
  start_gdal();
  std::error_code unreachable;
  const bool is_packed = is_archive(container) && !fs::is_directory(container, unreachable);
  const GdalFailures silenced;
  std::vector<std::string> names;
  if (is_bucket_url(container) && archive_in(container).empty()) {
    const fs::path folder = normal_bucket_url(container);
    for (const FolderEntry& file : list_bucket_folder(folder, true))
      names.push_back(file.path.lexically_relative(folder));
  } else {
    // GDAL would take an archive that it cannot reach for an empty one.
    if (is_bucket_url(container)) object_size(archive_in(container));
    names =
        texts_of(CPLStringList(VSIReadDirRecursive((is_packed ? within(container) : gdal_name(container)).c_str())));
  }
  std::vector<fs::path> members;
  for (const std::string& name : names) {
    const fs::path member = fs::path(name).lexically_normal();
    // macOS adds a hidden twin of each file, and ".." would lead out of the container.
    const auto is_hidden = [](const fs::path& part) { return part.string().starts_with('.'); };
    if (member.has_filename() && member.is_relative() && std::none_of(member.begin(), member.end(), is_hidden))
      members.push_back(member);
  }
  std::ranges::sort(members);
  return members;
}

void read_through_outages(const fs::path& path, const std::function<void()>& read) {
  if (!is_bucket_url(path)) return read();
  // GDAL fails alike on a damaged file and on a broken connection. One that fails so often while the store answers is
  // taken for damaged.
  constexpr int kAttempts = 3;
  for (int attempt = 1;; ++attempt) {
    try {
      return read();
    } catch (const BucketError&) {
      throw;
    } catch (const Error&) {
      const fs::path object = normal_bucket_url(file_holding(path));
      if (!object_size(object) && list_bucket_folder(object).empty()) throw missing_file(object);
      if (attempt == kAttempts) throw;
      forget_objects(is_bucket_url(object.parent_path()) ? object.parent_path() : object);
    }
  }
}

std::string read_small_file(const fs::path& path) {
  std::string text;
  read_through_outages(path, [&] { text = read_once(path); });
  return text;
}

std::string extension_of(const std::filesystem::path& path) {
  return lower_case(public_name(path).extension().string());
}

bool has_raster_extension(const std::filesystem::path& path) {
  constexpr std::string_view kExtensions[] = {".tif", ".tiff", ".gtif", ".gtiff", ".geotiff", ".vrt", ".jp2",  ".j2k",
                                              ".png", ".jpg",  ".jpeg", ".webp",  ".bmp",     ".gif", ".img",  ".bil",
                                              ".bip", ".bsq",  ".nc",   ".hdf",   ".kea",     ".ntf", ".nitf", ".pix",
                                              ".rst", ".asc",  ".nc4",  ".he5",   ".grib2"};
  return std::ranges::count(kExtensions, lower_case(path.extension().string())) > 0;
}

bool is_damaged_archive(const fs::path& path) {
  std::error_code unreachable;
  if (!is_archive(path) || !fs::is_regular_file(path, unreachable)) return false;
  if (members_of(path).empty()) return true;
  const std::string extension = lower_case(path.extension().string());
  return extension != ".zip" && !ends_as_a_tar(path, extension != ".tar");
}

bool names_data_file(const std::filesystem::path& path) {
  return has_raster_extension(path) || names_polygon_file(path) ||
         std::ranges::count(kOtherFormats, lower_case(path.extension().string())) > 0;
}

bool names_polygon_file(const fs::path& path) {
  const std::string extension = lower_case(path.extension().string());
  return extension == ".gpkg" || extension == ".geojson" || extension == ".json";
}

}  // namespace delta::imagery
