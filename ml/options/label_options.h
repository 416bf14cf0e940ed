// The keys that say how labels are read, apart from where their files are.
#pragma once

#include "config/config.h"
#include "imagery/settings.h"

namespace delta::ml {

void declare_label_options(config::Schema& schema, const char* section);

// What `section` does not set is taken from `parent`. The selection and the preprocessing are left empty.
imagery::LabelSettings read_label_options(const config::Config& config, const char* section, const char* parent);

}  // namespace delta::ml
