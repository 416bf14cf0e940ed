// The keys that say how labels are read, apart from where their files are.
#pragma once

#include "config/config.h"
#include "imagery/rasters/settings.h"

namespace delta::ml {

void declare_label_options(config::Schema& schema, const char* section);

// Whether the section chooses a part of the labels, which means nothing without images.
bool narrows_labels(const config::Config& config, const char* section);

struct LabelSection {
  const char* name;
  imagery::FileSelection files;
};

// What `own` does not set is taken from `training`, and so are vector files. The preprocessing is left empty.
imagery::LabelSettings read_label_options(const config::Config& config, const LabelSection& own,
                                          const LabelSection& training);

}  // namespace delta::ml
