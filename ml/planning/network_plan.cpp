#include "ml/planning/network_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/log.h"
#include "base/rounding.h"
#include "base/wording.h"
#include "config/yaml.h"
#include "ml/options/general_options.h"

namespace delta::ml {
namespace {

// Five minutes of two cores.
constexpr double kUsualCoreSeconds = 600;
constexpr double kCoresLikeGpu = 100;
// Labels with details below this change with the colour of a few pixels.
constexpr double kSpeckleSize = 6;
constexpr int64_t kFewSamplePixels = 100'000;
constexpr int64_t kCellsInTile = 4;
constexpr int64_t kMostChannelsKept = 32;
constexpr int64_t kUsualBatchPixels = 1 << 17;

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
double core_seconds(const config::Config& config, const Engine& engine) {
  const std::optional<double> limit = config.find(option::kTimeLimit);
  if (!limit) return kUsualCoreSeconds;
  const int members = engine.team() != nullptr ? engine.team()->size() : 1;
  return *limit * members * (engine.backends().size() > 1 ? kCoresLikeGpu : thread_count(config));
}

// The user's tiles must suit a network that they did not choose.
void shrink_to_divide(int64_t tile_side, UNetSize& size) {
  while (tile_side % (size.stride << size.depth) != 0) size.depth > 0 ? --size.depth : size.stride /= 2;
}

int64_t measure_stride(const NetworkSource& source, int64_t bands) {
  return fitting_tile(make_network(source, bands, 2), bands, {1, 1}).rows;
}

std::string reason_for(const Problem& task) {
  if (!task.objects) return "The";
  if (!task.objects->shows_borders)
    return fmt::format("The labels are scattered samples of {}, so the", count_of(task.labelled_pixels, "pixel"));
  return fmt::format("Objects are about {:.0f} pixels across, and their details {:.0f}, so the", task.objects->typical,
                     task.objects->fine);
}

}  // namespace

UNetSize size_unet(const Problem& task, double core_seconds) {
  const std::optional<ObjectSizes>& objects = task.objects;
  UNetSize size{.depth = 4, .is_spectral = objects && (!objects->shows_borders || objects->fine < kSpeckleSize)};
  double width = 16;
  if (objects && !objects->shows_borders && task.labelled_pixels < kFewSamplePixels) {
    // With any more context, a network tells the few polygons apart by their surroundings.
    size.depth = 0;
    size.kernel = task.labelled_pixels < kFewSamplePixels / 10 && task.bands > 3 ? 1 : 3;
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
  // Half of any further work goes into tiles, and half into the network, whose cost is its width squared.
  const double growth = std::pow(core_seconds / kUsualCoreSeconds, 0.25) * std::sqrt(static_cast<double>(size.stride));
  const int64_t channels = round_up(std::min(std::max(task.bands, task.classes), kMostChannelsKept), 8);
  size.width = std::clamp<int64_t>(std::max(nearest_multiple(width * growth, 8), channels), 8, 64);
  size.batch_pixels = nearest_multiple(kUsualBatchPixels * growth, 4 * size.tile * size.tile);
  return size;
}

void plan_network(const config::Config& config, const Dataset& training, const Engine& engine, NetworkSource& source,
                  DataOutline& outline) {
  if (!source.built_in || source.name != "unet") return;
  Problem task{
      .bands = outline.bands, .classes = std::ssize(outline.classes), .labelled_pixels = training.labelled_pixels()};
  if (task.classes > 0) task.objects = measure_object_sizes(training);
  UNetSize size = size_unet(task, core_seconds(config, engine));
  const int64_t coarsest = size.stride << size.depth;
  if (const auto tile = config.find(option::kTileSize)) shrink_to_divide(std::gcd((*tile)[0], (*tile)[1]), size);
  const bool is_users = !config.value(option::kNetworkParams).members().empty();
  if (!is_users && (size.stride << size.depth) < coarsest) {
    log::warning("io.tile_size makes the U-Net shallower than these labels need",
                 fmt::format("use a multiple of {}", coarsest));
  }
  config::Value params = config::Value::map(
      {{"stride", size.stride}, {"depth", size.depth}, {"width", size.width}, {"max_width", 4 * size.width}});
  if (size.kernel != UNetSize().kernel) params["kernel"] = size.kernel;
  log::note(fmt::format("{} U-Net {} {}{} [train.network.params]", reason_for(task), is_users ? "would have" : "has",
                        config::to_yaml_line(params), is_users ? " without your params" : ""));
  if (is_users) {
    size.tile = std::max(size.tile, kCellsInTile * measure_stride(source, outline.bands));
  } else {
    for (const config::Member& param : params.members()) source.params[param.key] = param.value;
  }
  outline.tile = {size.tile, size.tile};
  outline.batch_pixels = size.batch_pixels;
  outline.invites_memorising = size.is_spectral;
}

void plan_tiles_like(Extent tile, DataOutline& outline) {
  outline.tile = tile;
  outline.batch_pixels = kUsualBatchPixels;
}

}  // namespace delta::ml
