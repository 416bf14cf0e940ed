// What is fuzzed: each parser that delta has of its own.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace delta::fuzz {

struct Target {
  std::string name;
  // May throw Error, and nothing else.
  void (*read)(std::string_view input);
  // Inputs to start from, of which at least one is read without an error.
  std::vector<std::string> (*seeds)();
};

std::vector<Target> text_targets();
std::vector<Target> model_targets();
std::vector<Target> imagery_targets();

const std::vector<Target>& all_targets();

// Whether the input was taken, and not refused with an Error.
bool accepts(const Target& target, std::string_view input);

// For readers of files. The folder is removed at the end of the process.
const std::filesystem::path& scratch_folder();
std::filesystem::path write_scratch(const std::filesystem::path& name, std::string_view bytes);

// The files of a folder of the source tree, and the contents of those with this extension.
std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder);
std::vector<std::string> contents_of_all(const std::filesystem::path& folder, std::string_view extension);

}  // namespace delta::fuzz
