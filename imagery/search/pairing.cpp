#include "imagery/search/pairing.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "base/collect.h"
#include "base/error.h"
#include "base/files/buckets.h"
#include "base/log.h"
#include "base/wording.h"
#include "imagery/gdal/locations.h"
#include "imagery/grids/grid_mapping.h"
#include "imagery/vectors/vector_file.h"

namespace delta::imagery {
namespace {

using Keys = std::vector<std::string>;  // one for each file
using Tokens = std::vector<std::string>;

// From the strictest to the loosest.
enum class NameRule { whole_name, without_shared_words, without_shared_tokens };

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_separator(char letter) { return std::string_view("/_-. ").find(letter) != std::string_view::npos; }

std::string name_without_extension(const FoundFile& file, const std::string& extension) {
  std::string name = file.relative.generic_string();
  if (extension.empty() || !lower_case(name).ends_with(lower_case(extension))) {
    fs::path stem = fs::path(file.relative).replace_extension();
    return (lower_case(stem.extension().string()) == ".tar" ? stem.replace_extension() : stem).generic_string();
  }
  name.resize(name.size() - extension.size());
  if (name.ends_with('.')) name.pop_back();
  return name;
}

// Words in lower case, and numbers without leading zeros.
Tokens split_into_tokens(const std::string& name) {
  Tokens tokens;
  char previous = '/';
  for (const char letter : lower_case(name)) {
    if (!is_separator(letter)) {
      if (is_separator(previous) || is_digit(previous) != is_digit(letter)) tokens.emplace_back();
      if (tokens.back() == "0") tokens.back().clear();
      tokens.back() += letter;
    }
    previous = letter;
  }
  return tokens;
}

void remove_shared_tokens(std::vector<Tokens>& names, bool numbers_too) {
  for (const std::string& token : Tokens(names.front())) {
    const auto has_it = [&](const Tokens& name) { return std::ranges::count(name, token) > 0; };
    if (!std::ranges::all_of(names, has_it) || (is_digit(token[0]) && !numbers_too)) continue;
    for (Tokens& name : names) name.erase(std::ranges::find(name, token));
  }
}

Keys keys_of(const FoundFiles& found, NameRule rule) {
  Keys keys =
      collect(found.files, [&](const FoundFile& file) { return name_without_extension(file, found.extension); });
  if (rule == NameRule::whole_name) return keys;
  std::vector<Tokens> names = collect(keys, split_into_tokens);
  remove_shared_tokens(names, rule == NameRule::without_shared_tokens);
  return collect(names, [](const Tokens& name) { return join(name, " "); });
}

// For each image, the label files that a rule gives it.
using Matches = std::vector<std::vector<size_t>>;

Matches match(const FoundFiles& images, const FoundFiles& labels, NameRule rule) {
  std::map<std::string, std::vector<size_t>> labels_by_key;
  const Keys label_keys = keys_of(labels, rule);
  for (size_t index = 0; index < label_keys.size(); ++index) labels_by_key[label_keys[index]].push_back(index);
  return collect(keys_of(images, rule), [&](const std::string& key) { return labels_by_key[key]; });
}

int64_t count_unmatched(const Matches& matches) { return std::ranges::count(matches, Matches::value_type{}); }

Matches best_matches(const FoundFiles& images, const FoundFiles& labels) {
  Matches best = match(images, labels, NameRule::whole_name);
  for (const NameRule rule : {NameRule::without_shared_words, NameRule::without_shared_tokens}) {
    Matches matches = match(images, labels, rule);
    if (count_unmatched(matches) < count_unmatched(best)) best = std::move(matches);
  }
  return best;
}

void report_unmatched(const FoundFiles& images, const FoundFiles& labels, const Matches& matches, Unpaired unpaired) {
  const int64_t count = count_unmatched(matches);
  if (count == 0) return;
  const auto first = std::find(matches.begin(), matches.end(), Matches::value_type{}) - matches.begin();
  const std::string example = images.files[first].path.string();
  if (count == std::ssize(matches)) {
    throw Error(fmt::format("no image has a label file of a matching name: the images are named like '{}' and the "
                            "labels like '{}'",
                            example, labels.files.front().path.string()),
                "name them alike, or set labels.pair_by: position to pair them in order");
  }
  report_images_without_labels(count, std::ssize(matches), example, unpaired);
}

std::vector<FilePair> pair_by_name(const FoundFiles& images, const FoundFiles& labels, const Matches& matches,
                                   Unpaired unpaired) {
  report_unmatched(images, labels, matches, unpaired);
  std::vector<FilePair> pairs;
  std::map<size_t, fs::path> image_of_labels;
  for (size_t index = 0; index < matches.size(); ++index) {
    if (matches[index].empty()) continue;
    const FilePair pair{images.files[index], labels.files[matches[index][0]].path};
    if (matches[index].size() > 1) {
      throw Error(fmt::format("both '{}' and '{}' could be the labels of '{}'", pair.labels.string(),
                              labels.files[matches[index][1]].path.string(), pair.image.path.string()),
                  "choose one kind with labels.extension, or list the files");
    }
    if (const auto [earlier, is_new] = image_of_labels.emplace(matches[index][0], pair.image.path); !is_new) {
      throw Error(fmt::format("'{}' could be the labels of both '{}' and '{}'", pair.labels.string(),
                              earlier->second.string(), pair.image.path.string()),
                  "choose one kind with images.extension, or list the files");
    }
    pairs.push_back(pair);
  }
  const auto differs = [](const FilePair& pair) {
    return public_name(pair.image.path).stem() != public_name(pair.labels).stem();
  };
  if (const auto example = std::ranges::find_if(pairs, differs); example != pairs.end()) {
    log::note(fmt::format("Pairing by name, such as '{}' with '{}' [labels.pair_by]",
                          public_name(example->image.path).filename().string(),
                          public_name(example->labels).filename().string()));
  }
  if (const int64_t spare = std::ssize(labels.files) - std::ssize(pairs); spare > 0) {
    log::note(fmt::format("No image was found for {}", count_of(spare, "label file")));
  }
  return pairs;
}

std::vector<FilePair> pair_by_position(const FoundFiles& images, const FoundFiles& labels) {
  if (images.files.size() != labels.files.size()) {
    throw Error(fmt::format("{} cannot be paired by position with {}", count_of(std::ssize(images.files), "image"),
                            count_of(std::ssize(labels.files), "label file")),
                "give one label file for each image, or set labels.pair_by: name");
  }
  std::vector<FilePair> pairs;
  for (size_t index = 0; index < images.files.size(); ++index) {
    pairs.push_back({images.files[index], labels.files[index].path});
  }
  return pairs;
}

bool is_one_to_one(const Matches& matches) {
  std::set<size_t> taken;
  return std::ranges::all_of(matches, [&](const auto& own) { return own.size() == 1 && taken.insert(own[0]).second; });
}

// For each of the `wholes`, the `parts` whose telling words and numbers are a stretch of its own, as those of
// mask_T33UVP are of S2_20240601_T33UVP.
Matches match_stretches(const FoundFiles& wholes, const FoundFiles& parts) {
  std::multimap<std::string, size_t> by_key;
  for (const std::string& key : keys_of(parts, NameRule::without_shared_tokens)) by_key.emplace(key, by_key.size());
  Matches matches;
  for (const std::string& key : keys_of(wholes, NameRule::without_shared_tokens)) {
    const Tokens tokens = split_into_tokens(key);
    std::set<size_t> found;
    for (auto first = tokens.begin(); first != tokens.end(); ++first) {
      for (auto end = tokens.end(); end != first; --end) {
        for (auto [at, last] = by_key.equal_range(join({first, end}, " ")); at != last; ++at) found.insert(at->second);
      }
    }
    matches.emplace_back(found.begin(), found.end());
  }
  return matches;
}

// For two lists of one length, whose folders need not correspond.
Matches matches_in_lists(const FoundFiles& images, const FoundFiles& labels) {
  const Matches usual = best_matches(images, labels);
  if (count_unmatched(usual) == 0) return usual;
  if (const Matches within = match_stretches(images, labels); is_one_to_one(within)) return within;
  const Matches around = match_stretches(labels, images);
  if (is_one_to_one(around)) {
    Matches turned(around.size());
    for (size_t label = 0; label < around.size(); ++label) turned[around[label][0]] = {label};
    return turned;
  }
  std::array bare{images, labels};
  for (FoundFiles& side : bare) {
    for (FoundFile& file : side.files) file.relative = file.relative.filename();
  }
  const Matches by_file_name = best_matches(bare[0], bare[1]);
  return count_unmatched(by_file_name) < count_unmatched(usual) ? by_file_name : usual;
}

// Lists that were sorted apart, such as a1, a10 and a10_mask, a1_mask, are not in one order.
std::vector<FilePair> pair_lists(const FoundFiles& images, const FoundFiles& labels, Unpaired unpaired) {
  std::vector<FilePair> pairs = pair_by_position(images, labels);
  const Matches matches = matches_in_lists(images, labels);
  size_t first = 0;
  while (first < matches.size() && (matches[first].empty() || std::ranges::count(matches[first], first) > 0)) ++first;
  // A few names may match by chance.
  if (first == matches.size() || 2 * count_unmatched(matches) > std::ssize(matches)) return pairs;
  if (is_one_to_one(matches) || unpaired == Unpaired::skip) {
    log::note("The two lists are not in the same order, so their names pair them [labels.pair_by]");
    return pair_by_name(images, labels, matches, unpaired);
  }
  throw Error(fmt::format("the lists pair '{}' with '{}' by position, but its name pairs it with '{}'",
                          pairs[first].image.path.string(), pairs[first].labels.string(),
                          labels.files[matches[first][0]].path.string()),
              "set labels.pair_by to position or to name, or correct the lists");
}

// Images and labels may share a folder, where a search for images finds the labels too.
void erase_labels(FoundFiles& images, const FoundFiles& labels) {
  std::set<fs::path> label_paths;
  for (const FoundFile& file : labels.files) label_paths.insert(fs::absolute(file.path).lexically_normal());
  std::erase_if(images.files, [&](const FoundFile& file) {
    return label_paths.contains(fs::absolute(file.path).lexically_normal());
  });
}

void remove_label_files(FoundFiles& images, const FoundFiles& labels) {
  erase_labels(images, labels);
  if (images.files.empty()) {
    throw Error(fmt::format("every image is also named as labels, such as '{}'", labels.files.front().path.string()),
                "if they share a folder, tell them apart with labels.extension, such as _mask.tif");
  }
}

// Whether lists or names give each image one file of its own, or nearly so: then the rest is a mistake to be shown.
bool pair_one_to_one(const FoundFiles& images, const FoundFiles& labels) {
  if (images.listed && labels.listed) return images.files.size() == labels.files.size();
  // With a single name on one side, any part of it counts as shared, and so the looser rules match by chance.
  const bool is_lopsided = (images.files.size() == 1) != (labels.files.size() == 1);
  const Matches matches = is_lopsided ? match(images, labels, NameRule::whole_name) : best_matches(images, labels);
  return count_unmatched(matches) < std::ssize(matches);
}

bool pairs_by_place(const FoundFiles& images, const FoundFiles& labels, const LabelSettings& settings,
                    bool are_vectors) {
  const auto joined = std::ranges::find_if(images.files, &FoundFile::is_joined);
  if (settings.pair_by == PairBy::place || settings.inherited) return true;
  if (settings.pair_by != PairBy::automatic) {
    if (joined == images.files.end()) return false;
    throw Error(fmt::format("'{}' is joined with other files into one scene, whose labels are found by place",
                            joined->path.string()),
                "remove labels.pair_by");
  }
  // A stack without georeferencing can still have the one mask of its size.
  if (!are_vectors && images.files.size() == 1 && labels.files.size() == 1) return false;
  if (joined != images.files.end() || (are_vectors && labels.files.size() == 1 && labels.listed)) return true;
  return !pair_one_to_one(images, labels) && is_placed(images.files[0].read_info().georeference) &&
         (are_vectors || is_placed(read_raster_info(labels.files[0].path).georeference));
}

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

void report_images_without_labels(int64_t count, int64_t images, const fs::path& example, Unpaired unpaired) {
  if (unpaired == Unpaired::error) {
    throw Error(fmt::format("no labels were found for {} of {}, such as '{}'", format_count(count),
                            count_of(images, "image"), example.string()),
                "add the labels, or set labels.unpaired: skip");
  }
  log::note(fmt::format("Skipping {} without labels, such as '{}' [labels.unpaired]", count_of(count, "image"),
                        example.string()));
}

Pairing pair_with_labels(FoundFiles images, const LabelSettings& settings) {
  const FoundFiles labels = find_label_files(settings.selection);
  remove_label_files(images, labels);
  const bool are_vectors = holds_vectors(labels.files[0].path);
  if (!pairs_by_place(images, labels, settings, are_vectors)) {
    const std::vector<FilePair> pairs = pair_files(std::move(images), labels, settings.pair_by, settings.unpaired);
    return {collect(pairs, &FilePair::image), collect(pairs, &FilePair::labels), false, are_vectors};
  }
  if (settings.pair_by == PairBy::automatic && (!are_vectors || labels.files.size() > 1)) {
    log::note(fmt::format("Pairing by place: each image takes what lies on its ground from {} [labels.pair_by]",
                          count_of(std::ssize(labels.files), "label file")));
  }
  return {std::move(images.files), collect(labels.files, &FoundFile::path), true, are_vectors};
}

std::vector<FilePair> pair_files(FoundFiles images, const FoundFiles& labels, PairBy pair_by, Unpaired unpaired) {
  DELTA_ASSERT(!images.files.empty() && !labels.files.empty());
  remove_label_files(images, labels);
  if (pair_by == PairBy::position) return pair_by_position(images, labels);
  if (pair_by == PairBy::automatic && images.listed && labels.listed) return pair_lists(images, labels, unpaired);
  return pair_by_name(images, labels, best_matches(images, labels), unpaired);
}

FoundFiles images_among_labels(const FoundFiles& found, const FileSelection& labels) {
  if (found.listed || labels.empty()) return found;
  FoundFiles others = found;
  try {
    erase_labels(others, find_files(labels));
  } catch (const Error&) {
    return found;  // the labels are not needed, so they need not be there
  }
  return others.files.empty() ? found : others;
}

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
  constexpr std::string_view kShapefileParts[] = {".shx", ".qix", ".sbn", ".sbx", ".qmd", ".qpj"};
  std::erase_if(found.files, [&](const FoundFile& file) {
    return !found.listed && std::ranges::count(kShapefileParts, extension_of(file.path)) > 0;
  });
  if (found.files.empty()) throw Error("the labels are only a Shapefile's companions", "name its .shp file");
  return found;
}

}  // namespace delta::imagery
