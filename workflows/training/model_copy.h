// The copy of a run's model that -o, or NASA DELTA's last word, asks for.
#pragma once

#include "ml/model/model.h"
#include "runs/folder/run_folder.h"
#include "runs/folder/run_mirror.h"
#include "workflows/training/train.h"

namespace delta::ml {

// Before any work: refuses a name that is unfit, unwritable, or taken by a file that this run did not write.
void check_model_copy(const TrainingRequest& request, const RunFolder& folder);

// Whether the run has written what the file now holds.
bool is_own_copy(const std::filesystem::path& path, const RunFolder& folder);

// Notes it in the folder's record first, so that a run which is killed now still knows the file for its own.
// `mirror` may be null.
void copy_model(const Model& model, const TrainingRequest& request, RunFolder& folder, RunMirror* mirror);

}  // namespace delta::ml
