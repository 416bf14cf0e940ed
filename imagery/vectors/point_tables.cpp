#include "imagery/vectors/point_tables.h"

#include <cpl_csv.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <string_view>
#include <vector>

#include "base/collect.h"
#include "base/error.h"
#include "base/files/places.h"
#include "base/interrupt.h"
#include "base/wording.h"
#include "imagery/gdal/gdal_api.h"
#include "imagery/grids/reprojection.h"
#include "imagery/vectors/field_values.h"
#include "imagery/vectors/outlines.h"

namespace delta::imagery {
namespace {

using Cells = std::vector<std::string>;

struct ColumnNames {
  std::string_view x;
  std::string_view y;
  bool are_degrees;
};

// As plain_heading() gives them. Degrees come first, since they say what they are.
constexpr ColumnNames kColumnNames[] = {{"longitude", "latitude", true},
                                        {"lon", "lat", true},
                                        {"long", "lat", true},
                                        {"lng", "lat", true},
                                        {"decimallongitude", "decimallatitude", true},
                                        {"locationlong", "locationlat", true},
                                        {"longitud", "latitud", true},
                                        {"x", "y", false},
                                        {"easting", "northing", false},
                                        {"east", "north", false},
                                        {"pointx", "pointy", false},
                                        {"xcoord", "ycoord", false},
                                        {"coordx", "coordy", false},
                                        {"xcoordinate", "ycoordinate", false},
                                        {"utmx", "utmy", false}};

// "Point_X (m)" is "pointx", and "GPS_Lat_WGS84" is "lat".
std::string plain_heading(const std::string& heading) {
  std::string plain = lower_case(heading.substr(0, heading.find_first_of("([")));
  std::erase_if(plain, [](char letter) { return (letter < 'a' || letter > 'z') && (letter < '0' || letter > '9'); });
  if (plain.starts_with("gps")) plain.erase(0, 3);
  for (const std::string_view ending : {"wgs84", "dd", "deg"}) {
    if (plain.ends_with(ending)) plain.resize(plain.size() - ending.size());
  }
  return plain;
}

class Rows {
 public:
  Rows(const fs::path& path, char separator) : file_(VSIFOpenL(gdal_name(path).c_str(), "rb")), separator_(separator) {}

  // None at the end of the file.
  std::optional<Cells> next() {
    const CPLStringList read(file_ ? CSVReadParseLine2L(file_.get(), separator_) : nullptr);
    if (read.List() == nullptr) return std::nullopt;
    ++number_;
    return collect(texts_of(read), [](const std::string& cell) { return trimmed(cell); });
  }
  int64_t number() const { return number_; }

 private:
  VsiFile file_;
  char separator_;
  int64_t number_ = 0;
};

struct Header {
  char separator;
  int64_t row;
  Cells names;
  size_t x;
  size_t y;
  bool are_degrees;
};

// A title or a comment may stand above it.
std::optional<Header> find_header(const fs::path& path) {
  constexpr int64_t kLastRow = 20;
  for (const char separator : {',', ';', '\t', '|'}) {
    Rows rows(path, separator);
    for (std::optional<Cells> cells; rows.number() < kLastRow && (cells = rows.next());) {
      for (const ColumnNames& names : kColumnNames) {
        const size_t x = std::ranges::find(*cells, names.x, plain_heading) - cells->begin();
        const size_t y = std::ranges::find(*cells, names.y, plain_heading) - cells->begin();
        if (x < cells->size() && y < cells->size())
          return Header{separator, rows.number(), *cells, x, y, names.are_degrees};
      }
    }
  }
  return std::nullopt;
}

struct Row {
  int64_t number;
  Cells cells;
  std::optional<Point> place;
};

std::optional<Point> place_of(const Row& row, const Header& header, const fs::path& path) {
  if (means_missing(row.cells[header.x]) && means_missing(row.cells[header.y])) return std::nullopt;
  const auto coordinate = [&](size_t column) {
    const std::optional<double> number = decimal_in(row.cells[column], true);
    if (number && std::isfinite(*number)) return *number;
    throw Error(fmt::format("row {} of '{}' has '{}' in the column '{}', which is no coordinate", row.number,
                            public_name(path).string(), printable(row.cells[column]), header.names[column]),
                "write a plain number, such as -3.7038, without a unit or a separator of thousands");
  };
  return Point{coordinate(header.x), coordinate(header.y)};
}

std::vector<Row> read_rows(const fs::path& path, const Header& header) {
  std::vector<Row> found;
  Rows rows(path, header.separator);
  const GdalFailures failures;
  while (std::optional<Cells> cells = rows.next()) {
    throw_if_interrupted();
    while (!cells->empty() && cells->back().empty()) cells->pop_back();
    if (rows.number() <= header.row || cells->empty()) continue;
    if (cells->size() > header.names.size()) {
      throw Error(fmt::format("row {} of '{}' has {} cells, but its header has {}", rows.number(),
                              public_name(path).string(), cells->size(), header.names.size()),
                  fmt::format("put quotes around each cell that holds a '{}'", header.separator));
    }
    cells->resize(header.names.size());
    if (*cells == header.names) continue;  // of a file that was appended
    Row& row = found.emplace_back(Row{rows.number(), std::move(*cells)});
    row.place = place_of(row, header, path);
  }
  failures.check_read(true, public_name(path));
  return found;
}

bool could_be_degrees(const Box& extent) { return Box{{-360, -90}, {360, 90}}.holds(extent); }

std::string crs_of(const fs::path& path, const Header& header, const std::vector<Row>& rows) {
  Box extent;
  for (const Row& row : rows) {
    if (row.place) extent.add(*row.place);
  }
  if (header.are_degrees && could_be_degrees(extent)) return parse_crs("EPSG:4326");
  const fs::path sidecar = fs::path(path).replace_extension(".prj");
  return !is_url(path) && path_exists(sidecar) ? parse_crs(trimmed(read_file(sidecar))) : "";
}

// So that `where` can compare it with numbers.
bool holds_numbers(const std::vector<Row>& rows, size_t column) {
  return std::ranges::all_of(
      rows, [&](const Row& row) { return row.cells[column].empty() || decimal_in(row.cells[column]).has_value(); });
}

}  // namespace

bool may_be_point_table(const fs::path& path) {
  const std::string extension = extension_of(path);
  return extension == ".csv" || extension == ".tsv" || extension == ".txt";
}

GdalDataset read_point_table(const fs::path& path) {
  start_gdal();
  const std::optional<Header> header = find_header(path);
  if (!header) return nullptr;
  const std::vector<Row> rows = read_rows(path, *header);
  GdalDataset dataset(GDALCreate(GDALGetDriverByName("Memory"), "", 0, 0, 0, GDT_Unknown, nullptr));
  const Crs crs = crs_from(crs_of(path, *header, rows));
  OGRLayerH layer =
      GDALDatasetCreateLayer(dataset.get(), public_name(path).stem().c_str(), crs.get(), wkbPoint, nullptr);
  std::vector<bool> is_number;
  for (const std::string& name : header->names) {
    is_number.push_back(holds_numbers(rows, is_number.size()));
    DELTA_ASSERT(add_field(layer, name.c_str(), is_number.back() ? OFTReal : OFTString));
  }
  for (const Row& row : rows) {
    const Feature feature(OGR_F_Create(OGR_L_GetLayerDefn(layer)));
    OGR_F_SetFID(feature.get(), row.number);
    for (int column = 0; column < std::ssize(row.cells); ++column) {
      const std::string& cell = row.cells[column];
      if (cell.empty()) continue;
      is_number[column] ? OGR_F_SetFieldDouble(feature.get(), column, decimal_in(cell).value())
                        : OGR_F_SetFieldString(feature.get(), column, cell.c_str());
    }
    if (row.place) OGR_F_SetGeometryDirectly(feature.get(), geometry_along({*row.place}, wkbPoint).release());
    DELTA_ASSERT(OGR_L_CreateFeature(layer, feature.get()) == OGRERR_NONE);
  }
  return dataset;
}

bool meet_only_as_degrees(const Box& extent, const Grid& grid) {
  if (extent.empty() || !could_be_degrees(extent) || !is_placed(grid.georeference)) return false;
  const auto meet_in = [&](const std::string& crs) {
    return std::ranges::any_of(CrsOnGrid(crs, grid).boxes_under(whole(grid.size)),
                               [&](const Box& ground) { return ground.meets(extent); });
  };
  return !meet_in("") && meet_in(parse_crs("EPSG:4326"));
}

}  // namespace delta::imagery
