#include "ml/networks/last_activation.h"

#include "base/wording.h"
#include "ml/networks/layer_kind.h"

namespace delta::ml {
namespace {

constexpr const char* kActivationKey = "activation";

}  // namespace

std::string activation_of(const Layer& layer) {
  if (layer.kind->name == "Softmax" || layer.kind->name == "ReLU") return lower_case(layer.kind->name);
  const config::Value arguments = layer.arguments.resolved();
  const config::Value* activation = arguments.find(kActivationKey);
  return activation != nullptr && activation->is_text() ? lower_case(activation->text()) : "linear";
}

Network without_last_softmax(Network network) {
  Layer& last = network.layers.back();
  if (activation_of(last) != "softmax") return network;
  if (last.kind->name != "Softmax") {
    last.arguments.apply(kActivationKey, "linear");
  } else if (last.inputs.at(0) + 2 == network.layers.size()) {
    network.layers.pop_back();
  }
  return network;
}

}  // namespace delta::ml
