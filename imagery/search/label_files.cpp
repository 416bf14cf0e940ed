#include "imagery/search/label_files.h"

#include <iterator>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/files/buckets.h"
#include "imagery/gdal/locations.h"
#include "imagery/vectors/vector_file.h"

namespace delta::imagery {
namespace {

namespace fs = std::filesystem;

bool is_geodatabase(const fs::path& path) {
  return extension_of(path.has_filename() ? path : path.parent_path()) == ".gdb";
}

FoundFiles find_vector_files(FileSelection selection, const Error& no_rasters) {
  if (!selection.extension.empty()) throw no_rasters;
  std::vector<std::string_view> extensions(std::begin(kVectorExtensions), std::end(kVectorExtensions));
  extensions.emplace_back(".csv");
  for (const std::string_view extension : extensions) {
    selection.extension = extension;
    try {
      return find_files(selection);
    } catch (const Error&) {
      continue;
    }
  }
  throw no_rasters;
}

}  // namespace

FoundFiles find_label_files(const FileSelection& selection) {
  if (selection.files.size() == 1 && is_geodatabase(selection.files[0])) {
    return {.files = {{.path = selection.files[0], .relative = selection.files[0].filename()}}};
  }
  FoundFiles found;
  try {
    found = find_files(selection);
  } catch (const BucketError&) {
    throw;
  } catch (const Error& error) {
    return find_vector_files(selection, error);
  }
  std::erase_if(found.files, [&](const FoundFile& file) {
    const std::string extension = extension_of(file.path);
    return !found.listed && (extension == ".shx" || extension == ".qix" || extension == ".sbn" || extension == ".sbx" ||
                             extension == ".qmd" || extension == ".qpj");
  });
  if (found.files.empty()) throw Error("the labels are only a Shapefile's companions", "name its .shp file");
  return found;
}

}  // namespace delta::imagery
