// The oracle: slow, in double precision, and plainly right. Other backends are tested against it.
#pragma once

#include <memory>

#include "delta/vm/backend.h"

namespace delta {

std::shared_ptr<Backend> make_reference_backend(DType precision = DType::f32);

}  // namespace delta
