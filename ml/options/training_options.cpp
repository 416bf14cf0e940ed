#include "ml/options/training_options.h"

namespace delta::ml {
namespace {

using config::Option;
using config::Value;

constexpr int64_t kMostSteps = 1'000'000'000;
constexpr int64_t kLongestSide = 65'536;

}  // namespace

namespace option {

const Option<std::array<int64_t, 2>> kTileSize(config::integer_pair(1, kLongestSide),
                                               {.key = "io.tile_size",
                                                .help = "Rows and columns of a training tile. Fitted when unset."});

const Option<std::string> kNetworkName(config::text(), {.key = "train.network.name",
                                                        .help = "A built-in network; `unet` when no network is given.",
                                                        .choice = "network"});
const Option<std::string> kNetworkFile(config::path(), {.key = "train.network.yaml_file",
                                                        .help = "A file that holds a network.",
                                                        .choice = "network"});
const Option<std::string> kEncoder(config::path(),
                                   {.key = "train.network.encoder",
                                    .help = "A pretrained encoder's file, onto which a U-Net's decoder is built.",
                                    .choice = "network"});
const Option<bool> kAdaptBands(config::boolean(), {.key = "train.network.adapt_bands",
                                                   .default_value = false,
                                                   .help = "Adapts the first layer of the encoder, or of a foreign "
                                                           "model given to --init, to the images' number of bands."});
const Option<std::vector<std::string>> kNetworkPath(config::one_or_more(config::path()),
                                                    {.key = "general.network_path",
                                                     .help = "Folders in which a network's file is looked up."});
const Option<Value> kNetworkLayers(config::any("a list of layers"), {.key = "train.network.layers",
                                                                     .help = "A network, written in place.",
                                                                     .choice = "network",
                                                                     .expands_later = true});
const Option<Value> kNetworkParams(config::any_map("a map of names to values"),
                                   {.key = "train.network.params",
                                    .help = "Values for the names that the network's layers use.",
                                    .merges = true,
                                    .expands_later = true});
const Option<Value> kTemplates(
    config::any_map("a map of names to lists of layers"),
    {.key = "templates", .help = "Lists of layers that are used like a layer.", .merges = true, .expands_later = true});

const Option<bool> kPlan(config::boolean(),
                         {.key = "train.plan",
                          .help = "Whether delta plans the recipe. When unset, it does for built-in networks only."});
const Option<int64_t> kSeed(config::integer(0), {.key = "train.seed",
                                                 .default_value = 0,
                                                 .help = "Decides first weights, tile order, augmentation and dropout.",
                                                 .flag = "--seed"});
const Option<int64_t> kBatchSize(config::integer(1, 1'000'000), {.key = "train.batch_size",
                                                                 .help = "Tiles in each step. Fitted when unset.",
                                                                 .flag = "--batch-size"});
const Option<std::array<int64_t, 2>> kTileOverlap(
    config::integer_pair(0, kLongestSide), {.key = "train.tile_overlap",
                                            .default_value = 0,
                                            .help = "Rows and columns that the outputs of neighbouring tiles share."});
const Option<int64_t> kMaxTileOffset(config::integer(0, kLongestSide),
                                     {.key = "train.max_tile_offset",
                                      .default_value = 0,
                                      .help = "The most pixels by which the grid of tiles moves in each epoch."});
const Option<double> kRareShare(
    config::number({.low = 0, .high = 0.9}),
    {.key = "train.rare_share",
     .default_value = 0,
     .help = "The share of samples that are placed on classes with under 1% of the labelled pixels."});
const Option<Value> kLoss(config::any("a loss, or a list of them"),
                          {.key = "train.loss",
                           .default_value = "sparse_categorical_crossentropy",
                           .help = "What training lowers. A list is summed."});
const Option<Value> kOptimizer(config::any("an optimizer"), {.key = "train.optimizer",
                                                             .default_value = "Adam",
                                                             .help = "One of Keras's optimizers, with its arguments."});
const Option<Value> kMetrics(config::any("a list of metrics"),
                             {.key = "train.metrics",
                              .help = "Figures to report besides the loss, in training and validation."});
const Option<Value> kCallbacks(config::any("a list of callbacks"),
                               {.key = "train.callbacks",
                                .help = "Rules that steer the run, such as `EarlyStopping`."});
const Option<std::string> kResumeModel(
    config::path(),
    {.key = "train.resume_model",
     .help = "Starts from this model. An .h5 file gives the config's network its weights; any other replaces it.",
     .flag = "--resume",
     .choice = "start"});
const Option<std::string> kInit(config::path(), {.key = "train.init",
                                                 .help = "Fine-tunes this model, whose classes may differ.",
                                                 .flag = "--init",
                                                 .choice = "start"});
const Option<bool> kDisableMixedPrecision(config::boolean(),
                                          {.key = "train.disable_mixed_precision",
                                           .default_value = false,
                                           .help = "Computes in float32 only, as a CPU does in any case.",
                                           .flag = "--disable-mixed-precision"});
const Option<DType> kPrecision(
    config::named<DType>({{"float32", DType::f32}, {"float16", DType::f16}, {"bfloat16", DType::bf16}}),
    {.key = "train.precision",
     .help = "Of the convolutions, in classifying too. By default it follows the GPU; a CPU has only float32."});
const Option<std::array<int64_t, 2>> kStride(
    config::integer_pair(1, kLongestSide),
    {.key = "train.stride", .help = "Rows and columns between the chunks of a network with a fixed input size."});

const Option<int64_t> kEpochs(config::integer(1, kMostSteps), {.key = "train.epochs",
                                                               .help = "The length of the run in epochs.",
                                                               .flag = "--epochs",
                                                               .choice = "length"});
const Option<int64_t> kStepsPerEpoch(
    config::integer(0, kMostSteps),
    {.key = "train.steps",
     .help = "Steps in each epoch; one pass over the tiles when unset. 0 only validates.",
     .flag = "--steps"});
const Option<int64_t> kTotalSteps(config::integer(1), {.key = "train.total_steps",
                                                       .help = "The length of the run in steps, in place of epochs.",
                                                       .choice = "length"});
const Option<double> kTimeLimit(config::duration(), {.key = "train.time_limit",
                                                     .help = "Fits the number of steps to a time, such as 5m.",
                                                     .flag = "--time-limit"});
const Option<Pacing> kPacing(
    pacing_type(),
    {.key = "train.pacing", .help = "What a time limit decided. delta writes it, so that the config repeats the run."});
const Option<Keep> kKeep(config::named<Keep>({{"best", Keep::best}, {"last", Keep::last}, {"average", Keep::average}}),
                         {.key = "train.keep",
                          .default_value = "last",
                          .help = "Which weights are saved: those with the best validation mean IoU, the last, or an "
                                  "average over the end of the run."});
const Option<bool> kCalibrate(config::boolean(),
                              {.key = "train.calibrate",
                               .default_value = false,
                               .help = "Fits the model's confidence to its accuracy on the validation data."});
const Option<double> kTemperature(
    config::number({.low = 0.25, .high = 4}),
    {.key = "train.temperature",
     .help = "Divides the saved model's logits, in place of a temperature that is fitted."});
const Option<double> kMaskedShare(config::number({.low = 0, .high = 0.95}),
                                  {.key = "train.masking.share",
                                   .default_value = 0,
                                   .help = "The share of each tile that an autoencoder must restore unseen."});
const Option<int64_t> kMaskedPatchSize(config::integer(1, kLongestSide),
                                       {.key = "train.masking.patch_size",
                                        .default_value = 16,
                                        .help = "The side of the squares that are hidden, in pixels."});

const Option<bool> kValidateFromTraining(
    config::boolean(), {.key = "train.validation.from_training",
                        .default_value = false,
                        .help = "Holds training ground out for validation, unless validation images are named."});
const Option<double> kValidationShare({config::number({.low = 0, .high = 0.5, .excludes_low = true})},
                                      {.key = "train.validation.share",
                                       .default_value = 0.1,
                                       .help = "The share of labelled pixels that `from_training` holds out.",
                                       .choice = "amount"});
const Option<int64_t> kValidationSamples(config::integer(1), {.key = "train.validation.steps",
                                                              .help = "The same as a number of tiles or chunks.",
                                                              .choice = "amount"});
const Option<int64_t> kValidateEverySteps(config::integer(1),
                                          {.key = "train.validation.every_steps",
                                           .help = "Steps between validations. Fitted when unset."});
const Option<int64_t> kLeastValidationSteps(
    config::integer(0, 1'000'000'000),
    {.key = "train.validation.min_steps",
     .help = "The least number of steps between validations; 0 validates only at the end.",
     .flag = "--min_eval_frequency"});
const Option<int64_t> kValidationGap(config::integer(0, 4096),
                                     {.key = "train.validation.gap",
                                      .default_value = 0,
                                      .help = "Training labels this near to held-out pixels are not used."});
const Option<std::string> kSplitMethod(
    config::one_of({"balanced", "shuffled"}),
    {.key = "train.validation.method",
     .default_value = "balanced",
     .help = "How ground is held out. `shuffled` heeds no class's share, and repeats "
             "a run whose saved config lacks this key."});
const Option<int64_t> kFolds(config::integer(2, 100),
                             {.key = "train.validation.folds",
                              .help = "Cross-validates: trains this many models, each without one part of the labels. "
                                      "With -o, one more then learns from all.",
                              .flag = "--folds"});
const Option<int64_t> kFold(config::integer(1, 100), {.key = "train.validation.fold",
                                                      .help = "Trains only the model of this fold, counted from 1.",
                                                      .flag = "--fold"});

}  // namespace option

void declare_training(config::Schema& schema) {
  using namespace option;
  schema.add("", {&kTileSize, &kNetworkName, &kNetworkFile, &kNetworkLayers, &kNetworkParams, &kPlan, &kSeed});
  schema.add("", {&kBatchSize, &kTileOverlap, &kMaxTileOffset, &kRareShare, &kLoss, &kOptimizer});
  schema.add("", {&kMetrics, &kCallbacks});
  declare_task_options(schema, "train.");
  schema.add("", {&kResumeModel, &kInit, &kDisableMixedPrecision, &kPrecision, &kStride});
  schema.add("", {&kEpochs, &kStepsPerEpoch, &kTotalSteps, &kTimeLimit, &kPacing, &kKeep, &kCalibrate, &kMaskedShare,
                  &kMaskedPatchSize});
  schema.add("", {&kValidateFromTraining, &kValidationShare, &kValidationSamples, &kValidateEverySteps});
  schema.add("", {&kValidationGap, &kSplitMethod, &kFolds, &kFold, &kTemperature});
  schema.add("", {&kNetworkPath, &kEncoder, &kAdaptBands});
  schema.add_short_form("train.network", "name");
}

}  // namespace delta::ml
