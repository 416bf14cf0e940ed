// What a model knows about its input imagery, and the preprocessing that training and prediction share.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "delta/tensor/random.h"
#include "imagery/rasters/band_matching.h"
#include "imagery/scenes/scene.h"
#include "ml/data/seen_pixels.h"

namespace delta::imagery {
struct BandPair;
}  // namespace delta::imagery

namespace delta::ml {

// Statistics are of the valid training pixels, after the files' declared scale and offset.
struct InputBand {
  int number = 1;    // in the training files, counted from 1
  std::string name;  // empty if they gave none
  double mean = 0;
  double deviation = 1;  // 0 for a band that was constant, which is fed as zero
  double minimum = 0;
  double maximum = 0;
  // After the preprocessing steps, if there are any.
  double mean_after_steps = 0;
  double deviation_after_steps = 1;
  // As in imagery::BandInfo.
  std::string common_name;
  std::string units;
  double wavelength = 0;
  bool has_default_color = false;

  bool operator==(const InputBand&) const = default;
};

bool is_band(const imagery::BandChoice& choice, const InputBand& band);

struct Preprocessing {
  imagery::PreprocessingSteps steps;
  bool standardised = false;  // after the steps
  // By band, what is subtracted and divided by; empty if they are to be those of the training data.
  std::vector<double> means;
  std::vector<double> deviations;
};

// Whether the two give a trained network the same input; noise is for training only.
bool same_in_prediction(Preprocessing first, Preprocessing second);
// What `scale` divides by when it is given no factor, and the error for the types that have none.
std::optional<double> default_scale(imagery::ImageType type);
Error no_default_scale();
// "divided by 1024, standardised"
std::string describe(const Preprocessing& preprocessing);

// What the network is fed for an invalid pixel: its band's mean, or the preprocessed nodata value.
enum class Fill { mean, nodata };

struct InputDescription {
  int file_bands = 0;            // bands in each training file, without an alpha band that is a mask; 0 if unknown
  std::vector<InputBand> bands;  // the network's input channels, in order
  imagery::ValidityRules validity;
  double pixel_size = 0;  // in metres; 0 if unknown
  // Values go through the steps, and are then standardised.
  imagery::PreprocessingSteps steps;
  bool standardised = true;
  Fill fill = Fill::mean;
  // For another program's model: a scale and offset that a file declares are not applied, and an alpha band can be
  // imagery.
  bool raw_values = false;
  imagery::Reading reading;
  std::vector<imagery::BandIndex> indices;  // the last of the bands
  std::vector<imagery::TrainedSource> sources;
  std::string grid;  // the source, or its band, whose pixels the scenes had
  // It was trained on STAC items, WorldView or Sentinel-2's band files, with only what their metadata lists.
  bool has_listed_values = false;
  std::optional<SeenPixels> seen;  // unset for a model of format 1, and for a foreign one

  // Those that are not indices.
  std::span<const InputBand> read_bands() const { return {bands.data(), bands.size() - indices.size()}; }

  Preprocessing preprocessing() const { return {steps, standardised}; }
  bool operator==(const InputDescription&) const = default;
};

// Radar has a direction, so it may not be turned. It is known by a polarisation in a band's name, as in "Sigma0_VV_db".
bool has_radar(const InputDescription& inputs);

// Has `inputs` preprocess like that. Throws Error if the means are for another number of bands.
void set_preprocessing(const Preprocessing& preprocessing, InputDescription& inputs);
// As same_in_prediction(), and with the same means and deviations if any are given.
bool agrees_with(const Preprocessing& given, const InputDescription& inputs);

// The last stage of preprocessing: the network is fed (value - shift) * gain. The gain of a constant band is 0.
struct Standardisation {
  float shift = 0;
  float gain = 1;
};
Standardisation standardisation_of(const InputDescription& inputs, size_t band);

// Where a band's values lie as the network is fed them.
struct BandSpread {
  float mean = 0;
  float deviation = 1;
};
std::vector<BandSpread> spreads_of(const InputDescription& inputs);

// What only a training sample undergoes.
struct TrainingChanges {
  float brightness = 1;           // a factor, between the steps and the standardisation
  RandomStream* noise = nullptr;  // for gauss_mult_noise
};

// Turns pixel-interleaved `values`, as a scene from open_for_model() gives them, into the network's input, in place.
void preprocess(const InputDescription& inputs, std::span<float> values, std::span<const uint8_t> valid,
                const TrainingChanges& changes = {});

// The steps alone. A source that is missing stays NaN.
void preprocess_steps(const InputDescription& inputs, std::span<float> values, std::span<const uint8_t> valid,
                      const TrainingChanges& changes = {});

// What to look for in an image.
imagery::WantedBands wanted_bands(const InputDescription& inputs);

// For `raw_values`.
void forget_declared_units(imagery::RasterInfo& info);

// The bands of a raster from which the model's indices are made, if `bands` are those that it reads.
std::vector<imagery::BandPair> index_pairs(const imagery::RasterInfo& info, const std::vector<int>& bands,
                                           const InputDescription& inputs, imagery::Alpha alpha);

// The scene of these bands of a raster, and then the indices.
imagery::Scene scene_with_indices(imagery::RasterInfo info, std::vector<int> bands, const InputDescription& inputs,
                                  const imagery::ValidityRules& rules,
                                  const std::shared_ptr<imagery::RasterCache>& cache);

// The settings with which to find and put together images for a model. Throws if a source has lost its mask.
imagery::ImageSettings for_model(imagery::ImageSettings settings, const InputDescription& inputs);

// Opens an image with the bands that a model needs, in its order.
imagery::Scene open_for_model(imagery::RasterInfo info, const InputDescription& inputs,
                              const std::shared_ptr<imagery::RasterCache>& cache);

}  // namespace delta::ml
