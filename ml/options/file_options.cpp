#include "ml/options/file_options.h"

namespace delta::ml {
namespace {

using config::Config;
using config::Option;

const Option<std::vector<std::string>> kFiles(config::one_or_more(config::path()),
                                              {.key = "files",
                                               .help = "Files, folders (searched to any depth) or globs.",
                                               .choice = "where"});
const Option<std::string> kDirectory(config::path(),
                                     {.key = "directory", .help = "A folder, in place of `files`.", .choice = "where"});
const Option<std::string> kFileList(config::path(),
                                    {.key = "file_list",
                                     .help = "A text file with a path on each line, in place of `files`.",
                                     .choice = "where"});
const Option<std::string> kExtension(
    config::text(),
    {.key = "extension", .help = "How names in a folder must end, such as `_mask.png`. Any of the type when unset."});

}  // namespace

const Option<imagery::ImageType> option::kType(
    config::named<imagery::ImageType>({{"tiff", imagery::ImageType::tiff},
                                       {"npy", imagery::ImageType::npy},
                                       {"landsat", imagery::ImageType::landsat},
                                       {"worldview", imagery::ImageType::worldview},
                                       {"sentinel1", imagery::ImageType::sentinel1}}),
    {.key = "type", .default_value = "tiff", .help = "The kind of files; `tiff` is any raster that GDAL opens."});

void declare_files(config::Schema& schema, const char* section) {
  schema.add(section, {&kFiles, &kDirectory, &kFileList, &kExtension, &option::kType});
  if (*section != '\0') schema.add_short_form(section, kFiles.key);
}

const char* source_of(const Config& config, const config::AnyOption& option, const char* section, const char* parent) {
  return config.is_set_by_user(option, section) ? section : parent;
}

imagery::FileSelection selection_of(const Config& config, const char* section, const char* parent) {
  imagery::FileSelection selection;
  if (const auto files = config.find(kFiles, section)) selection.files.assign(files->begin(), files->end());
  if (const auto directory = config.find(kDirectory, section)) selection.files = {*directory};
  selection.file_list = config.find(kFileList, section).value_or("");
  selection.extension = config.find(kExtension, source_of(config, kExtension, section, parent)).value_or("");
  if (selection.extension == "default") selection.extension.clear();
  selection.type = config.get(option::kType, source_of(config, option::kType, section, parent));
  return selection;
}

}  // namespace delta::ml
