#include "formats/onnx/onnx.h"

namespace delta::ml::onnx {
namespace {

Error absent() { return Error("this build cannot read or write ONNX", "install libonnx-dev, and build delta again"); }

}  // namespace

std::optional<OwnExport> read_own_export(const std::filesystem::path&, const std::string&) { throw absent(); }
Model import_model(const std::filesystem::path&) { throw absent(); }
Model import_layers(const std::filesystem::path&) { throw absent(); }
std::string encode(const Model&, const Metadata&) { throw absent(); }

}  // namespace delta::ml::onnx
