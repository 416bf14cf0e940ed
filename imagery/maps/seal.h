// Tells whether a file is still as delta wrote it. A stamp cannot, since it outlasts edits and is handed on to copies.
#pragma once

#include <filesystem>
#include <string_view>

#include "base/files/atomic_file.h"

namespace delta::imagery {

// Sets the last digits of the time of change to a hash of the others and of the size, which any later write undoes.
// That needs no reading, and suits every format. The file must be whole, and not yet committed.
void seal(const AtomicFile& file);
void write_sealed_file(const std::filesystem::path& path, std::string_view bytes);

// Whether the file and those that belong to it are untouched since seal(). A file system with coarse times, or a copy
// that does not keep them, gives false, which errs on the safe side.
bool is_sealed(const std::filesystem::path& path);

// As check_output(), for a file that may be replaced if it is still sealed.
void check_sealed_output(const std::filesystem::path& path, bool overwrite);

}  // namespace delta::imagery
