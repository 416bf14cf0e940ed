// A fixture with folders of images and labels, and the settings that name them.
#pragma once

#include "ml/survey/survey.h"
#include "tests/support/checks.h"
#include "tests/support/rasters.h"

namespace delta::testing {

class DataFolder : public ::testing::Test {
 protected:
  DataFolder() {
    settings.images.selection.files = {folder / "images"};
    settings.labels.selection.files = {folder / "labels"};
  }

  void add(const std::string& name, const RasterRecipe& image, const RasterRecipe& labels) {
    write_raster(folder / "images" / (name + ".tif"), image);
    write_raster(folder / "labels" / (name + ".tif"), labels);
  }

  ml::Dataset survey() const { return survey_training_data(settings); }

  ScratchFolder folder;
  CapturedLog log;
  ml::DatasetSettings settings;
};

}  // namespace delta::testing
