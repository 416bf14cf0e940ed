// The keys that name files, which images, labels and sources share.
#pragma once

#include "config/config.h"
#include "imagery/rasters/settings.h"

namespace delta::ml {

void declare_files(config::Schema& schema, const char* section);

// The section whose setting applies: `section` if the user set the option there, else `parent`.
const char* source_of(const config::Config& config, const config::AnyOption& option, const char* section,
                      const char* parent);

// The paths are the section's own; the rest is inherited.
imagery::FileSelection selection_of(const config::Config& config, const char* section, const char* parent);

namespace option {

extern const config::Option<imagery::ImageType> kType;

}  // namespace option
}  // namespace delta::ml
