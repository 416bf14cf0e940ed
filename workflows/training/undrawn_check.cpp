#include "workflows/training/undrawn_check.h"

#include <algorithm>

#include "ml/opinions/undrawn.h"

namespace delta::ml {
namespace {

// Before this, a model's surest objects mean little.
constexpr int64_t kFewestStepsForUndrawn = 100;

// For each look. Mapping costs a third of training, so one takes about 1% of the run.
int64_t pixels_to_look_at(const TrainingPlan& plan, int64_t steps) {
  constexpr int64_t kTrainedPixelsForEach = 40;
  constexpr int64_t kMostPixels = 1 << 22;
  // A network of chunks would take as long for these pixels as for its whole run.
  if (steps < kFewestStepsForUndrawn || plan.sampling.step) return 0;
  return std::min(std::min(steps, kMostPixels) * plan.images.pixels() / kTrainedPixelsForEach, kMostPixels);
}

// Held-out ground shows it even if the model has learnt its own by heart, but may hold too few objects.
std::vector<const Dataset*> grounds_to_look_at(const Datasets& data) {
  if (data.is_held_out) return {&data.validation.value(), &data.training};
  return {&data.training};
}

}  // namespace

bool warn_if_objects_are_undrawn(const Trainer& trainer) {
  const int64_t pixels = pixels_to_look_at(trainer.plan, trainer.state.step);
  if (pixels == 0) return false;
  const Model model = trainer.model_with({});
  return std::ranges::any_of(grounds_to_look_at(trainer.data), [&](const Dataset* ground) {
    return warn_of_undrawn(measure_drawn(trainer.engine, model, *ground, pixels), *ground);
  });
}

double estimate_undrawn_check_seconds(const Trainer& trainer) {
  constexpr int kParts = 3;
  const int64_t pixels = pixels_to_look_at(trainer.plan, trainer.plan.total_steps.value());
  if (pixels == 0) return 0;
  const Model model = trainer.model_with({});
  double seconds = 0;
  for (const Dataset* ground : grounds_to_look_at(trainer.data)) {
    const double began = trainer.elapsed();
    const int64_t part = pixels / kParts + 1;
    measure_drawn(trainer.engine, model, *ground, part);
    // Small ground is seen whole either way.
    const double more = std::clamp(static_cast<double>(ground->labelled_pixels()) / static_cast<double>(part), 1.0,
                                   static_cast<double>(kParts));
    seconds += more * (trainer.elapsed() - began);
  }
  return seconds;
}

}  // namespace delta::ml
