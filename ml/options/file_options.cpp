#include "ml/options/file_options.h"

#include <cmath>

#include "base/wording.h"

namespace delta::ml {
namespace {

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

imagery::NodataValue read_nodata(const config::Value& value) {
  using Source = imagery::NodataValue::Source;
  const std::string word = lower_case(value.text());
  if (word == "none") return {Source::none};
  if (word == "file") return {Source::file};
  // Values that are not finite are invalid whatever nodata is.
  if (word == "nan" || (value.is_numeric() && !std::isfinite(value.number()))) return {Source::none};
  return {Source::given, config::number().read(value)};
}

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

imagery::FileSelection selection_of(const Section& section) {
  const Section own{section.config, section.name};
  const std::vector<std::string> files = own.find(kDirectory) ? std::vector{own.get(kDirectory)} : own.get(kFiles);
  const std::string extension = section.get(kExtension);
  return {{files.begin(), files.end()},
          own.get(kFileList),
          extension == "default" ? "" : extension,
          section.get(option::kType)};
}

config::Type<imagery::NodataValue> nodata_type() {
  return {{"a number, none or file", config::shape("{anyOf: [{type: number}, {enum: [none, file, nan]}]}")},
          read_nodata};
}

}  // namespace delta::ml
