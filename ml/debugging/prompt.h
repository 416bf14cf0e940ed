// The prompt of --step, which reads commands from standard input and answers on standard error.
#pragma once

#include "delta/vm/tape_machine.h"
#include "ml/debugging/replay.h"

namespace delta::ml {

// Runs the machine from its start to its end, as the user directs. Gives whether to pause at the next batch too.
bool run_at_prompt(TapeMachine& machine, Replay& replay);

}  // namespace delta::ml
