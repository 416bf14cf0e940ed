#include "imagery/vectors/feature_writer.h"

#include <gtest/gtest.h>

#include <cmath>

#include "imagery/vectors/feature_set.h"
#include "tests/support/checks.h"
#include "tests/support/styles.h"
#include "tests/support/vectors.h"

namespace delta::imagery {
namespace {

using testing::attributes_in;
using testing::query;
using testing::Texts;

class Features : public ::testing::Test {
 protected:
  Texts outlines_in(const std::string& layer) const {
    const GdalDataset dataset(GDALOpenEx(path.c_str(), GDAL_OF_VECTOR, nullptr, nullptr, nullptr));
    Texts outlines;
    while (const Feature feature{OGR_L_GetNextFeature(GDALDatasetGetLayerByName(dataset.get(), layer.c_str()))}) {
      char* wkt = nullptr;
      if (OGRGeometryH geometry = OGR_F_GetGeometryRef(feature.get())) OGR_G_ExportToWkt(geometry, &wkt);
      outlines.push_back(take_text(wkt));
    }
    return outlines;
  }

  testing::ScratchFolder folder;
  const std::filesystem::path path = folder / "out.gpkg";
  const ImageGeometry utm{{{20, 30}, north_up_grid(32633, 500'000, 200, 10)}};
};

TEST_F(Features, LayersKeepTheirValuesAndOrderAndAppearOnlyWhenCommitted) {
  FeatureWriter writer(path);
  const size_t boxes =
      writer.add_layer({"boxes", utm.crs(), {{"n", FieldType::integer64}, {"x", FieldType::real}, {"text"}}});
  const size_t points = writer.add_layer({.name = "points", .crs = utm.crs(), .is_multipart = false});
  writer.add_layer({"empty", utm.crs()});
  writer.add(boxes, utm.box({1, 2, 3, 4}), {int64_t{5'000'000'000}, 0.5, "it's"});
  writer.add(points, utm.pixel(0, 1), {});
  writer.add(boxes, {}, {FieldValue(), std::nan(""), "second"});
  writer.finish();
  EXPECT_FALSE(std::filesystem::exists(path));
  writer.commit();
  EXPECT_EQ(testing::names_in(folder.path()), Texts{"out.gpkg"});
  EXPECT_EQ(query(path, "SELECT quote(n) || ' ' || quote(x) || ' ' || text FROM boxes"),
            (Texts{"5000000000 0.5 it's", "NULL NULL second"}));
  EXPECT_EQ(outlines_in("boxes"),
            (Texts{"MULTIPOLYGON (((500020 190,500020 160,500060 160,500060 190,500020 190)))", ""}));
  EXPECT_EQ(outlines_in("points"), Texts{"POINT (500015 195)"});
  EXPECT_EQ(query(path, "SELECT DISTINCT srs_id FROM gpkg_contents"), Texts{"32633"});
  EXPECT_EQ(query(path, "SELECT count(*) FROM empty"), Texts{"0"});
}

TEST_F(Features, ImagesInSeveralCrssMeetInLongitudeAndLatitude) {
  const ImageGeometry next_zone({{20, 30}, north_up_grid(32634, 499'995, 5, 10)});
  EXPECT_EQ(common_crs(Texts{"", utm.crs(), utm.crs()}), utm.crs());
  FeatureWriter writer(path);
  writer.add_layer({"places", common_crs(Texts{utm.crs(), next_zone.crs()})});
  writer.add(0, next_zone.pixel(0, 0), {});
  writer.commit();
  // Zone 34's central meridian is at 21 degrees east.
  EXPECT_NEAR(std::stod(query(path, "SELECT ST_MinX(geom) FROM places").at(0)), 21, 1e-7);
  EXPECT_NEAR(std::stod(query(path, "SELECT ST_MinY(geom) FROM places").at(0)), 0, 1e-7);
}

TEST_F(Features, WithoutGeoreferencingAllLiesBelowTheXAxisAndEachKindHasItsLayer) {
  const ImageGeometry picture(Grid{{20, 30}});
  FeatureWriter writer(path);
  writer.add_layer({"places", picture.crs()});
  writer.add(0, picture.pixel(2, 1), {});
  for (const char* wkt : {"LINESTRING (1 2,3 4)", "LINESTRING (1 -2,3 -4)"}) {
    const auto file = read_features({testing::write_vectors(folder / (std::string(wkt) + ".gpkg"), {{wkt}}, {})});
    writer.add(0, picture.feature(*file, file->shapes.near(file->shapes.extent())), {});
  }
  writer.commit();
  EXPECT_EQ(outlines_in("places"), Texts{"MULTIPOINT (1.5 -2.5)"});
  EXPECT_EQ(outlines_in("places_lines"), Texts(2, "MULTILINESTRING ((1 -2,3 -4))"));
}

TEST_F(Features, AStyleHoldsAnyNameAsText) {
  const Texts names = {"a & <b>", "\"it's\"); DROP TABLE x;--", "two\nlines", "forêt"};
  const ClassTable classes = make_class_table({{1, names[0]}, {2, names[1]}, {3, names[2]}, {4, names[3]}});
  FeatureWriter writer(path);
  writer.add_layer({"places", utm.crs(), {{"class"}}, {"class", categories_by_name(classes)}});
  writer.commit();
  const std::string style = testing::default_style(path, "places");
  EXPECT_EQ(attributes_in(style, "category", "value"), names);
  EXPECT_EQ(attributes_in(style, "category", "label"), names);
  EXPECT_EQ(attributes_in(style, "renderer-v2", "attr"), Texts{"class"});
  EXPECT_EQ(quoted_xml("a\x01\xff"), "\"a\uFFFD\uFFFD\"");
}

}  // namespace
}  // namespace delta::imagery
