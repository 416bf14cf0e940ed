// Keeps the files that training is told to write over, but did not write.
#pragma once

#include <filesystem>
#include <string_view>

#include "runs/folder/run_folder.h"

namespace delta::ml {

// The first free one of NAME.bak, NAME.2.bak and so on.
std::filesystem::path free_backup_name(const std::filesystem::path& path);

// Copies the file at `path`, or renames the folder, if anything is there. No backup is ever replaced.
void keep_backup(const std::filesystem::path& path);

// For a callback's file. What was there is kept, unless this run wrote it or `bytes` only add to it.
void write_keeping_backup(const std::filesystem::path& path, std::string_view bytes, RunFolder& folder);

}  // namespace delta::ml
