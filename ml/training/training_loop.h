// The loop over steps: it steps, validates, runs train.callbacks, and tells its observers.
#pragma once

#include "ml/training/observer.h"
#include "ml/training/trainer.h"

namespace delta::ml {

// From the trainer's step to the end of its plan. Wherever Interrupted leaves it, the trainer is fit to go on.
void run_training_loop(Trainer& trainer, const TrainingObservers& observers);

}  // namespace delta::ml
