#include "workflows/mapping/batch_outcome.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/log.h"
#include "base/wording.h"

namespace delta::ml {

std::string to_string(ImageStatus status) {
  constexpr std::array kNames = {"mapped", "up_to_date", "outside_aoi", "partial", "failed"};
  return kNames.at(static_cast<size_t>(status));
}

int64_t BatchOutcome::count(ImageStatus status) const {
  return std::ranges::count(images, status, &ImageOutcome::status);
}

std::vector<ImageAreas> BatchOutcome::areas() const {
  std::vector<ImageAreas> found;
  for (const ImageOutcome& image : images) {
    if (image.areas) found.push_back({name_of(image), *image.areas});
  }
  return found;
}

void BatchOutcome::conclude() const {
  std::vector<std::string> parts = {fmt::format("{} mapped", format_count(count(ImageStatus::mapped)))};
  for (const auto& [status, words] :
       {std::pair(ImageStatus::up_to_date, "up to date"), {ImageStatus::outside_aoi, "outside the area of interest"}}) {
    if (count(status) > 0) parts.push_back(fmt::format("{} {}", format_count(count(status)), words));
  }
  const int64_t total = std::ssize(images) - count(ImageStatus::partial);
  const std::string summary = fmt::format("{}: {}", count_of(total, "image"), join(parts));
  const int64_t failures = count(ImageStatus::failed);
  if (failures == 0) {
    if (total > 1 || count(ImageStatus::up_to_date) > 0) log::note(summary);
    return;
  }
  constexpr int64_t kMostNames = 10;
  std::vector<std::string> names;
  for (const ImageOutcome& image : images) {
    if (image.status == ImageStatus::failed && std::ssize(names) < kMostNames) names.push_back(name_of(image));
  }
  if (failures > kMostNames) names.emplace_back("...");
  throw Error(fmt::format("{}, {} failed ({})", summary, format_count(failures), join(names)),
              "the causes are above; once they are mended, repeat the command with --skip-existing");
}

}  // namespace delta::ml
