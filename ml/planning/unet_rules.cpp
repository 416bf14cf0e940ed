// Sizes the built-in U-Net to the objects in the labels, and to the work that there is time for.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/rounding.h"
#include "base/wording.h"
#include "config/yaml.h"
#include "ml/planning/rule.h"

namespace delta::ml {
namespace {

// Five minutes of two cores.
constexpr double kUsualCoreSeconds = 600;
constexpr double kQuickCoreSeconds = 60;
constexpr double kCoresLikeGpu = 100;
// Labels with details below this change with the colour of a few pixels.
constexpr double kSpeckleSize = 6;
constexpr int64_t kFewSamplePixels = 100'000;
constexpr int64_t kCellsInTile = 4;
constexpr int64_t kMostChannelsKept = 32;
constexpr int64_t kUsualBatchPixels = 1 << 17;

struct UNetSize {
  int64_t stride = 1;
  int64_t depth = 4;
  int64_t width = 0;
  int64_t kernel = 3;
  int64_t tile = 0;
  int64_t batch_pixels = 0;
  bool is_spectral = false;  // the labels follow the values of a few pixels, and not shapes
};

int64_t stride_for(const ObjectSizes& objects) {
  for (const int stride : {4, 2}) {
    if (objects.fine >= 3 * stride && objects.thinnest >= 4 * stride) return stride;
  }
  return 1;
}

int64_t nearest_multiple(double value, int64_t multiple) {
  return std::llround(value / static_cast<double>(multiple)) * multiple;
}

// Without a limit it is the same everywhere, so that a config gives one model on any machine.
double core_seconds(const Draft& draft) {
  if (draft.request.effort == Effort::quick) return kQuickCoreSeconds;
  const std::optional<double> limit = draft.config.find(option::kTimeLimit);
  if (!limit) return kUsualCoreSeconds;
  return *limit * draft.machine.members * (draft.machine.has_gpu ? kCoresLikeGpu : draft.machine.threads);
}

std::string reason_for_size(const Survey& survey) {
  const std::optional<ObjectSizes>& objects = survey.object_sizes;
  if (!objects) return "The";
  if (!objects->shows_borders) {
    return fmt::format("The labels are scattered samples of {}, so the",
                       count_of(survey.training.labelled_pixels(), "pixel"));
  }
  return fmt::format("Objects are about {:.0f} pixels across, and their details {:.0f}, so the", objects->typical,
                     objects->fine);
}

UNetSize size_unet(const Draft& draft) {
  const std::optional<ObjectSizes>& objects = draft.survey.object_sizes;
  const Dataset& training = draft.survey.training;
  UNetSize size{.is_spectral = objects && (!objects->shows_borders || objects->fine < kSpeckleSize)};
  double width = 16;
  if (objects && !objects->shows_borders && training.labelled_pixels() < kFewSamplePixels) {
    // With any more context, a network tells the few polygons apart by their surroundings.
    size.depth = 0;
    size.kernel = training.labelled_pixels() < kFewSamplePixels / 10 && draft.bands() > 3 ? 1 : 3;
    width = size.kernel == 1 ? 32 : 16;
  } else if (size.is_spectral) {
    size.depth = 2;
    width = 8;
  } else if (objects) {
    size.stride = stride_for(*objects);
    // The coarsest cells are about as large as an object.
    size.depth =
        std::clamp<int64_t>(std::llround(std::log2(objects->typical / static_cast<double>(size.stride))), 2, 4);
  }
  size.tile = std::max<int64_t>(kCellsInTile * (size.stride << size.depth), 32);
  // A network without context learns nothing from the unlabelled ground around its samples.
  if (draft.request.effort == Effort::quick && size.depth == 0) size.tile = size.kernel == 1 ? 8 : 16;
  // Half of any further work goes into tiles, and half into the network, whose cost is its width squared.
  const double growth =
      std::pow(core_seconds(draft) / kUsualCoreSeconds, 0.25) * std::sqrt(static_cast<double>(size.stride));
  const int64_t channels =
      round_up(std::min(std::max(draft.bands(), std::ssize(training.classes)), kMostChannelsKept), 8);
  size.width = std::clamp<int64_t>(std::max(nearest_multiple(width * growth, 8), channels), 8, 64);
  size.batch_pixels = nearest_multiple(kUsualBatchPixels * growth, 4 * size.tile * size.tile);
  return size;
}

}  // namespace

void plan_unet(Draft& draft) {
  Plan& plan = draft.plan;
  if (!plan.spot_checks.object_sizes) return;
  UNetSize size = size_unet(draft);
  const int64_t coarsest = size.stride << size.depth;
  // The user's tiles must suit a network that they did not choose.
  if (const auto tile = draft.config.find(option::kTileSize)) {
    const int64_t side = std::gcd((*tile)[0], (*tile)[1]);
    while (side % (size.stride << size.depth) != 0) size.depth > 0 ? --size.depth : size.stride /= 2;
  }
  const bool is_users = !draft.config.value(option::kNetworkParams).members().empty();
  if (!is_users && (size.stride << size.depth) < coarsest) {
    draft.remark("io.tile_size makes the U-Net shallower than these labels need",
                 fmt::format("use a multiple of {}", coarsest));
  }
  config::Value params = config::Value::map(
      {{"stride", size.stride}, {"depth", size.depth}, {"width", size.width}, {"max_width", 4 * size.width}});
  if (size.kernel != UNetSize().kernel) params["kernel"] = size.kernel;
  draft.remark(fmt::format("{} U-Net {} {}{} [train.network.params]", reason_for_size(draft.survey),
                           is_users ? "would have" : "has", config::to_yaml_line(params),
                           is_users ? " without your params" : ""));
  if (is_users) {
    const int64_t stride = fitting_tile(make_network(plan.source, draft.bands(), 2), draft.bands(), {1, 1}).rows;
    size.tile = std::max(size.tile, kCellsInTile * stride);
  } else {
    for (const config::Member& param : params.members()) plan.source.params[param.key] = param.value;
  }
  plan.preferred_tile = {size.tile, size.tile};
  plan.batch_pixels = size.batch_pixels;
  plan.is_prone_to_overfitting = size.is_spectral;
}

// A model of ours is trained further on tiles like those that it knows.
void plan_trained_tile(Draft& draft) {
  const StartingPoint& start = draft.request.start;
  if (!draft.uses_recipe() || !start.gives_network() || start.model->is_foreign) return;
  draft.plan.preferred_tile = start.model->tile_size;
  draft.plan.batch_pixels = kUsualBatchPixels;
}

}  // namespace delta::ml
