// The keys that say where `delta review` looks for places to label next, and what it asks for there.
#pragma once

#include <cstdint>
#include <string>

#include "config/config.h"
#include "ml/options/data_options.h"

namespace delta::ml {

// It inherits from the training images every option but the paths.
inline constexpr DataSections kUnlabelledData{"review.images", nullptr};

void declare_places(config::Schema& schema);

namespace option {

// None has a default here, since every run's saved config would then list it.
extern const config::Option<int64_t> kPlaces;
extern const config::Option<int64_t> kPlaceSize;
extern const config::Option<std::string> kPlaceArea;

}  // namespace option
}  // namespace delta::ml
