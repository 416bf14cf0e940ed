#include "imagery/picture.h"

#include <gdal.h>

#include "base/atomic_file.h"
#include "imagery/gdal_dataset.h"

namespace delta::imagery {

void write_png(const std::filesystem::path& path, const Picture& picture) {
  std::vector<uint8_t> channels;
  channels.reserve(3 * picture.pixels.size());
  for (const Color color : picture.pixels) {
    for (const int shift : {16, 8, 0}) channels.push_back(static_cast<uint8_t>(color >> shift));
  }
  const auto rows = static_cast<int>(picture.size.rows);
  const auto columns = static_cast<int>(picture.size.columns);

  start_gdal();
  AtomicFile file(path);
  const NoSidecars no_sidecars;
  const GdalFailures failures;
  const GdalDataset memory(GDALCreate(GDALGetDriverByName("MEM"), "", columns, rows, 3, GDT_Byte, nullptr));
  failures.check_write(memory && GDALDatasetRasterIO(memory.get(), GF_Write, 0, 0, columns, rows, channels.data(),
                                                     columns, rows, GDT_Byte, 3, nullptr, 3, 3 * columns, 1) == CE_None,
                       path);
  GdalDataset png(GDALCreateCopy(GDALGetDriverByName("PNG"), file.temporary_path().c_str(), memory.get(), 0, nullptr,
                                 nullptr, nullptr));
  const bool created = png != nullptr;
  png.reset();
  failures.check_write(created, path);
  file.commit();
}

}  // namespace delta::imagery
