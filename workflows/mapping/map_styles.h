// Gives an image's outputs their styles for QGIS.
#pragma once

#include "imagery/scenes/scene.h"
#include "workflows/mapping/map_job.h"

namespace delta::ml {

// For outputs that are in place. A style follows from the model alone, so that the maps of a batch match. Throws
// WriteFailure.
void write_styles(const MapJob& job, const Model& model, const imagery::Scene& scene);

}  // namespace delta::ml
