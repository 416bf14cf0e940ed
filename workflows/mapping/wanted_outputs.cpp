#include "workflows/mapping/wanted_outputs.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/wording.h"
#include "ml/model/model.h"
#include "workflows/mapping/encodings.h"

namespace delta::ml {

void check_gives_classes(const Model& model, std::string_view flag) { model.output.task->require_classes(flag); }

void check_wanted(const Model& model, const ClassifyJob& job, const ClassifySettings& settings) {
  const bool wants_confidence = std::ranges::count(job.rasters, Encoding::confidence, &OutputRaster::encoding) > 0;
  const std::pair<bool, const char*> needs_classes[] = {{wants_confidence, "--confidence"},
                                                        {!job.polygons.empty(), "--polygons"},
                                                        {!job.quicklook.empty(), "--quicklook"},
                                                        {settings.min_area.has_value(), "--min-area"}};
  for (const auto& [is_wanted, flag] : needs_classes) {
    if (is_wanted) check_gives_classes(model, flag);
  }
  if (model.output.task->units() != nullptr) {
    if (job.rasters.front().encoding != Encoding::map) {
      throw Error("NASA DELTA's outputs hold classes, and this model gives a quantity", "name its map with -o");
    }
    if (job.rasters.size() > 1) check_gives_classes(model, "--probabilities");
  }
  if (!wants_confidence || has_confidence(model)) return;
  throw Error("--confidence needs probabilities, and this model was trained towards other values",
              "--probabilities writes its outputs as they are");
}

}  // namespace delta::ml
