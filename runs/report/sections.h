// The parts of a report that have a file of their own. Each is empty if the run has nothing to show in it.
#pragma once

#include "runs/folder/stored_run.h"
#include "runs/report/html.h"

namespace delta::ml {

// The status, the headline figures and a few plain sentences.
Html summary_section(const StoredRun& run);

// The table of classes and the confusion matrix. `purpose` is "validation" or "test".
Html score_section(const std::string& purpose, const Scoring& scoring, const imagery::ClassTable& classes);

// The loss, the scores and the user's metrics, the learning rate and the throughput.
Html curves_section(const StoredRun& run);

}  // namespace delta::ml
