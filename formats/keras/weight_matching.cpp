#include "formats/keras/weight_matching.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <optional>

#include "base/wording.h"

namespace delta::ml::keras {
namespace {

constexpr const char* kUseItsNetwork = "use the network that the file was trained with";

// Keras names a variable after its own layer alone: "conv2d/kernel" for "encoder/conv2d/kernel".
std::string_view short_name(std::string_view name) {
  const size_t last = name.rfind('/');
  return last == std::string_view::npos || last == 0 ? name : name.substr(name.rfind('/', last - 1) + 1);
}

std::string_view full_name(std::string_view name) { return name; }

std::optional<Weights> match_by_name(const Group& group, const Declarations& declarations,
                                     std::string_view (*key_of)(std::string_view)) {
  std::map<std::string_view, const Weight*> unused;
  for (const Array& array : group.arrays) {
    if (!unused.emplace(key_of(array.name), &array.weight).second) return std::nullopt;
  }
  Weights weights;
  for (const WeightDeclaration& declared : declarations) {
    const auto found = unused.extract(key_of(declared.name));
    if (found.empty() || found.mapped()->shape != declared.shape) return std::nullopt;
    weights[declared.name] = *found.mapped();
  }
  return weights;
}

void require_count(const Group& group, const Declarations& declarations) {
  if (group.arrays.size() == declarations.size()) return;
  throw Error(fmt::format("its layer '{}' has {}, but the network needs {} from '{}' on", printable(group.name),
                          count_of(std::ssize(group.arrays), "weight array"), declarations.size(),
                          printable(declarations.front().name)),
              kUseItsNetwork);
}

// How the network's flat layers may have stood in Keras.
enum class Nesting {
  selected,  // "outer/inner" is in a nested model whose outputs pass an InputSelectLayer, as for Pretrained
  direct,    // likewise without that layer, as for EfficientNet
  none,
};

// The declarations of each layer of the outermost model that has any.
std::vector<Declarations> outer_layers(const Network& network, const Declarations& declarations, Nesting nesting) {
  std::vector<std::vector<size_t>> inputs;
  std::vector<size_t> owners;  // of each flat layer
  std::vector<size_t> exits;   // where its users connect
  std::string open;
  for (const Layer& layer : network.layers) {
    const std::string outer = nesting == Nesting::none ? layer.name : layer.name.substr(0, layer.name.find('/'));
    if (owners.empty() || outer != open) {
      owners.push_back(inputs.size());
      inputs.emplace_back();
      if (nesting == Nesting::selected && outer != layer.name) inputs.push_back({owners.back()});
    } else {
      owners.push_back(owners.back());
    }
    open = outer;
    exits.push_back(inputs.size() - 1);
    for (const size_t input : layer.inputs) {
      if (owners[input] != owners.back()) inputs[owners.back()].push_back(exits[input]);
    }
  }

  std::map<std::string, Declarations> by_layer;
  for (const WeightDeclaration& each : declarations) by_layer[layer_of(each.name)].push_back(each);
  std::vector<Declarations> owned(inputs.size());
  for (const size_t index : layer_order(network)) {
    const Declarations& own = by_layer[network.layers[index].name];
    owned[owners[index]].insert(owned[owners[index]].end(), own.begin(), own.end());
  }
  std::vector<Declarations> ordered;
  for (const size_t index : layer_order(inputs)) {
    if (!owned[index].empty()) ordered.push_back(std::move(owned[index]));
  }
  return ordered;
}

Weights match_layers(const std::vector<const Group*>& groups, const std::vector<Declarations>& layers) {
  if (groups.size() != layers.size()) {
    throw Error(fmt::format("it has {} with weights, but the network has {}", count_of(std::ssize(groups), "layer"),
                            layers.size()),
                kUseItsNetwork);
  }
  Weights weights;
  for (size_t index = 0; index < groups.size(); ++index) {
    require_count(*groups[index], layers[index]);
    weights.merge(match_group(*groups[index], layers[index]));
  }
  return weights;
}

}  // namespace

std::string layer_of(const std::string& weight) { return weight.substr(0, weight.rfind('/')); }

std::vector<size_t> layer_order(const std::vector<std::vector<size_t>>& inputs) {
  const size_t count = inputs.size();
  std::vector<int64_t> depths(count, -1);
  depths.back() = 0;
  for (size_t index = count; index-- > 0;) {
    if (depths[index] < 0) continue;
    for (const size_t input : inputs[index]) depths[input] = std::max(depths[input], depths[index] + 1);
  }
  std::vector<size_t> visits(count, count);
  size_t visited = 0;
  for (std::vector<size_t> waiting = {count - 1}; !waiting.empty();) {
    const size_t index = waiting.back();
    waiting.pop_back();
    if (visits[index] != count) continue;
    visits[index] = visited++;
    waiting.insert(waiting.end(), inputs[index].rbegin(), inputs[index].rend());
  }
  std::vector<size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t index) { return std::pair(-depths[index], visits[index]); });
  return order;
}

std::vector<size_t> layer_order(const Network& network) {
  std::vector<std::vector<size_t>> inputs;
  inputs.reserve(network.layers.size());
  for (const Layer& layer : network.layers) inputs.push_back(layer.inputs);
  return layer_order(inputs);
}

Weights match_group(const Group& group, Declarations declarations) {
  for (const auto key_of : {full_name, short_name}) {
    if (std::optional<Weights> weights = match_by_name(group, declarations, key_of)) return std::move(*weights);
  }
  require_count(group, declarations);
  std::stable_partition(declarations.begin(), declarations.end(), [](const auto& each) { return each.trainable; });
  Weights weights;
  for (size_t index = 0; index < declarations.size(); ++index) {
    const Array& array = group.arrays[index];
    const WeightDeclaration& declared = declarations[index];
    if (array.weight.shape != declared.shape) {
      throw Error(
          fmt::format("its weight '{}' is [{}], but the network's '{}' is [{}]", printable(array.name),
                      fmt::join(array.weight.shape, ", "), printable(declared.name), fmt::join(declared.shape, ", ")),
          kUseItsNetwork);
    }
    weights[declared.name] = array.weight;
  }
  return weights;
}

Weights match_in_order(const std::vector<Group>& groups, const Network& network, const Declarations& declarations) {
  std::vector<const Group*> filled;
  for (const Group& group : groups) {
    if (!group.arrays.empty()) filled.push_back(&group);
  }
  for (const Nesting nesting : {Nesting::none, Nesting::selected}) {
    try {
      return match_layers(filled, outer_layers(network, declarations, nesting));
    } catch (const Error&) {
      // The next nesting may fit, and the last one's error is reported.
    }
  }
  return match_layers(filled, outer_layers(network, declarations, Nesting::direct));
}

}  // namespace delta::ml::keras
