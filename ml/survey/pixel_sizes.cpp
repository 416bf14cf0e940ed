#include "ml/survey/pixel_sizes.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "imagery/scenes/pixel_size.h"

namespace delta::ml {

double training_pixel_size(const std::vector<const imagery::RasterInfo*>& images,
                           const imagery::ImageSettings& settings) {
  const auto size_of = [](const imagery::RasterInfo* image) { return image->georeference.pixel_size; };
  std::vector<const imagery::RasterInfo*> known = images;
  std::erase_if(known, [&](const imagery::RasterInfo* image) { return size_of(image) <= 0; });
  if (known.empty()) return 0;
  std::ranges::stable_sort(known, {}, size_of);
  const double finest = size_of(known.front());
  const double coarsest = size_of(known.back());
  if (!imagery::are_far_apart(finest, coarsest)) return size_of(known[known.size() / 2]);
  if (settings.reading.pixel_size == imagery::kOwnPixelSize) return 0;
  throw Error(
      fmt::format("the training images have pixels of different sizes: {:.3g} m in '{}', and {:.3g} m in '{}'", finest,
                  known.front()->path.string(), coarsest, known.back()->path.string()),
      fmt::format("a network knows things by their size in pixels. Add --set dataset.images.pixel_size={:.3g} to "
                  "resample them all to one size, or set that key to file to train on them as they are",
                  coarsest));
}

}  // namespace delta::ml
