// Which codes and field values are classes, and which mean that there is no label.
#include <string>
#include <vector>

#include "tests/ml/data/labelled_ground.h"

namespace delta::ml {
namespace {

using namespace testing;
using Codes = std::vector<int64_t>;
using Words = std::vector<std::string>;

class LabelCodes : public LabelledGround {
 protected:
  // A row of pixels, one for each.
  void use_codes(const Codes& codes) {
    const int columns = static_cast<int>(codes.size());
    add("a", image_at(0, 0, 1, columns),
        {.rows = 1, .columns = columns, .type = GDT_Int64, .value = [=](int, int column, int) {
           return static_cast<double>(codes[column]);
         }});
  }
  void use_cells(const Words& cells, const std::string& type = "String") {
    add_image("a", image_at(0, 0, 1, static_cast<int>(cells.size())));
    std::vector<FeatureRecipe> features;
    for (const std::string& cell : cells)
      features.push_back({rectangle(0, static_cast<double>(features.size()), 1, 1), cell});
    use(write_vectors(folder / "fields.gpkg", features, {"-a_srs", kUtm, "-mapFieldType", "All=" + type}));
    vectors.field = "class";
  }
  // As a stopped run resumes.
  Dataset survey_declaring(const imagery::ClassTable& classes) const {
    DatasetSettings declared = settings;
    for (const imagery::MapClass& each : classes) declared.classes.push_back({each.value, each.name});
    return survey_training_data(declared);
  }
};

TEST_F(LabelCodes, ACustomaryIgnoreCodeBesideClassesIsUnlabelled) {
  for (const int64_t code : Codes{255, 65535, 9999, -1, -9999, 4294967295}) {
    use_codes({0, code, 1, 2});
    const Dataset dataset = survey();
    EXPECT_EQ(values_in(dataset), (Codes{0, -1, 1, 2})) << code;
    EXPECT_EQ(dataset.scenes[0].coverage.count(), 3);
    const Dataset resumed = survey_declaring(dataset.classes);
    EXPECT_EQ(values_in(resumed), values_in(dataset));
    EXPECT_EQ(resumed.scenes[0].content.text(), dataset.scenes[0].content.text());
  }
  EXPECT_TRUE(mentions(log.text(), {"unlabelled: 255 (1 pixel) [dataset.classes]"}));
  use_codes({10, 20, 30, 80, 255});
  EXPECT_EQ(values_in(survey()), (Codes{10, 20, 30, 80, -1}));
  add("a", image_at(0, 0, 1, 3),
      {.rows = 1, .columns = 3, .bands = 3, .value = [](int, int column, int) { return column < 2 ? column : 255; }});
  EXPECT_EQ(values_in(survey()), (Codes{1, 2, -1}));
  use_cells({"1", "2", "255"});
  EXPECT_EQ(values_in(survey()), (Codes{1, 2, -1}));
}

TEST_F(LabelCodes, WhiteIsAClassAmongShadesOfGreyOrIfDeclared) {
  for (const Codes& codes : {Codes{0, 255}, Codes{0, 128, 255}, Codes{0, 85, 170, 255}, Codes{0, 65535}}) {
    use_codes(codes);
    EXPECT_EQ(values_in(survey()), codes);
  }
  use_codes({0, 1, 255});
  settings.classes = {{0}, {1}, {255}};
  EXPECT_EQ(values_in(survey()), (Codes{0, 1, 255}));
  use_codes({0, 255});
  settings.classes = {{0}, {1}};
  EXPECT_TRUE(refuses({"only 0 and 255"}));
}

TEST_F(LabelCodes, TenDigitCodesAreKeptInTheClassesNames) {
  const auto expect_kept = [&] {
    const Dataset dataset = survey();
    EXPECT_EQ(classes_of(dataset), "1=1101000000 2=3301010101 3=9902000000 ");
    EXPECT_EQ(values_in(dataset), (Codes{2, 3, 1}));
    EXPECT_EQ(values_in(survey_declaring(dataset.classes)), (Codes{2, 3, 1}));
    return dataset;
  };
  use_codes({3301010101, 9902000000, 1101000000});
  expect_kept();
  for (const char* type : {"String", "Integer64", "Real"}) {
    use_cells({"3301010101", "9902000000", "1101000000"}, type);
    const Dataset training = expect_kept();
    use_cells({"9902000000", "3301010101"}, type);
    EXPECT_EQ(values_in(survey_scoring_data(settings, training.inputs, training.classes, "test")), (Codes{3, 2}));
  }
  settings.classes = {{3301010101, "wheat"}, {9902000000, "grass"}};
  EXPECT_EQ(classes_of(survey()), "1=3301010101 wheat 2=9902000000 grass ");
  EXPECT_EQ(values_in(survey()), (Codes{2, 1}));
  settings.classes = {};
  use_cells({"3301010101"});
  add_image("a", image_at(0, 0, 1, 2));
  EXPECT_EQ(classes_of(survey()), "0=0 background 1=3301010101 ");
  EXPECT_EQ(values_in(survey_declaring(survey().classes)), (Codes{1, 0}));
}

TEST_F(LabelCodes, NamesMayOpenWithALongNumber) {
  use_cells({"3301010101 wheat", "3302000000 grass"});
  EXPECT_EQ(classes_of(survey()), "1=3301010101 wheat 2=3302000000 grass ");
  EXPECT_EQ(values_in(survey_declaring(survey().classes)), (Codes{1, 2}));
  vectors.field = "";
  use(write_vectors(folder / "20240101120000.gpkg", {{rectangle(0, 0, 1, 1)}}));
  EXPECT_EQ(classes_of(survey()), "0=background 1=20240101120000 ");
  EXPECT_EQ(values_in(survey_declaring(survey().classes)), (Codes{1, 0}));
}

TEST_F(LabelCodes, AMissingValueAmongNumbersRenumbersNothing) {
  for (const char* missing : {"NA", "N/A", "#N/A", "null", "NaN", "-", " ", ""}) {
    use_cells({"10", "20", missing, "30", "10.0", " 20 ", "30\u00a0"});
    EXPECT_EQ(values_in(survey()), (Codes{10, 20, -1, 30, 10, 20, 30})) << missing;
  }
  EXPECT_TRUE(mentions(log.text(), {"'NA' are taken as unlabelled"}));
  use_cells({"water", "NA", "crop"});
  EXPECT_EQ(values_in(survey()), (Codes{2, -1, 1}));
  settings.classes = {{1, "crop"}, {2, "water"}, {3, "NA"}};
  EXPECT_EQ(values_in(survey()), (Codes{2, 3, 1}));
}

TEST_F(LabelCodes, ASlipAmongNumbersStopsTheRun) {
  use_cells({"10", "2O", "20", "30"});
  EXPECT_TRUE(refuses({"'2O'", "labels.ignore"}));
  settings.labels.ignored_names = {"2O"};
  EXPECT_EQ(values_in(survey()), (Codes{10, -1, 20, 30}));
  settings.labels.ignored_names = {};
  settings.classes = {{10}, {20}, {30}};
  EXPECT_TRUE(refuses({"'2O' (1 pixel)"}));
}

TEST_F(LabelCodes, AFieldOfClassesIsNotPassedOverUnasked) {
  use_cells({"water", "crop"});
  add_image("a", image_at(0, 0, 1, 3));
  const Dataset training = survey();
  vectors.field = "";
  EXPECT_TRUE(refuses({"--label-field class", "--label-field none"}));
  EXPECT_TRUE(fails_with([&] { survey_scoring_data(settings, training.inputs, training.classes, "test"); },
                         {"--label-field class"}));
  vectors.field = "none";
  EXPECT_EQ(values_in(survey()), (Codes{1, 1, 0}));
}

TEST_F(LabelCodes, ImagesFarFromAllFeaturesAreNotBackgroundUnaskedIfTheyAreMost) {
  for (const int column : {0, 100, 200}) add_image(std::to_string(column), image_at(0, column, 1, 2));
  use_features({{rectangle(0, 0, 1, 1)}});
  EXPECT_TRUE(refuses({"2 of 3 images", "labels.background: 0", "labels.unpaired: skip"}));
  settings.labels.background = "0";
  EXPECT_EQ(survey().class_pixels, (Codes{5, 1}));
}

TEST_F(LabelCodes, ANameCannotBeIgnoredInRasters) {
  use_codes({1, 2});
  settings.labels.ignored_names = {"cloud"};
  EXPECT_TRUE(refuses({"'cloud'", "its value or its colour"}));
}

}  // namespace
}  // namespace delta::ml
