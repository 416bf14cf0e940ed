// NASA DELTA's scores of maps: over all images, and within the polygons of their region files.
#pragma once

#include <memory>

#include "config/config.h"
#include "ml/model/model.h"
#include "ml/prediction/map_files.h"
#include "ml/survey/survey.h"

namespace delta::ml::nasa {

// Surveys the labels and reads every region file, to refuse a bad one early. Keeps a reference to the model. Its report
// is the text of the results file: the unnamed polygons, the regions, and last the whole set.
std::unique_ptr<MapScorer> make_region_scorer(const config::Config& config, const DatasetSettings& data,
                                              const Model& model);

}  // namespace delta::ml::nasa
