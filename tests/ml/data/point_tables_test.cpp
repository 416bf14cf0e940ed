// Points in CSV files, as labels and as reference points.
#include <string>
#include <vector>

#include "imagery/maps/reference_points.h"
#include "tests/ml/data/labelled_ground.h"

namespace delta::ml {
namespace {

using namespace testing;

// All hold a 3 in the first pixel of kUtmGrid, and a 7 in the third.
const std::vector<std::string> kTables = {
    "X,Y,class\n500005,3999995,3\n500025,3999995,7\n",
    "\uFEFFclass;Easting (m);Northing (m)\r\n3;500005,5;3999995,0\r\n;;\r\n\r\n7;500025;3999995\r\n;;\r\n",
    "Plots of 2024\n\nclass\tlatitude\t Longitude \n3\t36.14467\t15.00005\n7.0\t36.14467\t15.00028\n",
    "LON_WGS84,GPS Lat,class\n15.00005,36.14467,3\n15.00028,36.14467,7\n",
    "x,y,class\n15.00005,36.14467,3\n15.00028,36.14467,7\n",
    "WKT,class\nPOINT (500005 3999995),3\n,\nPOINT (500025 3999995),7\n"};

class PointTables : public LabelledGround {
 protected:
  PointTables() {
    add_image("a", image_at(0, 0, 1, 4));
    vectors.field = "class";
  }
};

TEST_F(PointTables, AreLabelsAndReferencePointsHoweverTheyWereSaved) {
  const imagery::Grid grid = grid_of(imagery::read_raster_info(folder / "images/a.tif"));
  for (const std::string& table : kTables) {
    use(folder.write("points.csv", table));
    EXPECT_EQ(picture_of(survey()), Picture{"3.7."}) << table;
    std::string found;
    for (const imagery::ReferencePoint& point : read_points(folder / "points.csv", "class", grid))
      found += fmt::format("{}:{} ", point.column, point.label);
    EXPECT_EQ(found, "0:3 2:7 ") << table;
  }
  EXPECT_FALSE(mentions(log.text(), {"warning"}));
}

TEST_F(PointTables, MayBeFilteredAndGivenACrs) {
  use(folder.write("a/points.csv",
                   "x,y,class,year\n1669798,4320548,3,2024\n1669810,4320548,5,2023\n1669823,4320548,7,2024\n"));
  vectors.crs = "EPSG:3857";
  vectors.where = "year = 2024";
  EXPECT_EQ(picture_of(survey()), Picture{"3.7."});
  use(folder / "a");
  EXPECT_EQ(picture_of(survey()), Picture{"3.7."});
}

TEST_F(PointTables, WhatCannotBeReadIsNamedByItsRow) {
  use(folder.write("points.csv", "X,Y,class\n500005,3999995,3\n500 025 m,3999995,7\n"));
  EXPECT_TRUE(refuses({"row 3 of", "'500 025 m'", "column 'X'"}));
  use(folder.write("points.csv", "X,Y,class\n500005,5,3999995,5,3\n"));
  EXPECT_TRUE(refuses({"row 2 of", "5 cells"}));
  use(folder.write("points.csv", "a,b,class\n500005,3999995,3\n"));
  EXPECT_TRUE(refuses({"columns named X and Y"}));
}

}  // namespace
}  // namespace delta::ml
