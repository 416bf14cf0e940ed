// A run as one HTML page, which needs no other file, no network and no script. docs/reports.md describes it.
#pragma once

#include <string>

#include "ml/report/samples.h"
#include "ml/runs/stored_run.h"

namespace delta::ml {

std::string render_report(const StoredRun& run, const SamplePictures& pictures = {});

}  // namespace delta::ml
