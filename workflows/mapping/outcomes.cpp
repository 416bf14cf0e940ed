#include "workflows/mapping/outcomes.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/files/places.h"
#include "base/log.h"
#include "base/wording.h"
#include "ml/metrics/figure_table.h"

namespace delta::ml {
namespace {

constexpr std::string_view kAreaHeading = "image,value,name,pixels,area_m2,share\n";

}  // namespace

void conclude(std::span<const ImageOutcome> images) {
  const auto count = [&](ImageStatus status) { return std::ranges::count(images, status, &ImageOutcome::status); };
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
    if (image.status == ImageStatus::failed && std::ssize(names) < kMostNames) names.push_back(image.image);
  }
  if (failures > kMostNames) names.emplace_back("...");
  throw Error(fmt::format("{}, {} failed ({})", summary, format_count(failures), join(names)),
              "the causes are above; once they are mended, repeat the command with --skip-existing");
}

std::string area_csv(const imagery::ClassTable& classes, std::span<const ImageOutcome> images) {
  // In quotes, a name such as 007 stays text for readers that tell the two apart.
  const auto text = [](const std::string& name) {
    const std::string cell = csv_cell(name);
    return cell.starts_with('"') ? cell : '"' + cell + '"';
  };
  std::string rows;
  for (const ImageOutcome& image : images) {
    for (size_t index = 0; image.areas && index < classes.size(); ++index) {
      const imagery::ClassAreas& areas = *image.areas;
      rows += fmt::format("{},{},{},{},{},{:.6f}\n", text(image.image), classes[index].value, text(classes[index].name),
                          areas.pixels[index],
                          areas.square_metres.empty() ? "" : fmt::format("{:.2f}", areas.square_metres[index]),
                          areas.share_of(index));
    }
  }
  return rows.empty() ? rows : std::string(kAreaHeading) + rows;
}

bool is_area_csv(const std::filesystem::path& path) {
  return first_bytes_of(path, std::ssize(kAreaHeading)) == kAreaHeading;
}

}  // namespace delta::ml
