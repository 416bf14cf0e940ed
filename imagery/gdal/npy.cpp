// NumPy's files, which GDAL does not take for rasters by itself.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <sstream>
#include <vector>

#include "base/error.h"
#include "base/files/places.h"
#include "base/wording.h"
#include "imagery/gdal/gdal_api.h"

namespace delta::imagery {
namespace {

struct ElementType {
  std::string_view code;
  const char* gdal_name;
};

constexpr ElementType kElementTypes[] = {{"b1", "Byte"},  {"u1", "Byte"},    {"i1", "Byte"},   {"u2", "UInt16"},
                                         {"i2", "Int16"}, {"u4", "UInt32"},  {"i4", "Int32"},  {"u8", "UInt64"},
                                         {"i8", "Int64"}, {"f4", "Float32"}, {"f8", "Float64"}};

struct Header {
  std::string dictionary;  // in Python's syntax
  int64_t data_offset = 0;
};

[[noreturn]] void refuse(const fs::path& path, const std::string& reason) {
  throw Error(fmt::format("cannot read '{}': {}", path.string(), reason),
              "save an array of (rows, columns, bands) with numpy.save, as integers, float32 or float64");
}

Header read_header(const fs::path& path) {
  constexpr std::string_view kMagic = "\x93NUMPY";
  constexpr int64_t kLongest = 1 << 16;
  std::istringstream file(first_bytes_of(path, 2 * kLongest));
  std::string start(kMagic.size() + 2, '\0');
  if (!file.read(start.data(), std::ssize(start)) || !start.starts_with(kMagic)) refuse(path, "it is no NumPy file");
  const int length_bytes = start[kMagic.size()] == 1 ? 2 : 4;
  int64_t length = 0;
  for (int index = 0; index < length_bytes; ++index) length |= int64_t{file.get() & 0xff} << 8 * index;
  Header header{std::string(std::min(length, kLongest), '\0'), std::ssize(start) + length_bytes + length};
  if (length > kLongest || !file.read(header.dictionary.data(), length)) refuse(path, "its header is damaged");
  return header;
}

// What stands between `open` and `close` after the key.
std::string entry_of(const std::string& dictionary, const char* key, char open, char close) {
  const size_t first = dictionary.find(open, dictionary.find(':', dictionary.find(key)));
  if (first == std::string::npos) return "";
  return dictionary.substr(first + 1, dictionary.find(close, first + 1) - first - 1);
}

std::array<int64_t, 3> read_shape(const fs::path& path, const Header& header) {
  constexpr int64_t kLongestSide = 10'000'000;
  constexpr int64_t kMostBands = 10'000;
  const std::string written = entry_of(header.dictionary, "'shape'", '(', ')');
  std::istringstream words(written);
  std::vector<int64_t> shape;
  for (int64_t side = 0; words >> side; words.ignore(2, ',')) shape.push_back(side);
  if (shape.size() == 2) shape.push_back(1);
  if (shape.size() != 3 || std::ranges::min(shape) < 1 || std::ranges::max(shape) > kLongestSide ||
      shape[2] > kMostBands) {
    refuse(path, fmt::format("its shape is ({})", printable(written)));
  }
  return {shape[0], shape[1], shape[2]};
}

}  // namespace

// As a VRT of raw bands, so that it is read block by block like any raster.
GdalDataset open_npy(const fs::path& path) {
  const Header header = read_header(path);
  const std::string element = entry_of(header.dictionary, "'descr'", '\'', '\'');
  const std::string code = element.empty() ? "" : element.substr(1);
  const auto* type = std::ranges::find(kElementTypes, code, &ElementType::code);
  if (type == std::end(kElementTypes)) refuse(path, fmt::format("its elements are '{}'", printable(element)));
  const auto [rows, columns, bands] = read_shape(path, header);
  const int64_t bytes = code[1] - '0';
  if ((size_of_file(path).value_or(0) - header.data_offset) / bytes < rows * columns * bands) {
    throw Error(fmt::format("'{}' is truncated", path.string()), "copy or save it again");
  }

  const bool by_column = entry_of(header.dictionary, "'fortran_order'", ' ', ',') == "True";
  const std::string source = is_bucket_url(path) ? gdal_name(path) : fs::absolute(path).string();
  std::string xml = fmt::format(R"(<VRTDataset rasterXSize="{}" rasterYSize="{}">)", columns, rows);
  for (int64_t band = 0; band < bands; ++band) {
    xml += fmt::format(
        R"(<VRTRasterBand dataType="{}" subClass="VRTRawRasterBand">{}<SourceFilename relativeToVRT="0">{})"
        "</SourceFilename><ImageOffset>{}</ImageOffset><PixelOffset>{}</PixelOffset><LineOffset>{}</LineOffset>"
        "<ByteOrder>{}</ByteOrder></VRTRasterBand>",
        type->gdal_name,
        code == "i1" ? R"(<Metadata domain="IMAGE_STRUCTURE"><MDI key="PIXELTYPE">SIGNEDBYTE</MDI></Metadata>)" : "",
        escape_xml(source), header.data_offset + band * bytes * (by_column ? rows * columns : 1),
        bytes * (by_column ? rows : bands), bytes * (by_column ? 1 : columns * bands),
        element[0] == '>' ? "MSB" : "LSB");
  }
  xml += "</VRTDataset>";
  const GdalFailures failures;
  GdalDataset dataset(GDALOpenEx(xml.c_str(), GDAL_OF_RASTER | GDAL_OF_READONLY, nullptr, nullptr, nullptr));
  failures.check_read(dataset != nullptr, path);
  return dataset;
}

}  // namespace delta::imagery
