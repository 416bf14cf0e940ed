#include "base/version.h"

namespace delta {

std::string program_version() { return DELTA_VERSION; }

}  // namespace delta
