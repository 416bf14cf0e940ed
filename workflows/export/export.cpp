#include "workflows/export/export.h"

#include <fmt/core.h>

#include "base/files/atomic_file.h"
#include "base/files/places.h"
#include "base/wording.h"
#include "nasa/load_model.h"
#include "workflows/mapping/model_config.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

void check_target(const fs::path& model, const fs::path& output, bool overwrite) {
  if (!names_hdf5(output) && !names_onnx(output) && lower_case(output.extension().string()) != ".delta") {
    throw UsageError(fmt::format("the name '{}' does not say which format to write", output.string()),
                     "end it in .delta, .h5 or .onnx");
  }
  std::error_code absent;
  if (fs::equivalent(model, output, absent) || identity_of(model) == identity_of(output)) {
    throw Error(fmt::format("'{}' is the model itself", output.string()), "name another output");
  }
  check_output(output, overwrite);
}

}  // namespace

ExportResult export_model(const ExportRequest& request) {
  check_target(request.model, request.output, request.overwrite);
  const Model model = request.config ? load_model_for(request.model, *request.config) : load_model(request.model);
  save_model(model, request.output);
  return {.needs_config = model.is_foreign};
}

}  // namespace delta::ml
