#include "tests/fuzz/targets.h"

#include <algorithm>

#include "imagery/gdal/gdal_store.h"
#include "tests/support/checks.h"
// An input may name a bucket, which must lead nowhere.
#include "tests/support/clean_environment.h"

namespace delta::fuzz {
namespace {

namespace fs = std::filesystem;

const testing::ScratchFolder& scratch() {
  static const testing::ScratchFolder folder;
  return folder;
}

}  // namespace

const std::vector<Target>& all_targets() {
  static const std::vector<Target> targets = [] {
    use_object_store(imagery::gdal_object_store());
    log::redirect([](std::string_view) {});
    std::vector<Target> all;
    for (const auto family : {text_targets, model_targets, imagery_targets}) {
      for (Target& target : family()) all.push_back(std::move(target));
    }
    return all;
  }();
  return targets;
}

bool accepts(const Target& target, std::string_view input) {
  try {
    target.read(input);
    return true;
  } catch (const Error&) {
    return false;
  }
}

const fs::path& scratch_folder() { return scratch().path(); }

fs::path write_scratch(const fs::path& name, std::string_view bytes) {
  // Some file systems write a file out at once if it is truncated and filled again.
  fs::remove(scratch() / name);
  return scratch().write(name, bytes);
}

std::vector<fs::path> files_in(const fs::path& folder) {
  std::error_code absent;
  std::vector<fs::path> files(fs::directory_iterator(DELTA_SOURCE_FOLDER / folder, absent), {});
  std::ranges::sort(files);
  return files;
}

std::vector<std::string> contents_of_all(const fs::path& folder, std::string_view extension) {
  std::vector<std::string> contents;
  for (const fs::path& file : files_in(folder)) {
    if (file.extension() == extension) contents.push_back(testing::contents_of(file));
  }
  return contents;
}

}  // namespace delta::fuzz
