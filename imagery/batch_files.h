// Finds the files of a batch, which goes on past a bad one.
#pragma once

#include "imagery/files.h"

namespace delta::imagery {

// As find_files(), but a name that gives no file, or a folder that cannot be listed, is kept as a file whose
// read_info() throws the fault. Throws if nothing else is found.
FoundFiles find_batch_files(const FileSelection& selection);

}  // namespace delta::imagery
