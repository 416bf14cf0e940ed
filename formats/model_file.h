// Reads and writes a model in whichever format its file has.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "formats/keras/import.h"
#include "ml/model/model.h"

namespace delta::ml {

inline constexpr const char* kModelFileName = "model.delta";  // in a run folder

// Whether the name ends in .h5 or .hdf5.
bool names_hdf5(const std::filesystem::path& path);
bool names_onnx(const std::filesystem::path& path);

// In Keras's HDF5 format or as ONNX if its name says so, and otherwise in the .delta format. Equal models give equal
// bytes.
void save_model(const Model& model, const std::filesystem::path& path);
// The bytes that save_model() would write.
std::string encode_model(const Model& model, const std::filesystem::path& path);

// `path` is a .delta file, a Keras .h5 file, a SavedModel folder or a run folder, whatever its name, or an .onnx file.
// `describe` works out what the outputs of another program's Keras model mean. Most callers want nasa/load_model.h.
Model load_model(const std::filesystem::path& path, Model (*describe)(keras::Import));

// The ModelLoader of Pretrained layers. Of a foreign model it gives only the network and weights, so it also takes one
// that gives no map, such as an encoder.
Model load_for_reuse(const std::filesystem::path& path);

// The weights of an .h5 file, with or without a network, given to `network`'s layers in Keras's order and not by name.
Weights load_weights_in_order(const std::filesystem::path& path, const Network& network,
                              const std::vector<WeightDeclaration>& declarations);

}  // namespace delta::ml
