// Describes the files that a scene's map goes to, and what scores it on the way.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "imagery/maps/map_writer.h"
#include "ml/data/dataset.h"
#include "ml/metrics/confusion.h"
#include "ml/prediction/tiling.h"

namespace delta::ml {

// How a raster holds a model's outputs.
struct RasterEncoding {
  int id = 0;  // goes into the files' stamps, so each encoding keeps its own
  std::vector<std::string> bands;
  imagery::Storage storage = imagery::Storage::float32;
  // Gives the bands of a piece that has valid pixels, with its labels if it is scored. Empty to store the outputs.
  std::function<void(const MapPiece&, std::span<const int32_t> truth, std::vector<float>& values)> encode;
};

// `map` holds class values, or the outputs of a model without classes.
enum class Content { map, probabilities, confidence, errors, novelty, confusion, polygons, quicklook };

struct OutputFile {
  std::filesystem::path path;
  Content content = Content::map;
  std::optional<RasterEncoding> encoding;  // in place of the usual one for its content
  bool replaces_own = false;               // needs no --overwrite to replace a file that is as delta wrote it

  bool is_raster() const { return content <= Content::novelty; }
};

// Scores maps against labels while they are made, one image after another.
class MapScorer {
 public:
  virtual ~MapScorer() = default;

  // Null for an image without labels.
  virtual const LabelledScene* labels_of(const std::filesystem::path& image) const = 0;
  virtual void start(const LabelledScene& scene) = 0;
  // For each piece that has valid pixels. Gives its labels, which last until the next call.
  virtual std::span<const int32_t> add(const MapPiece& piece) = 0;
  // Writes the confusion matrix, if that is among the image's files. The others are in place by now.
  virtual void finish(std::span<const OutputFile> files) = 0;

  // Of all images.
  virtual ConfusionMatrix overall() const = 0;
  virtual std::string report() const = 0;
};

}  // namespace delta::ml
