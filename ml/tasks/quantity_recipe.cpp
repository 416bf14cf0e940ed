#include "ml/tasks/quantity_recipe.h"

#include <fmt/core.h>

#include "base/wording.h"
#include "ml/losses/targets.h"
#include "ml/networks/last_activation.h"

namespace delta::ml {

Objective quantity_objective(const Quantity& quantity, const Network& network, const NetworkShape& shape,
                             const Loss& loss) {
  const Layer& last = network.layers.back();
  if (shape.output_channels != 1) {
    throw last.location.error(fmt::format("a quantity is one value for each pixel, but the network gives {}",
                                          count_of(shape.output_channels, "value")),
                              "give its last convolution 'filters: 1'");
  }
  if (shape.ends_in_softmax || shape.ends_in_sigmoid || activation_of(last) != "linear") {
    throw last.location.error("the network ends in an activation, so it cannot give every value of the quantity",
                              "remove it: the network is trained towards standardised values, which may be negative");
  }
  if (!compares_by_difference(loss)) {
    throw loss.location.error(fmt::format("the loss {} does not suit a quantity", describe(loss)),
                              "set train.loss to mse, huber, mae or log_cosh");
  }
  return {.class_weights = {1}, .quantity = quantity};
}

}  // namespace delta::ml
