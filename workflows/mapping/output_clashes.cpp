// Finds all that a batch reads, so that no output replaces any of it.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/files/places.h"
#include "imagery/gdal/locations.h"
#include "imagery/scenes/composite.h"
#include "imagery/search/pairing.h"
#include "imagery/search/stamp.h"
#include "workflows/mapping/outputs.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

// What a VRT or a mosaic reads cannot be told from its name.
void add_files_behind(const imagery::FoundFile& image, std::set<fs::path>& inputs) {
  std::error_code not_local;
  const fs::path& name = image.path;
  const bool is_plain_file =
      (is_bucket_url(name) ? imagery::has_raster_extension(name) : fs::is_regular_file(name, not_local)) &&
      !image.is_joined && imagery::extension_of(name) != ".vrt";
  if (is_plain_file || imagery::is_url(name)) return;
  try {
    for (const fs::path& source : imagery::files_behind(image.read_info())) inputs.insert(identity_of(source));
  } catch (const Error&) {
    // It is reported when its turn comes.
  }
}

// One name at a time, so that one which is missing hides no other. No server is asked, unless an output lies in a
// bucket.
std::vector<imagery::FoundFile> local_files_of(const imagery::FileSelection& selection, bool are_labels,
                                               bool in_buckets) {
  std::vector<imagery::FoundFile> files;
  const auto add = [&](std::vector<fs::path> names, const fs::path& list) {
    const imagery::FileSelection part{std::move(names), list, selection.extension, selection.type};
    try {
      std::ranges::move((are_labels ? imagery::find_label_files(part) : imagery::find_files(part)).files,
                        std::back_inserter(files));
    } catch (const Error&) {
      // Data that this command does not read need not be on this machine.
    }
  };
  for (const fs::path& name : selection.files) {
    if (!imagery::is_url(name) && (in_buckets || !is_bucket_url(name))) add({name}, {});
  }
  if (selection.file_list.empty() || (is_bucket_url(selection.file_list) && !in_buckets)) return files;
  add({}, selection.file_list);
  files.push_back({selection.file_list});
  return files;
}

void add_named_inputs(const ProtectedInputs& named, const std::set<fs::path>& outputs, std::set<fs::path>& inputs) {
  for (const bool are_labels : {false, true}) {
    for (const imagery::FileSelection& selection : are_labels ? named.labels : named.images) {
      for (const imagery::FoundFile& file :
           local_files_of(selection, are_labels, std::ranges::any_of(outputs, is_bucket_url))) {
        const fs::path identity = identity_of(file.path);
        // Earlier outputs are left out of the images, but a map may serve as labels.
        if (outputs.contains(identity) && (are_labels || !imagery::read_stamp(file.path))) inputs.insert(identity);
        if (imagery::extension_of(file.path) == ".vrt") add_files_behind(file, inputs);
      }
    }
  }
}

}  // namespace

void check_clashes(const std::vector<MapJob>& jobs, const OutputRequest& request) {
  constexpr std::array kContents = {"map",     "probabilities",    "confidence", "errors",
                                    "novelty", "confusion matrix", "polygons",   "quick-look"};
  // Each with what it is, in words.
  std::vector<std::pair<fs::path, std::string>> outputs;
  for (const auto& [image, files] : jobs) {
    for (const OutputFile& file : files) {
      outputs.emplace_back(file.path, fmt::format("the {} of '{}'", kContents.at(static_cast<size_t>(file.content)),
                                                  image.path.string()));
    }
  }
  if (!request.areas.empty()) outputs.emplace_back(request.areas, "the areas");

  std::set<fs::path> inputs;
  for (const fs::path& file : request.inputs.files) inputs.insert(identity_of(file));
  // Opening every image is slow, and an output that does not exist is no input.
  std::set<fs::path> existing;
  for (const auto& [output, content] : outputs) {
    if (is_file(output)) existing.insert(identity_of(output));
  }
  if (!existing.empty()) add_named_inputs(request.inputs, existing, inputs);
  for (const MapJob& job : jobs) {
    if (!job.image.is_joined) inputs.insert(identity_of(job.image.path));
    if (!existing.empty()) add_files_behind(job.image, inputs);
  }
  std::map<fs::path, std::string> contents;
  for (const auto& [output, content] : outputs) {
    const fs::path identity = identity_of(output);
    if (inputs.contains(identity)) {
      throw Error(fmt::format("{} would replace '{}', which is an input", content, output.string()),
                  "name another output");
    }
    if (const auto [earlier, is_new] = contents.emplace(identity, content); !is_new) {
      throw Error(fmt::format("{} and {} would both be written to '{}'", earlier->second, content, output.string()),
                  "name different outputs, keep their folders apart with --basedir, or classify them in separate runs");
    }
  }
}

}  // namespace delta::ml
