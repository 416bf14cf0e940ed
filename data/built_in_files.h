// The files of this folder, compiled into the program.
#pragma once

#include <string_view>
#include <vector>

namespace delta::data {

struct BuiltInFile {
  std::string_view path;  // as "networks/unet.yaml"
  std::string_view text;
};

const std::vector<BuiltInFile>& built_in_files();

}  // namespace delta::data
