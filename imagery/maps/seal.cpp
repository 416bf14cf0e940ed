#include "imagery/maps/seal.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/files/buckets.h"
#include "base/files/places.h"
#include "base/fingerprint.h"
#include "imagery/gdal/gdal_api.h"

namespace delta::imagery {
namespace {

// About the step of the kernel's clock for files, so their order in time is hardly disturbed.
using Period = std::chrono::duration<int64_t, std::centi>;
// The finest that NTFS and SMB keep.
using Tick = std::chrono::duration<int64_t, std::ratio<1, 10'000'000>>;

fs::path with_ending(const fs::path& path, const char* ending) { return path.string() + ending; }

std::optional<fs::file_time_type> sealed_time(const fs::path& path) {
  std::error_code no_size;
  std::error_code no_time;
  const auto size = static_cast<int64_t>(fs::file_size(path, no_size));
  const auto start = std::chrono::floor<Period>(fs::last_write_time(path, no_time));
  if (no_size || no_time) return std::nullopt;
  const std::string hash = Fingerprint().add(std::array{size, start.time_since_epoch().count()}).text();
  // Never zero, which is what a coarse file system gives.
  constexpr uint64_t kChoices = Tick(Period(1)).count() - 1;
  return start + Tick(1 + std::stoull(hash, nullptr, 16) % kChoices);
}

bool has_sealed_time(const fs::path& path) {
  std::error_code unreachable;
  return sealed_time(path) == fs::last_write_time(path, unreachable);
}

bool holds_something(const fs::path& path) {
  std::error_code absent;
  return fs::file_size(path, absent) > 0 && !absent;
}

bool are_statistics(const CPLXMLNode* node) {
  for (; node != nullptr; node = node->psNext) {
    const std::string_view name = node->pszValue;
    if (node->eType != CXT_Element || name == "Histograms") continue;
    if (name == "MDI" && std::string_view(CPLGetXMLValue(node, "key", "")).starts_with("STATISTICS_")) continue;
    if ((name != "PAMDataset" && name != "PAMRasterBand" && name != "Metadata") || !are_statistics(node->psChild))
      return false;
  }
  return true;
}

// A GIS writes these for a file that is only looked at.
bool holds_only_statistics(const fs::path& sidecar) {
  const CPLXMLTreeCloser tree = parse_xml_file(sidecar);
  return tree && are_statistics(tree.get());
}

}  // namespace

void seal(const AtomicFile& file) {
  std::error_code left_unsealed;
  if (const auto time = sealed_time(file.temporary_path()))
    fs::last_write_time(file.temporary_path(), *time, left_unsealed);
}

void write_sealed_file(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.append(bytes);
  seal(file);
  file.commit();
}

bool is_sealed(const fs::path& path) {
  if (is_bucket_url(path)) {
    const fs::path sidecar = with_ending(path, ".aux.xml");
    return is_own_object(path) && !object_size(with_ending(path, ".msk")) &&
           (!object_size(sidecar) || is_own_object(sidecar));
  }
  // A mask, and the edits to a GeoPackage that a GIS still has open, would go with the file.
  const bool has_additions = std::ranges::any_of(std::array{".msk", "-wal", "-journal"}, [&](const char* ending) {
    return holds_something(with_ending(path, ending));
  });
  const fs::path sidecar = with_ending(path, ".aux.xml");
  return !has_additions && has_sealed_time(path) &&
         (!holds_something(sidecar) || has_sealed_time(sidecar) || holds_only_statistics(sidecar));
}

void check_sealed_output(const fs::path& path, bool overwrite) {
  check_output(path, true);
  if (overwrite) return;
  guard_output(path);
  if (!is_file(path) || is_sealed(path)) return;
  throw Error("'" + path.string() + "' exists already, and delta did not write it or it may have been changed since",
              "move it away, or add --overwrite to replace it");
}

}  // namespace delta::imagery
