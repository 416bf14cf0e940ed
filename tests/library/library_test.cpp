#include <delta/delta.h>
#include <gdal_priv.h>
#include <gtest/gtest.h>
#include <ogrsf_frmts.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <thread>

namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

// As (band, row, column).
std::vector<float> pixels_of(const fs::path& path) {
  GDALAllRegister();
  const GDALDatasetUniquePtr raster(GDALDataset::Open(path.c_str()));
  const int columns = raster->GetRasterXSize();
  const int rows = raster->GetRasterYSize();
  std::vector<float> values(size_t{1} * raster->GetRasterCount() * rows * columns);
  EXPECT_EQ(raster->RasterIO(GF_Read, 0, 0, columns, rows, values.data(), columns, rows, GDT_Float32,
                             raster->GetRasterCount(), nullptr, 0, 0, 0, nullptr),
            CE_None);
  return values;
}

class Library : public ::testing::Test {
 protected:
  void SetUp() override {
    std::string name = fs::temp_directory_path() / "delta-test-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    folder = name;
    for (const char* variable : {"XDG_CONFIG_HOME", "XDG_CONFIG_DIRS"}) setenv(variable, folder.c_str(), 1);
    unsetenv("MLFLOW_TRACKING_URI");
    delta::set_message_handler([this](std::string_view text) { messages += text; });
  }
  void TearDown() override {
    delta::set_message_handler({});
    delta::set_progress_handler({});
    fs::remove_all(folder);
  }

  const fs::path stored = fs::path(DELTA_SOURCE_FOLDER) / "tests/formats/1";
  fs::path folder;
  std::string messages;
};

TEST_F(Library, TrainsOnceAndGivesTheModel) {
  const delta::Settings settings{{stored / "config.yaml"}, {"dataset.classes={10: low, 80: high}"}};
  const fs::path file = delta::train(settings, folder / "run");
  const delta::Model model(file);
  EXPECT_EQ(model.band_count(), 2);
  ASSERT_EQ(model.classes().size(), 2U);
  EXPECT_EQ(model.classes()[1].value, 80);
  EXPECT_EQ(model.classes()[1].name, "high");

  const fs::file_time_type written = fs::last_write_time(file);
  EXPECT_EQ(delta::train(settings, folder / "run"), file);
  EXPECT_EQ(fs::last_write_time(file), written);
  EXPECT_NE(messages.find("has finished"), std::string::npos) << messages;
}

TEST_F(Library, WritesWhatTheSettingsAskForAndKeepsWhatIsThere) {
  const delta::Model model(stored / "model.h5",
                           {.assignments = {"evaluate.confidence=" + (folder / "c.tif").string()}});
  const Paths both = {folder / "map.tif", folder / "c.tif"};
  EXPECT_EQ(model.classify(stored / "image.tif", both[0]), both);
  EXPECT_THROW(model.classify(stored / "image.tif", both[0]), delta::Failure);
  EXPECT_EQ(model.classify(stored / "image.tif", both[0], delta::Existing::overwrite), both);
}

TEST_F(Library, ServesSeveralThreads) {
  const delta::Model model(stored / "model.delta");
  {
    const std::jthread other([&] { model.classify(stored / "image.tif", folder / "a.tif"); });
    model.classify(stored / "image.tif", folder / "b.tif");
  }
  EXPECT_EQ(fs::file_size(folder / "a.tif"), fs::file_size(folder / "b.tif"));
}

TEST_F(Library, AnArrayGivesTheMapOfItsFile) {
  const delta::Model model(stored / "model.delta");
  model.classify(stored / "image.tif", folder / "map.tif");
  std::vector<float> image = pixels_of(stored / "image.tif");
  const delta::Array array{image.data(), 2, 32, 40};
  const delta::Prediction prediction = model.predict(array, delta::Probabilities::keep);
  std::vector<float> map;
  for (const int32_t index : prediction.classes) map.push_back(static_cast<float>(model.classes().at(index).value));
  EXPECT_EQ(map, pixels_of(folder / "map.tif"));
  ASSERT_EQ(prediction.values.size(), 2 * map.size());
  EXPECT_NEAR(prediction.values[7] + prediction.values[map.size() + 7], 1, 1e-6);

  image[7] = image[map.size() + 7] = std::numeric_limits<float>::quiet_NaN();
  EXPECT_EQ(model.predict(array).classes[7], -1);
  EXPECT_TRUE(model.predict(array).values.empty());
  EXPECT_THROW(model.predict({image.data(), 1, 32, 40}), delta::Failure);
  EXPECT_THROW(model.predict({image.data(), 2, -32, -40}), delta::Failure);
  EXPECT_THROW(model.predict({nullptr, 2, 32, 40}), delta::Failure);
}

TEST_F(Library, TestScoresTheMapThatClassifyWrites) {
  const delta::Model model(stored / "model.delta");
  model.classify(stored / "image.tif", folder / "map.tif");
  const std::vector<float> map = pixels_of(folder / "map.tif");
  const std::vector<float> labels = pixels_of(stored / "labels.tif");
  double right = 0;
  for (size_t at = 0; at < map.size(); ++at) right += map[at] == labels[at] ? 1 : 0;

  const delta::Scores scores = model.test(stored / "image.tif", stored / "labels.tif");
  EXPECT_EQ(scores.pixels, 32 * 40);
  EXPECT_DOUBLE_EQ(scores.figures.at("accuracy"), right / (32 * 40));
  EXPECT_EQ(scores.classes.at(1).pixels, std::count(labels.begin(), labels.end(), 80.0F));
  EXPECT_LT(scores.intervals.at("accuracy").low, scores.figures.at("accuracy"));
  EXPECT_EQ(scores.unit, "block");
  EXPECT_EQ(scores.images.at(0).figures.at("accuracy"), scores.figures.at("accuracy"));
  EXPECT_THROW(model.test(), delta::Failure);
}

TEST_F(Library, AThresholdHoldsForArraysAndTests) {
  const delta::Model plain(stored / "model.delta");
  const delta::ClassScores found = plain.test(stored / "image.tif", stored / "labels.tif").classes.at(1);
  const double threshold = found.best_threshold.value();
  const delta::Model model(stored / "model.delta", {{}, {"evaluate.threshold=80=" + std::to_string(threshold)}});
  EXPECT_GE(model.test(stored / "image.tif", stored / "labels.tif").classes.at(1).iou, found.iou);
  const std::vector<float> image = pixels_of(stored / "image.tif");
  const delta::Prediction prediction = model.predict({image.data(), 2, 32, 40}, delta::Probabilities::keep);
  const size_t pixels = prediction.classes.size();
  for (size_t at = 0; at < pixels; ++at)
    ASSERT_EQ(prediction.classes[at], prediction.values[pixels + at] >= static_cast<float>(threshold) ? 1 : 0);
}

TEST_F(Library, TestAveragesForAssignmentsAndNotForConfigFiles) {
  const std::string absent = folder / "absent.delta";
  std::ofstream(folder / "config.yaml") << "evaluate: {tta: true, with: " << absent << "}\n";
  const auto scores = [&](const delta::Settings& settings) {
    return delta::Model(stored / "model.delta", settings).test(stored / "image.tif", stored / "labels.tif").json;
  };
  EXPECT_EQ(scores({{folder / "config.yaml"}}), scores({}));
  EXPECT_THROW(scores({.assignments = {"evaluate.with=" + absent}}), delta::Failure);
}

TEST_F(Library, AnArrayHasAllBandsOfTheTrainingImages) {
  const delta::Model model(delta::train({{stored / "config.yaml"}, {"dataset.images.bands=[1]"}}, folder / "run"));
  EXPECT_EQ(model.band_count(), 1);
  ASSERT_EQ(model.image_band_count(), 2);
  const std::vector<float> image = pixels_of(stored / "image.tif");
  EXPECT_EQ(model.predict({image.data(), model.image_band_count(), 32, 40}).classes.size(), 32U * 40);
}

TEST_F(Library, StopsAtAnUnfamiliarImageOrGivesItsShare) {
  const fs::path file = delta::train({{stored / "config.yaml"}}, folder / "run");
  const fs::path image = stored / "image.tif";
  delta::Settings settings{.assignments = {"evaluate.images.offset=5000"}};
  EXPECT_THROW(delta::Model(file, settings).classify(image, folder / "map.tif"), delta::Failure);
  settings.assignments.emplace_back("evaluate.unfamiliar=map");
  std::map<fs::path, double> shares;
  delta::Model(file, settings).classify(image, folder / "map.tif", delta::Existing::refuse, &shares);
  EXPECT_EQ(shares.at(image), 1);
}

TEST_F(Library, ValidateListsFaults) {
  EXPECT_TRUE(delta::validate({{stored / "config.yaml"}}).errors.empty());
  const delta::DataReport report = delta::validate({{stored / "config.yaml"}, {"dataset.classes={10: a, 20: b}"}});
  ASSERT_FALSE(report.errors.empty());
  EXPECT_NE(report.errors[0].message.find("80"), std::string::npos) << report.errors[0].message;
}

TEST_F(Library, ReviewWritesWhatItLists) {
  std::ofstream(folder / "points.csv") << "X,Y,kind\n500055,3999945,a\n500155,3999945,a\n500255,3999945,a\n"
                                          "500055,3999805,b\n500155,3999805,b\n500255,3999805,b\n";
  const delta::Settings settings{
      {},
      {"dataset.images=" + (stored / "image.tif").string(), "dataset.labels.files=" + (folder / "points.csv").string(),
       "dataset.labels.field=kind", "review.steps=2", "review.layers=suspect_labels"}};
  const delta::ReviewReport report = delta::review(settings, folder / "review.gpkg");
  GDALAllRegister();
  const GDALDatasetUniquePtr file(GDALDataset::Open((folder / "review.gpkg").c_str(), GDAL_OF_VECTOR));
  EXPECT_EQ(file->GetLayerByName("suspect_labels")->GetFeatureCount(), static_cast<GIntBig>(report.suspects.size()));
  EXPECT_NE(report.json.find("judged_pixels"), std::string::npos);
  EXPECT_THROW(delta::review(settings, folder / "review.gpkg"), delta::Failure);
}

TEST_F(Library, ReviewGivesThePlacesToLabel) {
  std::filesystem::copy_file(stored / "image.tif", folder / "more.tif");
  // The stored config validates on this ground, which would leave none to label.
  const delta::Settings settings{
      {},
      {"dataset.images=" + (stored / "image.tif").string(), "dataset.labels=" + (stored / "labels.tif").string(),
       "review.layers=label_next", "review.places=3", "review.place_size=10",
       "review.images=" + (folder / "more.tif").string()}};
  const delta::ReviewReport report = delta::review(settings, folder / "review.gpkg", stored / "model.delta");
  ASSERT_EQ(report.places.size(), 3U);
  EXPECT_EQ(report.places[0].image.filename(), "more.tif");
  EXPECT_EQ(report.places[0].rows, 10);
}

TEST_F(Library, AnExportedModelGivesTheSameMap) {
  const std::vector<float> image = pixels_of(stored / "image.tif");
  const delta::Array array{image.data(), 2, 32, 40};
  for (const char* name : {"m.onnx", "m.h5"}) {
    delta::export_model(stored / "model.delta", folder / name);
    EXPECT_EQ(delta::Model(folder / name).predict(array).classes,
              delta::Model(stored / "model.delta").predict(array).classes);
    EXPECT_THROW(delta::export_model(stored / "model.delta", folder / name), delta::Failure);
    delta::export_model(stored / "model.delta", folder / name, delta::Existing::overwrite);
  }
}

TEST_F(Library, AssessGivesAllGroundToTheOnlyTrueClass) {
  delta::draw_sample(stored / "labels.tif", folder / "points.gpkg", 20);
  GDALDatasetUniquePtr(GDALDataset::Open((folder / "points.gpkg").c_str(), GDAL_OF_VECTOR | GDAL_OF_UPDATE))
      ->ExecuteSQL("UPDATE sample SET reference = '80'", nullptr, nullptr);
  const delta::Assessment assessment = delta::assess(stored / "labels.tif", folder / "points.gpkg");
  ASSERT_EQ(assessment.classes.size(), 2U);
  const delta::ClassAssessment& rough = assessment.classes[1];
  constexpr double kScene = 320 * 400;  // square metres, but for the projection's scale
  EXPECT_NEAR(rough.area.value, kScene, kScene / 500);
  EXPECT_NEAR(assessment.accuracy.value, rough.mapped_area / rough.area.value, 1e-9);
  EXPECT_EQ(rough.users_accuracy.value().value, 1);
}

TEST_F(Library, ACancelledRunGoesOnToTheSameModel) {
  const delta::Settings settings{{stored / "config.yaml"}};
  double steps = 0;
  delta::set_progress_handler([&](const delta::ProgressUpdate& update) {
    if (update.unit != "steps" || update.done < 5 || steps > 0) return;
    steps = update.total;
    delta::cancel();
  });
  EXPECT_THROW(delta::train(settings, folder / "run"), delta::Cancelled);
  EXPECT_EQ(steps, 24);

  delta::cancel();  // of no call
  const std::vector<float> image = pixels_of(stored / "image.tif");
  const auto outputs = [&](const char* run) {
    const delta::Model model(delta::train(settings, folder / run));
    return model.predict({image.data(), 2, 32, 40}, delta::Probabilities::keep).values;
  };
  EXPECT_EQ(outputs("run"), outputs("undisturbed"));
  EXPECT_NE(messages.find("Resuming after step 5 "), std::string::npos) << messages;
}

TEST_F(Library, FailuresHaveACauseAndARemedy) {
  try {
    delta::train({.assignments = {"train.epoch=1"}}, folder / "run");
    FAIL();
  } catch (const delta::Failure& failure) {
    EXPECT_NE(std::string(failure.what()).find("train.epoch"), std::string::npos);
    EXPECT_NE(failure.hint().find("epochs"), std::string::npos);
  }
  EXPECT_THROW(delta::Model(folder / "absent.delta"), delta::Failure);
}

}  // namespace
