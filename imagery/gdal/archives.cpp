#include "imagery/gdal/archives.h"

#include <cpl_vsi.h>

#include <algorithm>
#include <memory>
#include <string>

#include "base/interrupt.h"
#include "base/wording.h"
#include "imagery/gdal/gdal_dataset.h"
#include "imagery/gdal/locations.h"

namespace delta::imagery {
namespace {

namespace fs = std::filesystem;

// GDAL lists a tar as far as it goes and says nothing. A whole one ends in a block of zeros.
bool ends_as_a_tar(const fs::path& path, bool is_compressed) {
  constexpr size_t kBlock = 512;
  const GdalFailures silenced;
  const std::string name = (is_compressed ? "/vsigzip/" : "") + fs::absolute(path).string();
  const std::unique_ptr<VSILFILE, decltype(&VSIFCloseL)> file(VSIFOpenL(name.c_str(), "rb"), VSIFCloseL);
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

}  // namespace

bool is_damaged_archive(const fs::path& path) {
  std::error_code unreachable;
  if (!is_archive(path) || !fs::is_regular_file(path, unreachable)) return false;
  if (members_of(path).empty()) return true;
  const std::string extension = lower_case(path.extension().string());
  return extension != ".zip" && !ends_as_a_tar(path, extension != ".tar");
}

}  // namespace delta::imagery
