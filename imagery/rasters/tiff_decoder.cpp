#include "imagery/rasters/tiff_decoder.h"

#include <tiffio.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>
#include <system_error>

#include "imagery/gdal/gdal_api.h"

namespace delta::imagery {
namespace {

// Giving 1 keeps a message from the process-wide handlers, which print it or are GDAL's.
int ignore_message(TIFF*, void*, const char*, const char*, va_list) { return 1; }

Owned<TIFFClose, TIFF> open_quietly(const std::filesystem::path& path) {
  const Owned<TIFFOpenOptionsFree, TIFFOpenOptions> options(TIFFOpenOptionsAlloc());
  if (!options) return nullptr;
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), ignore_message, nullptr);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), ignore_message, nullptr);
  // Not mapped into memory, and with the blocks' offsets loaded only as they are needed.
  return Owned<TIFFClose, TIFF>(TIFFOpenExt(path.c_str(), "rmO", options.get()));
}

template <class Value>
int64_t field(TIFF* file, uint32_t tag) {
  Value value = 0;
  TIFFGetFieldDefaulted(file, tag, &value);
  return value;
}

bool is_plain(TIFF* file) {
  const int64_t compression = field<uint16_t>(file, TIFFTAG_COMPRESSION);
  const int64_t photometric = field<uint16_t>(file, TIFFTAG_PHOTOMETRIC);
  return (compression == COMPRESSION_NONE || compression == COMPRESSION_ADOBE_DEFLATE ||
          compression == COMPRESSION_LZW || compression == COMPRESSION_ZSTD) &&
         (photometric == PHOTOMETRIC_MINISBLACK || photometric == PHOTOMETRIC_RGB) &&
         field<uint16_t>(file, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_CONTIG &&
         field<uint16_t>(file, TIFFTAG_SAMPLEFORMAT) <= SAMPLEFORMAT_IEEEFP;
}

template <size_t kBytes>
void copy_samples(const std::byte* from, int64_t pixels, int64_t stored, const std::vector<int>& bands, std::byte* to) {
  for (int64_t pixel = 0; pixel < pixels; ++pixel, from += stored * kBytes) {
    for (const int band : bands) {
      std::memcpy(to, from + band * kBytes, kBytes);
      to += kBytes;
    }
  }
}

bool are_all_in_order(const std::vector<int>& bands, int64_t stored) {
  return std::ssize(bands) == stored && std::ranges::adjacent_find(bands, std::greater_equal()) == bands.end();
}

struct OpenTiff {
  std::shared_ptr<TIFF> file;
  Size size;
  Size block;
  int64_t stored_bands;
  int64_t sample_bytes;

  bool decode_block(const Window& area, std::span<std::byte> bytes) const {
    const auto index = static_cast<uint32_t>(area.row / block.rows * ceil_div(size.columns, block.columns) +
                                             area.column / block.columns);
    if (TIFFGetStrileByteCount(file.get(), index) == 0) return false;
    const auto read = TIFFIsTiled(file.get()) != 0 ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
    return read(file.get(), index, bytes.data(), std::ssize(bytes)) == std::ssize(bytes);
  }

  void copy_bands(const std::byte* from, int64_t pixels, const std::vector<int>& bands, std::byte* to) const {
    if (are_all_in_order(bands, stored_bands)) {
      std::memcpy(to, from, pixels * stored_bands * sample_bytes);
      return;
    }
    switch (sample_bytes) {
      case 1: return copy_samples<1>(from, pixels, stored_bands, bands, to);
      case 2: return copy_samples<2>(from, pixels, stored_bands, bands, to);
      case 4: return copy_samples<4>(from, pixels, stored_bands, bands, to);
      default: return copy_samples<8>(from, pixels, stored_bands, bands, to);
    }
  }

  bool operator()(const Window& window, const std::vector<int>& bands, std::byte* pixels) const {
    const int64_t stored_bytes = stored_bands * sample_bytes;
    const int64_t chosen_bytes = std::ssize(bands) * sample_bytes;
    constexpr int64_t kLargeBlock = 16 << 20;
    std::vector<std::byte> scratch;
    for (const Window& area : cut_into_windows(window, block)) {
      // A tile at the edge is stored whole. Of a large one, the rows below the raster are not worth their memory.
      const bool is_whole = TIFFIsTiled(file.get()) != 0 && block.area() * stored_bytes <= kLargeBlock;
      const Window stored{area.row, area.column, is_whole ? block.rows : area.rows, block.columns};
      const auto bytes = static_cast<size_t>(stored.area() * stored_bytes);
      if (stored == area && area.columns == window.columns && are_all_in_order(bands, stored_bands)) {
        if (!decode_block(area, {pixels + window.index_of(area.row, area.column) * chosen_bytes, bytes})) return false;
        continue;
      }
      scratch.resize(bytes);
      if (!decode_block(area, scratch)) return false;
      for (int64_t row = area.row; row < area.end_row(); ++row) {
        copy_bands(&scratch[stored.index_of(row, area.column) * stored_bytes], area.columns, bands,
                   pixels + window.index_of(row, area.column) * chosen_bytes);
      }
    }
    return true;
  }
};

}  // namespace

int tiff_orientation(const std::filesystem::path& path) {
  const auto file = open_quietly(path);
  return file ? static_cast<int>(field<uint16_t>(file.get(), TIFFTAG_ORIENTATION)) : ORIENTATION_TOPLEFT;
}

TiffDecoder open_tiff_decoder(const RasterInfo& info, int bands, int sample_bytes) {
  const std::shared_ptr<TIFF> owner = open_quietly(info.source());
  TIFF* file = owner.get();
  if (file == nullptr || !is_plain(file)) return nullptr;
  const Size size{field<uint32_t>(file, TIFFTAG_IMAGELENGTH), field<uint32_t>(file, TIFFTAG_IMAGEWIDTH)};
  const Size block = TIFFIsTiled(file) != 0
                         ? Size{field<uint32_t>(file, TIFFTAG_TILELENGTH), field<uint32_t>(file, TIFFTAG_TILEWIDTH)}
                         : Size{std::min(field<uint32_t>(file, TIFFTAG_ROWSPERSTRIP), size.rows), size.columns};
  const bool agrees = size == info.size && block == info.stored_block &&
                      field<uint16_t>(file, TIFFTAG_SAMPLESPERPIXEL) == bands &&
                      field<uint16_t>(file, TIFFTAG_BITSPERSAMPLE) == int64_t{8} * sample_bytes;
  // A damaged header may claim any size. DEFLATE shrinks nothing further than this.
  constexpr int64_t kBestRatio = 1100;
  constexpr int64_t kAlwaysAllowed = 128 << 20;
  std::error_code problem;
  const auto file_bytes = static_cast<int64_t>(std::filesystem::file_size(info.source(), problem));
  const int64_t largest = std::clamp(kBestRatio * file_bytes, kAlwaysAllowed, int64_t{2} << 30);
  if (!agrees || block.area() > largest / bands / sample_bytes) return nullptr;
  return OpenTiff{owner, size, block, bands, sample_bytes};
}

}  // namespace delta::imagery
