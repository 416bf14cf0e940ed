#include "ml/planning/step_memory.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/shared_work.h"
#include "base/system/machine.h"
#include "base/wording.h"

namespace delta::ml {
namespace {

// Batches in use or read ahead.
constexpr int64_t kBatchesHeld = 4;
// The kept weights, and three checkpoints (the best, and two being written) of about four copies each.
constexpr int64_t kWeightCopies = 13;

struct Memory {
  int64_t host = 0;
  int64_t device = 0;

  bool fits(const Memory& room) const { return host <= room.host && device <= room.device; }
};

// Unset if even the shapes are beyond counting.
std::optional<Memory> memory_to_train(Engine& engine, const StepRecipe& recipe, const Shape& tiles, int64_t batch) {
  const int64_t weights = measure_network(recipe.network, tiles.channels(), tiles.extent()).parameters();
  try {
    const TrainingStep step(engine, recipe, Shape::image(batch, tiles.extent(), tiles.channels()), 0);
    return Memory{
        step.memory_bytes() + kBatchesHeld * step.input_bytes() + kWeightCopies * weights * int64_t{sizeof(float)},
        step.device_memory_bytes()};
  } catch (const Error&) {
    if (batch == 1) throw;
    return std::nullopt;
  }
}

int64_t device_room(Engine& engine) { return engine.device_room().value_or(0); }

}  // namespace

int64_t largest_batch(Engine& engine, const StepRecipe& recipe, const Shape& wanted, int64_t memory) {
  const auto fits = [&](int64_t batch) {
    const std::optional<Memory> needed = memory_to_train(engine, recipe, wanted, batch);
    return needed && needed->fits({memory, device_room(engine) / 20 * 19});
  };
  if (fits(wanted.batch())) return wanted.batch();
  int64_t fitting = 0;
  for (int64_t too_large = wanted.batch(); too_large - fitting > 1;) {
    const int64_t middle = (fitting + too_large) / 2;
    (fits(middle) ? fitting : too_large) = middle;
  }
  return fitting;
}

int64_t memory_for_steps() {
  // For validation in small tiles, the report's samples, and each thread's stack and blocks.
  constexpr int64_t kRestBytes = 128 << 20;
  constexpr int64_t kThreadBytes = 4 << 20;
  return std::max<int64_t>(0, available_memory() - kRestBytes - kThreadBytes * sharing_threads());
}

void check_batch_fits(Engine& engine, const StepRecipe& recipe, const Shape& images) {
  const int64_t available = memory_for_steps();
  const Memory room{available, device_room(engine)};
  const std::optional<Memory> needed = memory_to_train(engine, recipe, images, images.batch());
  if (needed && needed->fits(room)) return;
  const bool lacks_host = !needed || needed->host > room.host;
  const auto lacking = [&](const Memory& memory) {
    return format_bytes(static_cast<double>(lacks_host ? memory.host : memory.device));
  };
  // A little is held back, so that the advice still holds when the command is run again.
  const int64_t largest = largest_batch(engine, recipe, images, available - available / 20);
  throw Error(fmt::format("a batch of {} of {} needs {} of {}memory, but {} is available",
                          count_of(images.batch(), "tile"), to_string(images.extent()),
                          needed ? lacking(*needed) : "many terabytes", lacks_host ? "" : "the GPU's ", lacking(room)),
              largest > 0
                  ? fmt::format("the largest batch that fits is {} (--batch-size); or lower io.tile_size", largest)
                  : "not even one tile fits; lower io.tile_size, or use a smaller network");
}

}  // namespace delta::ml
