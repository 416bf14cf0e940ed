#include "formats/keras/outputs.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <optional>

#include "base/wording.h"
#include "formats/keras/operations.h"
#include "ml/model/output_range.h"
#include "ml/networks/layer_kind.h"

namespace delta::ml::keras {
namespace {

using config::Value;

bool mentions(const std::string& text, std::initializer_list<const char*> words) {
  return std::ranges::any_of(words, [&](const char* word) { return text.find(word) != std::string::npos; });
}

void make_identity(FlatLayer& layer) {
  layer.kind = "Activation";
  layer.arguments = Value::map({{"activation", "linear"}});
}

FlatLayer& before_identities(std::vector<FlatLayer>& layers, size_t index) {
  while (layers[index].kind == "Activation" && layers[index].arguments.at("activation").text() == "linear" &&
         layers[index].inputs.size() == 1) {
    index = layers[index].inputs[0];
  }
  return layers[index];
}

// A mask of 0 and 1 may be multiplied, so that a viewer shows it.
bool only_brightens(const FlatLayer& layer) {
  const auto whole_number = [&](const char* key) {
    const std::vector<Value>& numbers = layer.arguments.at(key).items();
    const double number = numbers.size() == 1 ? numbers[0].number() : -1;
    return number == std::floor(number) && number <= UINT16_MAX ? number : -1;
  };
  return layer.kind == "Rescaling" && whole_number("scale") > 0 && whole_number("offset") >= 0;
}

// What the layers after a threshold, the last first, make of its 0 or 1.
imagery::ClassDeclaration class_after(const std::vector<FlatLayer*>& tail, double value) {
  for (auto layer = tail.rbegin(); layer != tail.rend(); ++layer) {
    if (!only_brightens(**layer)) continue;
    const Value& arguments = (*layer)->arguments;
    value = value * arguments.at("scale").items()[0].number() + arguments.at("offset").items()[0].number();
  }
  if (value > INT32_MAX) throw Error("its mask has values beyond 32 bits", "save it without the last products");
  return {.value = static_cast<int64_t>(value)};
}

// Unset for a loss that does not tell, such as a user's own.
std::optional<bool> takes_logits(const RecordedLoss& loss) {
  if (const Value& stated = loss.arguments.at("from_logits"); !stated.is_null()) return stated.boolean();
  if (mentions(loss.name, {"logits", "hinge"})) return true;
  constexpr std::array kOfProbabilities = {"bce", "binarycrossentropy", "binaryfocalcrossentropy",
                                           "categoricalcrossentropy", "sparsecategoricalcrossentropy"};
  return std::ranges::count(kOfProbabilities, loss.name) > 0 ? std::optional(false) : std::nullopt;
}

}  // namespace

RecordedLoss recorded_loss(const Value& training) {
  // A model of one output may still have been given a list, or a map by its output's name.
  const Value* loss = &training.at("loss");
  while (loss->items().size() == 1 || (loss->members().size() == 1 && loss->find("class_name") == nullptr)) {
    loss = loss->is_list() ? &loss->items()[0] : &loss->members()[0].value;
  }
  const Value& arguments = loss->at("config");
  const std::string& kind = loss->at("class_name").text();
  const std::string& spelt = loss->is_text() ? loss->text() : kind == "function" ? arguments.text() : kind;
  std::string name = lower_case(spelt.substr(spelt.rfind('>') + 1));
  std::erase(name, '_');
  return {name, arguments};
}

bool compares_images(const std::string& loss) {
  return !mentions(loss, {"hinge", "dice"}) &&
         mentions(loss, {"mse", "mae", "squared", "absolute", "ssim", "huber", "cosh"});
}

Ending take_ending(std::vector<FlatLayer>& layers) {
  Ending ending;
  std::vector<FlatLayer*> tail{&before_identities(layers, layers.size() - 1)};
  while (tail.back()->inputs.size() == 1 && (tail.back()->kind == kWholeCastKind || only_brightens(*tail.back())))
    tail.push_back(&before_identities(layers, tail.back()->inputs[0]));
  const FlatLayer& last = *tail.back();
  const Value& arguments = last.arguments;
  ending.is_rounding = last.kind == kRoundKind;
  if (ending.is_rounding) ending.facts.threshold = Threshold();
  // The sum or product of a class's number is another number.
  if (last.kind == kArgMaxKind && std::ranges::none_of(tail, [](const auto* each) { return only_brightens(*each); }))
    ending.facts.are_exclusive = true;
  if (last.kind == kThresholdKind) {
    ending.facts.threshold = {arguments.at("level").number(), arguments.at("includes_level").boolean(),
                              arguments.at("marks_lower").boolean()};
  }
  if (ending.facts.threshold) ending.mask_classes = {class_after(tail, 0), class_after(tail, 1)};
  if (ending.facts.threshold || ending.facts.are_exclusive) {
    for (FlatLayer* layer : tail) make_identity(*layer);
  }
  FlatLayer& scores = before_identities(layers, layers.size() - 1);
  if (!ending.facts.threshold && scores.arguments.at("activation").text().starts_with("log_softmax")) {
    scores.arguments["activation"] = "softmax";
  }
  return ending;
}

void restore_map_shape(Network& network) {
  size_t index = network.layers.size() - 1;
  const auto is = [&](const char* kind) { return network.layers[index].kind->name == kind; };
  while (is("Activation") || is("Softmax")) index = network.layers[index].inputs[0];
  const std::vector<Value> target = network.layers[index].arguments.resolved().at("target_shape").items();
  if (!is("Reshape") || target.size() != 2) return;
  constexpr Extent kUsualTile{256, 256};
  Network before = network;
  before.layers.erase(before.layers.begin() + static_cast<int64_t>(network.layers[index].inputs[0]) + 1,
                      before.layers.end());
  Graph graph;
  const Shape images = Shape::image(1, chunk_size(network).value_or(kUsualTile), input_bands(network));
  const Shape map = graph.shape(add_network(graph, before, images, Mode::inference).output);
  const bool lines_up = target[1].integer() == map.channels() &&
                        (target[0].integer() == -1 || target[0].integer() == map.extent().area());
  const bool drops_channel = map.channels() == 1 && Extent{target[0].integer(), target[1].integer()} == map.extent();
  if (!lines_up && !drops_channel) return;
  Value layers = layers_as_config(network);
  config::Member& reshape = layers.items()[index].members()[0];
  reshape = {
      "Activation",
      Value::map({{"name", reshape.value["name"]}, {"inputs", reshape.value["inputs"]}, {"activation", "linear"}})};
  network = read_layers(layers);
}

void describe_output(const Ending& ending, const RecordedLoss& loss, Model& model) {
  const OutputRange range = output_range(model.network);
  if (ending.is_rounding && !range.holds_probabilities()) {
    throw Error("it rounds values that are no probabilities, which is not supported", "save it without that rounding");
  }
  OutputFacts facts = ending.facts;
  const int64_t outputs = model.shape().output_channels;
  if (outputs == 1) facts.classes = ending.mask_classes;
  if (!facts.threshold) facts.are_logits = takes_logits(loss);
  if (!facts.threshold && mentions(loss.name, {"categorical"})) facts.are_exclusive = true;
  const bool is_binary = mentions(loss.name, {"binary", "bce", "sigmoid"});
  if (is_binary && outputs > 1 && facts.are_logits == true && !range.holds_probabilities()) {
    append_layer(model.network, "Activation", Value::map({{"activation", "sigmoid"}}));
  }
  const bool fits_values = compares_images(loss.name);
  if (fits_values && outputs > 1) facts.are_logits = false;
  interpret_outputs(facts, model);

  // An autoencoder has an output for each band, and may end in a sigmoid too.
  const bool tells_classes = facts.threshold || facts.are_exclusive || range.source == OutputRange::Source::softmax ||
                             (!fits_values && (facts.are_logits || range.holds_probabilities()));
  if (outputs != std::ssize(model.inputs.bands) || tells_classes || (outputs == 1 && range.holds_probabilities()))
    return;
  model.output = {.task = reconstruction_task(), .logits = false};
  model.classes.clear();
  model.is_output_unclear = !fits_values || outputs == 1;
}

}  // namespace delta::ml::keras
