// Owns one of the HDF5 library's identifiers.
#pragma once

#include <hdf5.h>

namespace delta::ml::keras {

// The names that Keras gives the parts of its files.
inline constexpr const char* kWeightsGroup = "model_weights";
inline constexpr const char* kLayerNames = "layer_names";
inline constexpr const char* kWeightNames = "weight_names";

class Handle {
 public:
  explicit Handle(hid_t id) : id_(id) {}
  ~Handle() {
    if (is_valid()) H5Idec_ref(id_);
  }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

  bool is_valid() const { return id_ >= 0; }
  // The library's functions fail cleanly on an identifier that is not valid, so only the last of a chain is checked.
  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

}  // namespace delta::ml::keras
