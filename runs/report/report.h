// A run as one HTML page, which needs no other file, no network and no script. docs/reports.md describes it.
#pragma once

#include <string>

#include "runs/folder/stored_run.h"
#include "runs/report/samples.h"

namespace delta::ml {

std::string render_report(const StoredRun& run, const SamplePictures& pictures = {});

}  // namespace delta::ml
