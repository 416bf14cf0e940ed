// The engine on the devices and threads that a config asks for, under the debugger if it asks for that.
#pragma once

#include "config/config.h"
#include "delta/conformance/self_test.h"
#include "delta/engine.h"
#include "ml/options/device_choice.h"

namespace delta::ml {

DeviceRequest device_request(const config::Config& config);

enum class Work {
  training,        // a member for each GPU, in one team
  mapping,         // two members for each GPU, so that one's transfers overlap the other's kernels
  single_program,  // one device
};

// A GPU must first pass a short self-test, once for each kind, build and precision.
Engine make_engine(const config::Config& config, Work work = Work::training);

// Compares the last of the backends with the CPU; or in mixed precision, and for the CPU itself, with the reference.
conformance::SelfTest test_device(const Backends& backends, conformance::Thoroughness thoroughness);

}  // namespace delta::ml
