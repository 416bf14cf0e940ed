// The keys that say what is trained, how, and for how long.
#pragma once

#include <array>

#include "config/config.h"
#include "delta/tensor/shape.h"
#include "ml/optimizers/schedule.h"
#include "ml/tasks/task.h"

namespace delta::ml {

enum class Keep { best, last, average };

void declare_training(config::Schema& schema);

namespace option {

extern const config::Option<std::array<int64_t, 2>> kTileSize;
extern const config::Option<std::string> kNetworkName;
extern const config::Option<std::string> kNetworkFile;
extern const config::Option<std::string> kEncoder;
extern const config::Option<bool> kAdaptBands;
extern const config::Option<std::vector<std::string>> kNetworkPath;
extern const config::Option<config::Value> kNetworkLayers;
extern const config::Option<config::Value> kNetworkParams;
extern const config::Option<config::Value> kTemplates;
extern const config::Option<bool> kPlan;
extern const config::Option<int64_t> kSeed;
extern const config::Option<int64_t> kBatchSize;
extern const config::Option<std::array<int64_t, 2>> kTileOverlap;
extern const config::Option<int64_t> kMaxTileOffset;
extern const config::Option<double> kRareShare;
extern const config::Option<config::Value> kLoss;
extern const config::Option<config::Value> kOptimizer;
extern const config::Option<config::Value> kMetrics;
extern const config::Option<config::Value> kCallbacks;
extern const config::Option<std::string> kResumeModel;
extern const config::Option<std::string> kInit;
extern const config::Option<bool> kDisableMixedPrecision;
extern const config::Option<DType> kPrecision;
extern const config::Option<std::array<int64_t, 2>> kStride;
extern const config::Option<int64_t> kEpochs;
extern const config::Option<int64_t> kStepsPerEpoch;
extern const config::Option<int64_t> kTotalSteps;
extern const config::Option<double> kTimeLimit;
extern const config::Option<Pacing> kPacing;
extern const config::Option<Keep> kKeep;
extern const config::Option<bool> kValidateFromTraining;
extern const config::Option<double> kValidationShare;
extern const config::Option<int64_t> kValidationSamples;
extern const config::Option<int64_t> kValidateEverySteps;
extern const config::Option<int64_t> kLeastValidationSteps;
extern const config::Option<int64_t> kValidationGap;
extern const config::Option<std::string> kSplitMethod;
extern const config::Option<int64_t> kFolds;
extern const config::Option<int64_t> kFold;
extern const config::Option<bool> kCalibrate;
extern const config::Option<double> kTemperature;
extern const config::Option<double> kMaskedShare;
extern const config::Option<int64_t> kMaskedPatchSize;

}  // namespace option
}  // namespace delta::ml
