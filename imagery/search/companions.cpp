// Tells the files that come with an image, such as quality masks, angles and previews, from the images.
#include "imagery/search/files.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/faults.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/wording.h"
#include "imagery/gdal/locations.h"
#include "imagery/rasters/band_identity.h"
#include "imagery/rasters/spectrum.h"
#include "imagery/scenes/ground.h"
#include "imagery/scenes/value_samples.h"

namespace delta::imagery {
namespace {

using WordSet = std::set<std::string>;

struct Name {
  fs::path folder;
  std::string stem;
  std::string first_word;
  std::string pattern;  // without its numbers, so that it is the same for the chips of a set
  WordSet numbers;      // the words that tell scenes apart, such as dates
  WordSet auxiliary;    // its words, and its folder's, such as "mask"
  bool is_band = false;
};

Name name_of(const fs::path& path) {
  const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
  const std::vector<std::string> words = plain_words(path.stem().string());
  Name name{path.parent_path(), path.stem().string(), words.empty() ? "" : words[0],
            lower_case(path.extension().string())};
  name.is_band = parse_band_file(path).has_value();
  for (const std::string& word : words) {
    const auto digits = std::ranges::count_if(word, is_digit);
    // Not "8b", "udm2", a band or a resolution.
    const bool is_number = (digits > 1 || digits == std::ssize(word)) && band_number_in(word).empty() &&
                           !(word.size() == 3 && word.ends_with('m'));
    if (is_number) name.numbers.insert(word);
    if (is_auxiliary_word(word)) name.auxiliary.insert(word);
    name.pattern += ' ';
    if (!is_number) std::ranges::remove_copy_if(word, std::back_inserter(name.pattern), is_digit);
  }
  for (const std::string& word : plain_words(name.folder.filename().string())) {
    if (!is_auxiliary_word(word)) continue;
    name.auxiliary.insert(word);
    name.pattern += '/' + word;
  }
  return name;
}

bool has_more_auxiliary_words(const Name& file, const Name& image) {
  return file.auxiliary.size() > image.auxiliary.size();
}

// Words such as "cloud" and "area" are also in the names of ordinary images, so they do not count.
bool has_unambiguous_auxiliary_word(const Name& file, const Name& image) {
  static const WordSet everyday = {"area", "cloud", "clouds", "flag", "flags", "haze", "inc", "looks", "ls", "shadow"};
  return std::ranges::any_of(file.auxiliary, [&](const std::string& word) {
    return !image.auxiliary.contains(word) && !everyday.contains(word);
  });
}

bool is_named_after(const Name& file, const Name& image) {
  if (file.pattern == image.pattern || !std::ranges::includes(file.auxiliary, image.auxiliary)) return false;
  if (!has_more_auxiliary_words(file, image) && (file.is_band || file.numbers != image.numbers)) return false;
  if (!file.numbers.empty()) return std::ranges::includes(image.numbers, file.numbers);
  return file.folder == image.folder || file.folder.parent_path() == image.folder;
}

// How much a band bends from pixel to pixel, against its range. Angles hardly do.
double roughness(const std::vector<Pixels>& band) {
  const std::vector<float> values = sorted_values(band);
  double bends = 0;
  int64_t count = 0;
  for (const Pixels& pixels : band) {
    for (int64_t at = 2; at < pixels.window.area(); ++at) {
      if (at % pixels.window.columns < 2 || std::count(&pixels.valid[at - 2], &pixels.valid[at] + 1, 0) > 0) continue;
      bends += std::abs(pixels.values[at] - 2 * pixels.values[at - 1] + pixels.values[at - 2]);
      ++count;
    }
  }
  return count == 0 || values.front() == values.back() ? 0 : bends / count / (values.back() - values.front());
}

// What a few windows of its first bands hold. Each figure is that of the band where it is highest.
struct Content {
  int64_t distinct_values = 0;
  double roughness = 0;
  // Whether a band's values form a run clear of 0, as the noise of calm water, snow or cloud does.
  bool has_run_of_values = false;
};

Content content_of(const RasterInfo& info) {
  // A quality mask has flags first, and then perhaps a confidence.
  constexpr int kMostBands = 3;
  std::vector<int> bands = all_bands(info, Alpha::mask);
  if (bands.size() > kMostBands) bands.resize(kMostBands);
  Content content;
  for (const std::vector<Pixels>& band : sample_windows(info, bands)) {
    std::vector<float> values = sorted_values(band);
    const int64_t distinct = std::unique(values.begin(), values.end()) - values.begin();
    const bool is_run = distinct > 2 && values[0] > 1 && values[distinct - 1] - values[0] < 2.0F * distinct;
    content = {std::max(content.distinct_values, distinct), std::max(content.roughness, roughness(band)),
               content.has_run_of_values || is_run};
  }
  return content;
}

struct OpenedFile {
  RasterInfo info;
  std::optional<Content> sampled;

  const Content& content() { return sampled ? *sampled : sampled.emplace(content_of(info)); }
};

// Unless its name or layout `is_suspect`, a file that is blank, smooth or low in contrast is an image.
bool holds_codes_or_angles(OpenedFile& file, OpenedFile& image, bool is_suspect) {
  constexpr int64_t kMostCodes = 32;
  constexpr double kSmooth = 0.002;
  const Content own = file.content();
  if (own.distinct_values < (is_suspect ? 1 : 2)) return false;
  if (own.has_run_of_values && (!is_suspect || file.info.bands.size() >= 3)) return false;
  const bool are_codes = own.distinct_values <= kMostCodes;
  const bool are_smooth = is_suspect && file.info.bands[0].type != PixelType::uint8 && own.roughness < kSmooth;
  return (are_codes || are_smooth) && image.content().distinct_values > 2 * kMostCodes &&
         (are_codes || image.content().roughness > 10 * kSmooth);
}

bool is_preview(const RasterInfo& file, const RasterInfo& image, bool image_is_band) {
  if (file.bands[0].type != PixelType::uint8 || count_data_bands(file, Alpha::mask) > 3) return false;
  const bool has_more_bands =
      image_is_band || count_data_bands(image, Alpha::mask) >= count_data_bands(file, Alpha::mask);
  const bool is_deeper = image.bands[0].type != PixelType::uint8;
  const bool lacks_georeferencing = is_placed(image.georeference) && !is_placed(file.georeference);
  const bool is_small = 4 * file.size.area() <= image.size.area();
  const bool is_rendering = is_deeper && file.bands.size() >= 3 && file.size.area() <= image.size.area();
  return has_more_bands && (is_small || is_rendering || (lacks_georeferencing && is_deeper));
}

bool share_ground(const RasterInfo& file, const RasterInfo& image, bool in_part) {
  bool overlap = false;
  if (in_part) for_each_overlap({file, image}, [&](size_t, size_t) { overlap = true; });
  return overlap || group_by_ground({file, image}).size() == 1;
}

bool is_companion(OpenedFile& candidate, const Name& name, OpenedFile& owner, const Name& images_name) {
  const RasterInfo& file = candidate.info;
  const RasterInfo& image = owner.info;
  const bool has_same_layout = file.bands.size() == image.bands.size() && file.bands[0].type == image.bands[0].type;
  const auto is_auxiliary = [](const BandInfo& band) { return !is_identified(band) && has_auxiliary_word(band.name); };
  const bool has_auxiliary_bands = 2 * std::ranges::count_if(file.bands, is_auxiliary) >= std::ssize(file.bands) &&
                                   std::ranges::none_of(image.bands, is_auxiliary);
  const bool is_named_auxiliary = has_auxiliary_bands || has_more_auxiliary_words(name, images_name);
  const bool is_unlike = !has_same_layout || images_name.is_band;
  if (is_placed(file.georeference)) {
    if (!is_placed(image.georeference) || !share_ground(file, image, is_named_auxiliary && !has_same_layout))
      return false;
  } else if (name.first_word != images_name.first_word) {
    if (!is_named_auxiliary || (has_same_layout && !is_placed(image.georeference))) return false;
  }
  // Chips may be called "cloud" and "clear", and lie beside their elevation or their labels.
  const bool has_more_bands = file.bands.size() >= 3 && file.bands.size() > image.bands.size() && !images_name.is_band;
  if (has_auxiliary_bands || (is_named_auxiliary && is_unlike && !has_more_bands)) return true;
  // Pictures of one kind come in all sizes, and crops are named after what they were cut from.
  const bool is_of_its_delivery =
      image.bands[0].type == PixelType::uint8
          ? has_unambiguous_auxiliary_word(name, images_name) || name.stem == images_name.stem
          : is_named_auxiliary || name.first_word == images_name.first_word;
  if (is_of_its_delivery && is_preview(file, image, images_name.is_band)) return true;
  if (has_more_bands && file.bands[0].type != PixelType::uint8) return false;
  // Such as a probability of cloud, which has too many values to pass for codes.
  const bool is_its_layer = file.bands.size() == 1 && file.bands[0].type == PixelType::uint8 &&
                            image.bands.size() >= 3 && image.bands[0].type != PixelType::uint8 &&
                            name.stem.starts_with(images_name.stem);
  if (is_its_layer) return true;
  const bool is_suspect = is_unlike || has_unambiguous_auxiliary_word(name, images_name);
  return (is_suspect || is_placed(file.georeference)) && holds_codes_or_angles(candidate, owner, is_suspect);
}

class CompanionSearch {
 public:
  explicit CompanionSearch(const FoundFiles& found) : files_(found.files) {
    for (size_t index = 0; index < files_.size(); ++index) {
      const fs::path path = public_name(files_[index].path);
      if (files_[index].assemble || !has_raster_extension(path)) continue;
      const Name& name = names_.emplace(index, name_of(path)).first->second;
      for (const std::string& number : name.numbers) by_number_[number].push_back(index);
      all_.push_back(index);
    }
  }

  std::set<size_t> find() {
    // Give up on a pattern of names after so many files that were images, so that a large set is not opened in full.
    constexpr int kMostMisses = 4;
    std::map<std::string, int> misses;
    std::set<std::string> hits;
    std::set<size_t> companions;
    for (const auto& [index, name] : names_) {
      throw_if_interrupted();
      if (misses[name.pattern] >= kMostMisses && !hits.contains(name.pattern)) continue;
      const std::vector<size_t> images = candidate_images(index);
      const auto is_its_image = [&, own = index](size_t image) {
        return !companions.contains(image) && belongs_to(own, image);
      };
      if (std::ranges::any_of(images, is_its_image)) {
        companions.insert(index);
        hits.insert(name.pattern);
      } else if (!images.empty()) {
        ++misses[name.pattern];
      }
    }
    return companions;
  }

 private:
  // Those that it may belong to by its name, from among the nearest in the order found.
  std::vector<size_t> candidate_images(size_t index) const {
    constexpr ptrdiff_t kReach = 24;
    const Name& name = names_.at(index);
    const std::vector<size_t>* fewest = &all_;
    for (const std::string& number : name.numbers) {
      if (by_number_.at(number).size() < fewest->size()) fewest = &by_number_.at(number);
    }
    const ptrdiff_t place = std::ranges::lower_bound(*fewest, index) - fewest->begin();
    // Without a number, only a folder of one delivery or a common first word makes two files belong together.
    const bool is_loose = name.numbers.empty() && name.auxiliary.empty() && std::ssize(*fewest) > kReach;
    std::vector<size_t> candidates;
    for (ptrdiff_t at = std::max<ptrdiff_t>(0, place - kReach); at < std::min(std::ssize(*fewest), place + kReach);
         ++at) {
      const Name& other = names_.at((*fewest)[at]);
      if (is_named_after(name, other) && (!is_loose || other.first_word == name.first_word))
        candidates.push_back((*fewest)[at]);
    }
    return candidates;
  }

  // A file's fault is reported when it is read as an image.
  bool belongs_to(size_t file, size_t image) {
    constexpr size_t kMostKept = 256;
    if (opened_.size() > kMostKept) opened_.clear();
    bool belongs = false;
    survives([](const Error&) {},
             [&] { belongs = is_companion(opened(file), names_.at(file), opened(image), names_.at(image)); });
    return belongs;
  }

  OpenedFile& opened(size_t index) {
    if (!opened_.contains(index)) opened_[index] = {read_raster_info(files_[index].path)};
    return opened_.at(index);
  }

  const std::vector<FoundFile>& files_;
  std::map<size_t, Name> names_;
  std::vector<size_t> all_;
  std::map<std::string, std::vector<size_t>> by_number_;
  std::map<size_t, OpenedFile> opened_;
};

}  // namespace

void leave_out_companions(FoundFiles& found) {
  if (found.files.size() < 2) return;
  const std::set<size_t> companions = CompanionSearch(found).find();
  if (companions.empty()) return;
  log::note(fmt::format("Leaving out the masks, angles and previews that come with the images: {} [images.stack]",
                        name_some(found, {companions.begin(), companions.end()})));
  std::vector<FoundFile> images;
  for (size_t index = 0; index < found.files.size(); ++index) {
    if (!companions.contains(index)) images.push_back(std::move(found.files[index]));
  }
  found.files = std::move(images);
}

}  // namespace delta::imagery
