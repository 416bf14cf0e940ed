// Keras stores `x / 255`, `a + b` and other calls of TensorFlow as layers that name a function. The usual ones become
// plain layers here; no code is run.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "config/value.h"

namespace delta::ml::keras {

// Kinds of flat layers that may only stand at a model's end, where they are taken off.
inline constexpr const char* kArgMaxKind = "argmax";
inline constexpr const char* kThresholdKind = "threshold";  // with `level`, `includes_level` and `marks_lower`
inline constexpr const char* kRoundKind = "round";
inline constexpr const char* kWholeCastKind = "cast to whole numbers";

struct Operand {
  std::optional<size_t> layer;  // unset for a constant
  config::Value constant;
};

struct OperationCall {
  std::string function;        // as in "math.truediv"
  std::vector<Operand> first;  // its first argument, which may be a list
  std::map<std::string, Operand> others;
};

// Adds a flat layer of that kind, with those arguments and inputs, and gives its place.
using AddLayer = std::function<size_t(const std::string&, config::Value, std::vector<size_t>)>;

bool is_operation(const std::string& kind);

// Gives the layer of the result. Errors continue a sentence that starts with the layer. `squeezed` holds the layers
// that TensorFlow sees without their one channel.
size_t add_operation(const OperationCall& call, const AddLayer& add, std::set<size_t>& squeezed);

}  // namespace delta::ml::keras
