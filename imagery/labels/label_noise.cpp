#include "imagery/labels/label_noise.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <utility>

namespace delta::imagery {
namespace {

// JPEG's ringing at ordinary qualities stays within this, so classes that are closer cannot be told apart.
constexpr int64_t kLeastSpacing = 32;
// Classes of 10, 20 and 30 are past repair, but their noise can still be recognised.
constexpr int64_t kCloseSpacing = 7;
constexpr int64_t kSmoothDifference = 16;
// JPEG rounds a plain colour by up to this, differently at each quality.
constexpr int64_t kColourRounding = 6;
// These bound the time and the memory, whatever the files hold.
constexpr int64_t kMostExamined = 1 << 16;
constexpr size_t kMostCodes = 1 << 18;

bool lies_between(LabelCode code, LabelCode first, LabelCode second, bool are_colours) {
  if (code == first || code == second) return false;
  if (!are_colours) return (code > first) == (code < second);
  return std::ranges::all_of(std::array{0, 8, 16}, [&](int shift) {
    const LabelCode own = code >> shift & 0xff;
    return (own - (first >> shift & 0xff)) * (own - (second >> shift & 0xff)) <= 0;
  });
}

LabelCode blend(LabelCode first, LabelCode second, LabelCode tenths, bool are_colours) {
  const auto mix = [&](LabelCode a, LabelCode b) { return a + (b - a) / 10 * tenths + (b - a) % 10 * tenths / 10; };
  if (!are_colours) return mix(first, second);
  LabelCode colour = 0;
  for (const int shift : {0, 8, 16}) colour |= mix(first >> shift & 0xff, second >> shift & 0xff) << shift;
  return colour;
}

// Shades of grey may be class values, so they must be equal.
bool is_rounding_of(LabelCode level, LabelCode code, const LabelLevels& levels) {
  return code == level || (levels.are_colours && level != kNoCode && !(is_grey(code) && is_grey(level)) &&
                           levels.distance(code, level) <= kColourRounding);
}

// With `is_blurred`, a blend of two must not pass for a third either.
bool are_distinct(const LabelLevels& levels, bool is_blurred) {
  for (const LabelCode first : levels.codes) {
    for (const LabelCode second : levels.codes) {
      if (first < second && levels.distance(first, second) <= kLeastSpacing) return false;
      for (LabelCode tenths = 1; is_blurred && first < second && tenths < 10; ++tenths) {
        const LabelCode found = levels.nearest(blend(first, second, tenths, levels.are_colours));
        if (found != first && found != second && found != kNoCode) return false;
      }
    }
  }
  return levels.codes.size() >= 2;
}

constexpr LabelCode kCustomary[] = {UINT8_MAX, 999, 9999, INT16_MAX, UINT16_MAX, 99999, INT32_MAX, UINT32_MAX};

bool is_customary(LabelCode code) { return std::ranges::count(kCustomary, code) > 0; }

}  // namespace

CodeTally::CodeTally(LabelEncoding encoding, std::vector<LabelCode> trusted)
    : are_colours_(encoding == LabelEncoding::color), trusted_(std::move(trusted)) {
  std::ranges::sort(trusted_);
  trusted_.erase(std::unique(trusted_.begin(), trusted_.end()), trusted_.end());
}

void CodeTally::add(std::span<const LabelCode> codes, int64_t columns) {
  const int64_t rows = std::ssize(codes) / columns;
  for (int64_t row = 0; row < rows; ++row) {
    const LabelCode* line = &codes[row * columns];
    for (int64_t start = 0, end = 0; start < columns; start = end) {
      while (end < columns && line[end] == line[start]) ++end;
      if (line[start] == kNoCode || (counts_.size() == kMostCodes && !counts_.contains(line[start]))) continue;
      edges_ += start > 0 ? 1 : 0;
      Count& count = counts_[line[start]];
      count.pixels += end - start;
      if (count.examined >= kMostExamined || row == 0 || row == rows - 1) continue;
      for (int64_t at = std::max<int64_t>(start, 1); at < std::min(end, columns - 1); ++at)
        examine(line + at, columns, count);
    }
  }
}

void CodeTally::examine(const LabelCode* pixel, int64_t columns, Count& count) const {
  const std::array around{pixel[-1], pixel[1], pixel[-columns], pixel[columns]};
  if (std::ranges::count(around, kNoCode) > 0) return;
  ++count.examined;
  if (std::ranges::count(around, *pixel) == 4) {
    ++count.flat;
    ++count.smooth;
    return;
  }
  const LabelLevels metric{{}, are_colours_};
  std::array<int64_t, 4> steps{};
  std::ranges::transform(around, steps.begin(), [&](LabelCode other) { return metric.distance(*pixel, other); });
  const bool slopes = lies_between(*pixel, around[0], around[1], are_colours_) ||
                      lies_between(*pixel, around[2], around[3], are_colours_);
  const auto is_small = [](int64_t step) { return step > 0 && step <= kLeastSpacing; };
  count.sloping += slopes ? 1 : 0;
  count.rippled += slopes || std::ranges::any_of(steps, is_small) ? 1 : 0;
  count.smooth += !slopes && std::ranges::max(steps) <= kSmoothDifference ? 1 : 0;
}

// The commonest codes that fill areas, each over `spacing` from all before it.
LabelLevels CodeTally::find_levels(int64_t spacing) const {
  constexpr int64_t kFewestFlat = 4;
  std::vector<std::pair<int64_t, LabelCode>> solid;
  for (const auto& [code, count] : counts_) {
    if (!count.is_thin() && count.flat >= kFewestFlat) solid.emplace_back(count.pixels, code);
  }
  std::ranges::sort(solid, std::greater());
  // Thin white lines fill no area, but clipping makes white their commonest value.
  const LabelCode white = are_colours_ ? 0xffffff : 255;
  if (counts_.contains(white)) solid.emplace_back(0, white);
  LabelLevels levels{trusted_, are_colours_};
  for (const auto& entry : solid) {
    const auto is_near = [&](LabelCode level) { return levels.distance(entry.second, level) <= spacing; };
    if (entry.first == 0 && levels.codes.size() != 1) break;
    if (std::ranges::none_of(levels.codes, is_near)) levels.codes.push_back(entry.second);
  }
  return levels;
}

// A real class may be thin, and may lie between two others, as an outline does. But there are never many such.
bool CodeTally::is_blurred(const LabelLevels& levels) const {
  Count thin;
  int64_t thin_codes = 0;
  int64_t sloping_codes = 0;
  int64_t other_pixels = 0;
  for (const auto& [code, count] : counts_) {
    if (!count.is_thin() || std::ranges::count(levels.codes, code) > 0) {
      other_pixels += count.pixels;
      continue;
    }
    ++thin_codes;
    sloping_codes += count.is_sloping() ? 1 : 0;
    thin.pixels += count.pixels;
    thin.examined += count.examined;
    thin.sloping += count.sloping;
  }
  return sloping_codes >= (levels.codes.size() == 2 ? 2 : 3) && 2 * sloping_codes > thin_codes &&
         2 * thin_codes >= std::ssize(counts_) && other_pixels > thin.pixels && thin.is_sloping();
}

// There are very many other codes, or those next to two classes, and nothing but the classes fills an area. The speckle
// of a real land-cover map differs in that it also lies within classes whose values are far from its own.
bool CodeTally::has_ringing(const LabelLevels& levels) const {
  Count noise;
  int64_t noise_codes = 0;
  std::vector<int> near_codes(levels.codes.size());
  for (const auto& [code, count] : counts_) {
    if (std::ranges::count(levels.codes, code) > 0) continue;
    ++noise_codes;
    if (!is_rounding_of(levels.nearest(code), code, levels)) {
      noise.examined += count.examined;
      noise.flat += count.flat;
      noise.rippled += count.rippled;
    }
    for (size_t level = 0; level < levels.codes.size(); ++level)
      near_codes[level] += levels.distance(code, levels.codes[level]) <= (are_colours_ ? 3 : 2) ? 1 : 0;
  }
  const int64_t classes = std::ssize(levels.codes);
  const bool crowds_two_classes = std::ranges::count_if(near_codes, [](int count) { return count >= 2; }) >= 2;
  return noise.is_thin() && 10 * noise.rippled >= 9 * noise.examined && classes >= 2 &&
         noise_codes >= (crowds_two_classes ? 2 : 12) * classes;
}

bool CodeTally::is_noisy(bool is_lossy) const {
  const LabelLevels levels = find_levels(kLeastSpacing);
  const auto is_level = [&](const auto& entry) { return std::ranges::count(levels.codes, entry.first) > 0; };
  if (std::ranges::all_of(counts_, is_level)) return false;
  return is_lossy || is_blurred(levels) || has_ringing(levels) || has_ringing(find_levels(kCloseSpacing));
}

std::optional<std::pair<LabelLevels, double>> CodeTally::recover() const {
  constexpr int64_t kFlatInClass = 64;
  const LabelLevels levels = find_levels(kLeastSpacing);
  const bool has_slopes = is_blurred(levels);
  if (!are_distinct(levels, has_slopes)) return std::nullopt;
  std::unordered_map<LabelCode, int64_t> pixels;
  int64_t all = 0;
  int64_t smooth_strays = 0;
  for (const auto& [code, count] : counts_) {
    const LabelCode level = levels.nearest(code);
    pixels[level] += count.pixels;
    all += count.pixels;
    if (level == kNoCode) smooth_strays += count.smooth;
    // Areas of another code, close to a level, are a class of their own.
    if (count.flat >= kFlatInClass && 4 * count.flat >= count.examined && !is_rounding_of(level, code, levels))
      return std::nullopt;
  }
  // Measured against all but the commonest class, a class that was missed would show among the strays.
  int64_t commonest = 0;
  for (const LabelCode level : levels.codes) commonest = std::max(commonest, pixels[level]);
  const int64_t pixels_per_stray = has_slopes || levels.codes == trusted_ ? 3 : 8;
  if (pixels_per_stray * pixels[kNoCode] > all - commonest || 200 * smooth_strays > all - commonest)
    return std::nullopt;
  return std::pair(levels, static_cast<double>(pixels[kNoCode]) / static_cast<double>(all));
}

Error noisy_labels(const std::filesystem::path& example) {
  return Error(fmt::format("the labels, such as '{}', hold noise from lossy compression (such as JPEG) or from a "
                           "smoothing resize, which cannot be told from their classes",
                           example.string()),
               "save the original masks as PNG or lossless GeoTIFF, and resize them by nearest neighbour; or declare "
               "the real classes in dataset.classes, and if that is not enough, set labels.unknown: ignore");
}

bool is_ignore_code(LabelCode code, std::vector<LabelCode> others, LabelEncoding encoding) {
  if (encoding == LabelEncoding::color) {
    // Values that were saved as RGB.
    if (!is_grey(code) || !std::ranges::all_of(others, is_grey)) return false;
    for (LabelCode& other : others) other &= 0xff;
    code &= 0xff;
  }
  if (!is_customary(code)) return false;
  std::erase_if(others, [&](LabelCode other) { return other >= code && is_customary(other); });
  if (others.size() < 2) return false;
  std::ranges::sort(others);
  if (code >= INT32_MAX || others.back() <= code / 6) return true;
  // Legends count in ones or tens, and stop well short of the code. Shades of grey are spread over the whole range.
  std::vector<LabelCode> steps(others.size());
  std::adjacent_difference(others.begin(), others.end(), steps.begin());
  std::sort(steps.begin() + 1, steps.end());
  const LabelCode usual_step = steps[1 + (steps.size() - 1) / 2];
  return usual_step <= 10 && code - others.back() > 2 * usual_step;
}

}  // namespace delta::imagery
