// What `delta data` prints.
#pragma once

#include <optional>
#include <string>

#include "workflows/inspection/target_batch.h"

namespace delta::ml {

struct BatchReport {
  const Subject& subject;
  Target target;
  const Batch& batch;
  std::optional<Assembly> assembly;
  std::string sheet;  // the picture's path
};

std::string batch_text(const BatchReport& report);
config::Value batch_fields(const BatchReport& report);

}  // namespace delta::ml
