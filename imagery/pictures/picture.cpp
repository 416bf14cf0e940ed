#include "imagery/pictures/picture.h"

#include <cpl_vsi.h>

#include <atomic>

#include "base/error.h"
#include "base/files/atomic_file.h"
#include "base/system/modules.h"
#include "imagery/gdal/gdal_api.h"
#include "imagery/pictures/typesetter.h"

namespace delta::imagery {

Color unlabelled_color(int64_t row, int64_t column) { return (row / 4 + column / 4) % 2 == 0 ? 0xb0b0b0 : 0xe0e0e0; }

Color blend(Color first, Color second) {
  Color mixed = 0;
  for (const int shift : {16, 8, 0}) mixed |= (2 * (first >> shift & 0xff) + (second >> shift & 0xff)) / 3 << shift;
  return mixed;
}

std::string encode_png(const Picture& picture, const std::string& comment) {
  std::vector<uint8_t> channels;
  channels.reserve(3 * picture.pixels.size());
  for (const Color color : picture.pixels) {
    for (const int shift : {16, 8, 0}) channels.push_back(static_cast<uint8_t>(color >> shift));
  }
  const auto rows = static_cast<int>(picture.size.rows);
  const auto columns = static_cast<int>(picture.size.columns);

  start_gdal();
  static std::atomic<int64_t> serial = 0;
  const std::string name = "/vsimem/picture-" + std::to_string(++serial) + ".png";
  const NoSidecars no_sidecars;
  const GdalFailures failures;
  const GdalDataset memory(GDALCreate(GDALGetDriverByName("MEM"), "", columns, rows, 3, GDT_Byte, nullptr));
  const bool filled = memory && GDALDatasetRasterIO(memory.get(), GF_Write, 0, 0, columns, rows, channels.data(),
                                                    columns, rows, GDT_Byte, 3, nullptr, 3, 3 * columns, 1) == CE_None;
  const std::string comment_option = "COMMENT=" + comment;
  const char* const options[] = {comment.empty() ? nullptr : comment_option.c_str(), nullptr};
  const bool encoded = filled && GdalDataset(GDALCreateCopy(GDALGetDriverByName("PNG"), name.c_str(), memory.get(), 0,
                                                            options, nullptr, nullptr)) != nullptr;
  vsi_l_offset length = 0;
  const Owned<VSIFree, GByte> bytes(VSIGetMemFileBuffer(name.c_str(), &length, TRUE));
  if (!encoded || !bytes) throw Error("cannot make a PNG picture: " + failures.cause());
  return {bytes.get(), bytes.get() + length};
}

void write_png(const std::filesystem::path& path, const Picture& picture) { write_file(path, encode_png(picture)); }

const Typesetter& typesetter() {
  static const ModuleEntry entry = load_module("text", "delta_typesetter", Symbols::own);
  if (entry.function != nullptr) return *reinterpret_cast<decltype(&delta_typesetter)>(entry.function)();
  throw Error("cannot draw text: " + entry.problem, "install delta again, with Cairo and Pango");
}

}  // namespace delta::imagery
