// The keys that images, labels and sources share, and how a section inherits them.
#pragma once

#include <optional>

#include "config/config.h"
#include "imagery/rasters/settings.h"

namespace delta::ml {

void declare_files(config::Schema& schema, const char* section);

// A section of a config, which takes from its parent what the user has not set in it.
struct Section {
  const config::Config& config;
  const char* name = "";
  const char* parent = name;

  bool sets(const config::AnyOption& option) const { return config.is_set_by_user(option, name); }
  Section of_parent() const { return {config, parent}; }

  template <class T>
  std::optional<T> find(const config::Option<T>& option) const {
    return config.find(option, sets(option) ? name : parent);
  }
  // Empty or zero if it is unset.
  template <class T>
  T get(const config::Option<T>& option) const {
    return find(option).value_or(T());
  }
};

// The paths are the section's own; the rest is inherited.
imagery::FileSelection selection_of(const Section& section);

// Of images and labels alike.
config::Type<imagery::NodataValue> nodata_type();

namespace option {

extern const config::Option<imagery::ImageType> kType;

}  // namespace option
}  // namespace delta::ml
