// Where `delta review` asks for more labels.
#include <nlohmann/json.hpp>
#include <set>

#include "delta/tensor/random.h"
#include "imagery/grids/geometry.h"
#include "tests/subcommands/joined_words.h"
#include "tests/subcommands/workspace.h"
#include "tests/support/styles.h"
#include "tests/support/vectors.h"

namespace delta::testing {
namespace {

using imagery::Window;
using nlohmann::json;

constexpr const char* kPixelNetwork = R"(
io: {tile_size: 16}
train:
  plan: true
  augmentations: []
  batch_size: 4
  total_steps: 120
  optimizer: {Adam: {learning_rate: 0.05}}
  validation: {from_training: false}
  network:
    layers:
      - Input: {shape: [~, ~, num_bands]}
      - Conv2D: {filters: num_classes, kernel_size: 1, activation: softmax}
)";

// A scene of 8 x 8 cells, with forest in the west and sand in the east. Only its top row of cells is labelled.
class LabelNext : public Workspace {
 protected:
  static constexpr int kCell = 16;
  static constexpr int kSide = 8 * kCell;
  using Color = std::array<double, 3>;
  using Cells = std::map<int, Color>;
  static constexpr Color kForest{40, 90, 40};
  static constexpr Color kSand{160, 150, 100};
  static constexpr Color kBetween{100, 120, 70};
  static constexpr Color kWater{20, 40, 200};
  static constexpr Color kRoofs{230, 40, 40};
  static constexpr Color kNodata{0, 0, 0};

  void SetUp() override { folder.write("small.yaml", kPixelNetwork); }

  static int cell_at(int64_t row, int64_t column) { return static_cast<int>(row / kCell * 8 + column / kCell); }
  static Window square_of(const json& place) {
    return {place["row"], place["column"], place["rows"], place["columns"]};
  }
  static int cell_of(const json& place) { return cell_at(place["row"], place["column"]); }
  static std::set<int> cells_of(const json& places) {
    std::set<int> cells;
    for (const json& place : places) cells.insert(cell_of(place));
    return cells;
  }

  void write_scene(const std::string& name, const Cells& others, RasterRecipe recipe = image_at(0, 0, kSide, kSide)) {
    recipe.bands = 3;
    recipe.nodata = 0;
    recipe.value = [&](int row, int column, int band) {
      const auto other = others.find(cell_at(row, column));
      const Color color = other != others.end() ? other->second : column < kSide / 2 ? kForest : kSand;
      return color == kNodata ? 0 : color[band] + RandomStream(row, column, band, "grain").uniform(-8, 8);
    };
    write_raster(folder / name, recipe);
  }

  void train(const Words& labels) const {
    Words words = {"train", "small.yaml", "--image", "scene.tif", "-o", "m.delta", "--label"};
    words.insert(words.end(), labels.begin(), labels.end());
    succeeds(words);
  }
  void write_fields() const {
    write_vectors(folder / "fields.gpkg",
                  {{rectangle(0, 0, kCell, 64), "forest"}, {rectangle(0, 64, kCell, 64), "sand"}});
  }
  void train_on(const Cells& others) {
    write_scene("scene.tif", others);
    write_fields();
    train({"fields.gpkg", "--label-field", "class"});
  }

  static Words command(const Words& more) {
    Words words = {"review", "m.delta", "--layers", "label_next", "-o", "review.gpkg", "--overwrite"};
    words.insert(words.end(), more.begin(), more.end());
    return words;
  }
  json places(Words more) const {
    more.emplace_back("--json");
    return json::parse(succeeds(command(more)).out)["label_next"];
  }
  Texts column(const std::string& expression) const {
    return query(folder / "review.gpkg", "SELECT " + expression + " FROM label_next ORDER BY fid");
  }
};

TEST_F(LabelNext, EachKindOfNewOrDoubtfulGroundComesOnceBeforeAnyComesTwice) {
  Cells others{{42, kRoofs}, {29, kBetween}};
  for (int cell = 56; cell < 64; ++cell) others[cell] = kWater;
  train_on(others);
  const json list = places({"--places", "3"});
  ASSERT_EQ(list.size(), 3);
  EXPECT_GE(cell_of(list[0]), 56);
  EXPECT_EQ(list[0]["kind"], "new_ground");
  EXPECT_TRUE(mentions(list[0]["reason"], {"100% of it is unlike", "stands for 14%"}));  // 8 of 56 cells
  EXPECT_EQ((std::set{cell_of(list[1]), cell_of(list[2])}), (std::set{29, 42}));

  EXPECT_EQ(column("rank"), (Texts{"1", "2", "3"}));
  EXPECT_EQ(std::stod(column("ST_MinX(geom)")[1]), kUtmGrid[0] + 10 * list[1]["column"].get<double>());
  EXPECT_EQ(std::stod(column("ST_MaxY(geom)")[1]), kUtmGrid[3] - 10 * list[1]["row"].get<double>());
  EXPECT_EQ(attributes_in(default_style(folder / "review.gpkg", "label_next"), "category", "value"),
            (Texts{"unsure", "new_ground", "rare_class", "variety"}));
}

TEST_F(LabelNext, FamiliarGroundThatWasLabelledBothWaysIsUnsure) {
  train_on({{3, kBetween}, {4, kBetween}, {45, kBetween}});
  const json first = places({"--places", "1"}).at(0);
  EXPECT_EQ(cell_of(first), 45);
  EXPECT_EQ(first["kind"], "unsure");
  EXPECT_TRUE(mentions(first["reason"], {"unsure between", "forest", "sand"}));
}

TEST_F(LabelNext, AClassWithFewLabelsIsAskedFor) {
  write_scene("scene.tif", {{8, kWater}, {45, kWater}});
  write_vectors(folder / "fields.gpkg", {{rectangle(0, 0, kCell, 64), "forest"},
                                         {rectangle(0, 64, kCell, 64), "sand"},
                                         {rectangle(18, 2, 10, 10), "water"}});
  train({"fields.gpkg", "--label-field", "class"});
  const json list = places({"--places", "100"});
  const auto water = std::ranges::find(list, 45, cell_of);
  ASSERT_NE(water, list.end());
  EXPECT_EQ((*water)["kind"], "rare_class");
  EXPECT_EQ((*water)["expected"], "water");
}

TEST_F(LabelNext, NoPlaceHoldsALabelOrNodataOrOverlapsAnother) {
  train_on({{20, kNodata}, {50, kNodata}});
  // The same ground at another date. 24 does not divide the scene's side.
  write_scene("later.tif", {{20, kNodata}, {50, kNodata}, {3, kWater}});
  const json list = places({"--places", "1000", "--place-size", "24", "--unlabelled", "later.tif"});
  EXPECT_GE(list.size(), 6);
  std::vector<Window> taken = {{0, 0, kCell, kSide}, {32, 64, kCell, kCell}, {96, 32, kCell, kCell}};
  double score = 1;
  for (const json& place : list) {
    const Window square = square_of(place);
    EXPECT_EQ(intersection(square, {0, 0, kSide, kSide}).area(), 24 * 24);
    for (const Window& other : taken) EXPECT_TRUE(intersection(square, other).empty()) << place;
    taken.push_back(square);
    EXPECT_LE(place["score"].get<double>(), std::exchange(score, place["score"].get<double>()));
  }
}

TEST_F(LabelNext, LooksInFurtherImagesAndKeepsToAnArea) {
  train_on({});
  write_scene("more/east.tif", {{10, kWater}}, image_at(0, 1000, kSide, kSide));
  const json first = places({"--unlabelled", "more"}).at(0);
  EXPECT_TRUE(first["image"].get<std::string>().ends_with("east.tif"));
  EXPECT_EQ(cell_of(first), 10);

  write_vectors(folder / "area.gpkg", {{rectangle(0, 30, 50, 40)}});
  EXPECT_EQ(cells_of(places({"--unlabelled", "more", "--aoi", "area.gpkg"})), (std::set{10, 11, 18, 19}));
  write_vectors(folder / "far.gpkg", {{rectangle(5000, 0, 50, 40)}});
  EXPECT_TRUE(refuses(command({"--aoi", "far.gpkg"}), 1, {"touches no image"}));
  EXPECT_TRUE(refuses(command({"--unlabelled", "absent.tif"}), 1, {"absent.tif"}));
}

TEST_F(LabelNext, WithABackgroundThePlacesLieOutsideTheAreaThatIsComplete) {
  write_scene("scene.tif", {});
  write_vectors(folder / "forest.gpkg", {{rectangle(0, 0, kCell, 64)}});
  write_vectors(folder / "done.gpkg", {{rectangle(0, 0, kCell, kSide)}});
  train({"forest.gpkg", "--label-aoi", "done.gpkg"});
  EXPECT_TRUE(mentions(succeeds(command({"--places", "100"})).out, {"56 squares", "outside labels.aoi"}));
  const Words everywhere = {"--image", "scene.tif", "--label", "forest.gpkg"};
  EXPECT_TRUE(
      mentions(succeeds(command(everywhere)).out, {"label_next: none", "counts as background", "--unlabelled"}));
  EXPECT_EQ(column("rank"), Texts());
}

TEST_F(LabelNext, AMaskWithoutGeoreferencingGivesPixelsAndAnyThreadsTheSameFile) {
  write_scene("scene.tif", {{42, kWater}}, {.rows = kSide, .columns = kSide});
  const auto label = [](int row, int column, int) { return row >= kCell ? 0 : column < kSide / 2 ? 1 : 2; };
  write_raster(folder / "mask.tif", {.rows = kSide, .columns = kSide, .value = label, .nodata = 0});
  train({"mask.tif"});
  const json list = places({"--threads", "1"});
  EXPECT_EQ(list.size(), 20);
  EXPECT_GE(*cells_of(list).begin(), 8);
  EXPECT_EQ(std::stod(column("ST_MinX(geom)").at(0)), 32);
  EXPECT_EQ(std::stod(column("ST_MaxY(geom)").at(0)), -80);
  const std::string bytes = contents_of(folder / "review.gpkg");
  places({"--threads", "3"});
  EXPECT_TRUE(contents_of(folder / "review.gpkg") == bytes);
}

TEST_F(LabelNext, TheModelsOfTheFoldsChooseForAQuantity) {
  write_scene("scene.tif", {{42, kWater}});
  std::vector<FeatureRecipe> plots;
  for (int cell = 0; cell < 8; ++cell)
    plots.push_back({rectangle(2, cell * kCell + 2, 12, 12), cell < 4 ? "20.5" : "1.5"});
  write_vectors(folder / "plots.gpkg", plots);
  const Outcome outcome =
      succeeds({"review", "--image", "scene.tif", "--label", "plots.gpkg", "--label-field", "class", "--quantity",
                "height", "--folds", "2", "--steps", "10", "--json", "-o", "review.gpkg"});
  const json first = json::parse(outcome.out)["label_next"].at(0);
  EXPECT_EQ(cell_of(first), 42);
  EXPECT_TRUE(first["expected"].is_null());
  EXPECT_GT(first["unsure"].get<double>(), 0);
}

TEST_F(LabelNext, KeepsOffTheGroundThatTheModelsRunIsScoredOn) {
  write_scene("scene.tif", {});
  write_scene("later.tif", {});
  write_scene("east.tif", {{10, kWater}}, image_at(0, 1000, kSide, kSide));
  write_fields();
  write_vectors(folder / "south.gpkg", {{rectangle(64, 0, 64, kSide)}});
  write_vectors(
      folder / "truth.gpkg",
      {{rectangle(18, 2, 8, 8), "forest"}, {rectangle(100, 100, 8, 8), "sand"}, {rectangle(2, 1002, 8, 8), "forest"}});
  train({"fields.gpkg", "--label-field", "class", "--set", "test.images=[later.tif, east.tif]", "--set",
         "test.labels.files=truth.gpkg", "--set", "train.validation.images=scene.tif", "--set",
         "train.validation.labels={files: truth.gpkg, aoi: south.gpkg}"});
  const json list = places({"--places", "100", "--unlabelled", "east.tif"});
  std::set<int> free;
  for (int cell = 9; cell < 32; ++cell) free.insert(cell);
  EXPECT_EQ(cells_of(list), free);
  EXPECT_EQ(list.size(), free.size());
}

TEST_F(LabelNext, ASquareThatJoinsTheAreaCountsOnlyForItsOwnImage) {
  const auto box = [](int row, int rows, int columns) {
    return fmt::format("POLYGON ((0 -{0},{2} -{0},{2} -{1},0 -{1},0 -{0}))", row, row + rows, columns);
  };
  for (const std::string name : {"p", "q"}) {
    write_scene("images/" + name + ".tif", {}, {.rows = kSide, .columns = kSide});
    write_vectors(folder / ("labels/" + name + ".gpkg"), {{box(1, 15, 64)}}, {});
  }
  const auto write_area = [&](const std::string& image) {
    write_vectors(folder / "done.gpkg", {{box(1, 15, kSide), ""}, {box(64, kCell, kCell), image}}, {}, "image");
  };
  const Words data = {"small.yaml", "--image", "images", "--label", "labels", "--label-aoi", "done.gpkg"};
  write_area("p.tif");
  succeeds(Words{"train", "-o", "m.delta"} + data);
  EXPECT_TRUE(mentions(succeeds(command({})).out, {"outside labels.aoi", "field `image`"}));
  for (const std::string& name : {std::string("p.tif"), column("image").at(0)}) {
    write_area(name);
    EXPECT_TRUE(mentions(succeeds(Words{"validate"} + data).out, {"4,096"})) << name;  // 2 x 15 x 128 + 16 x 16
  }
  write_area(folder / "moved/p.tif");
  EXPECT_TRUE(mentions(run_delta(folder.path(), Words{"validate"} + data).err, {"moved/p.tif", "does not exist"}));
}

TEST_F(LabelNext, MendedLabelsMayHaveANewClassAndALegendMayRenameTheOld) {
  train_on({{45, kWater}});
  write_vectors(folder / "fields.gpkg", {{rectangle(0, 0, kCell, 64), "forest"},
                                         {rectangle(0, 64, kCell, 64), "sand"},
                                         {rectangle(80, 80, kCell, kCell), "lake"}});
  EXPECT_EQ(places({"--places", "100"}).size(), 55);
  places({"--places", "100", "--set", "dataset.classes={1: bosque, 2: {}}"});
  EXPECT_EQ(column("DISTINCT expected").size(), 2);
  EXPECT_GT(std::ranges::count(column("expected"), "bosque"), 0);
}

TEST_F(LabelNext, AnImageInOtherUnitsIsNoNewGround) {
  train_on({});
  RasterRecipe recipe = image_at(0, 1000, kSide, kSide);
  recipe.bands = 3;
  recipe.type = GDT_UInt16;
  recipe.value = [](int row, int column, int band) {
    return 1000 + (column < kSide / 2 ? kForest : kSand)[band] +
           RandomStream(row, column, band, "grain").uniform(-8, 8);
  };
  write_raster(folder / "raised.tif", recipe);
  EXPECT_TRUE(refuses(command({"--unlabelled", "raised.tif"}), 1, {"raised.tif", "review.images.offset=-1000"}));
  const json list = places({"--unlabelled", "raised.tif", "--set", "review.images.offset=-1000"});
  EXPECT_NE(list.at(0)["kind"], "new_ground");
}

TEST_F(LabelNext, RefusesFlagsThatWouldDoNothingAndPlansNoNetwork) {
  train_on({});
  for (const Words& flag : {Words{"--folds", "2"}, {"--steps", "5"}, {"--time-limit", "1m"}})
    EXPECT_TRUE(refuses(command(flag), 2, {flag[0], "trains none"}));
  const Words suspects = {"review", "m.delta", "--layers", "suspect_labels", "-o", "review.gpkg"};
  for (const Words& flag :
       {Words{"--places", "2"}, {"--place-size", "8"}, {"--aoi", "fields.gpkg"}, {"--unlabelled", "scene.tif"}})
    EXPECT_TRUE(refuses(suspects + flag, 2, {flag[0], "label_next"}));
  EXPECT_FALSE(mentions(succeeds(command({})).err, {"U-Net"}));
}

TEST_F(LabelNext, SaysWhyNoSquareIsFree) {
  train_on({});
  EXPECT_TRUE(mentions(succeeds(command({"--place-size", "200"})).out, {"200 pixels takes in a whole image"}));
  RasterRecipe mask = image_at(0, 0, kSide, kSide);
  mask.value = [](int, int column, int) { return column < kSide / 2 ? 1 : 2; };
  write_raster(folder / "mask.tif", mask);
  EXPECT_TRUE(mentions(succeeds(command({"--image", "scene.tif", "--label", "mask.tif"})).out, {"cover 100%"}));
}

TEST_F(LabelNext, OfAVastSceneOnlyASampleIsRead) {
  train_on({});
  // A hundred thousand pixels a side, all of one colour.
  std::string scene = R"(<VRTDataset rasterXSize="100000" rasterYSize="100000">)";
  for (int band = 1; band <= 3; ++band) {
    scene += fmt::format(R"(<VRTRasterBand dataType="Byte" band="{}"><NoDataValue>{}</NoDataValue>)"
                         R"(<HideNoDataValue>1</HideNoDataValue></VRTRasterBand>)",
                         band, kForest[band - 1]);
  }
  folder.write("vast.vrt", scene + "</VRTDataset>");
  EXPECT_TRUE(mentions(succeeds(command({"--unlabelled", "vast.vrt", "--place-size", "4"})).out,
                       {"20 squares", "a sample of 20,"}));
}

}  // namespace
}  // namespace delta::testing
