// The engine on the devices and threads that a config asks for, under the debugger if it asks for that.
#pragma once

#include "config/config.h"
#include "delta/engine.h"

namespace delta::ml {

Engine make_engine(const config::Config& config);

}  // namespace delta::ml
