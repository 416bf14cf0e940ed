// What an ONNX file's metadata says about its model. QGIS's Deepness, Ultralytics and Hugging Face write such keys.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/onnx/file.h"
#include "ml/model/model.h"

namespace delta::ml::onnx {

struct StatedFacts {
  std::vector<imagery::ClassDeclaration> classes;  // by rising value
  std::optional<double> threshold;
  std::optional<Units> quantity;
  Preprocessing preprocessing;  // without steps if it is not stated
  double pixel_size = 0;        // in metres
  std::optional<int64_t> tile_size;
};

// Errors are clauses about the file.
StatedFacts read_metadata(const File& file, int64_t bands);

}  // namespace delta::ml::onnx
