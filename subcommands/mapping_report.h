// What `delta classify` and `delta evaluate` print once the images are done.
#pragma once

#include <string>

#include "workflows/mapping/classify.h"

namespace delta::cli {

// The scores, or else the ground that each class covers; empty if there are neither.
std::string mapping_text(const ml::ClassifyResult& result);
config::Value mapping_fields(const ml::ClassifyResult& result);

}  // namespace delta::cli
