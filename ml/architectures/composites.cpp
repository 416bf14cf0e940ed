#include "ml/architectures/composites.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <map>
#include <set>

#include "base/collect.h"
#include "base/files/places.h"
#include "base/wording.h"
#include "config/component.h"
#include "ml/architectures/efficientnet.h"
#include "ml/architectures/encoders.h"
#include "ml/networks/layer_kind.h"

namespace delta::ml {
namespace {

using config::Config;
using config::Option;
using config::Value;

int64_t read_bands(const Value& shape) {
  if (shape.items().size() != 3) throw config::Mismatch{shape};
  return config::integer(1, 65'535).part(shape.items()[2]);
}

const Option<std::string> kFile(config::path(), {.key = "filename", .required = true});
const Option<Value> kEncodingLayer(config::any("a layer's name or index"), {.key = "encoding_layer", .required = true});
const Option<std::vector<Value>> kOutputs(config::one_or_more(config::any("a layer's name or index")),
                                          {.key = "outputs"});
const Option<int64_t> kInputShape({{"[~, ~, bands]"}, read_bands}, {.key = "input_shape"});
const Option<double> kWidth(config::number({.low = 0, .high = 8, .excludes_low = true}),
                            {.key = "width_coefficient", .default_value = 1.1});
const Option<double> kDepth(config::number({.low = 0, .high = 8, .excludes_low = true}),
                            {.key = "depth_coefficient", .default_value = 1.2});
const Option<double> kMomentum(config::number(config::kZeroToOne), {.key = "momentum", .default_value = 0.99});

const Option<bool> kAdaptsBands(config::boolean(), {.key = "adapt_bands", .default_value = false});
const Option<int64_t> kDecoderWidth(config::integer(1, 1024), {.key = "width", .default_value = 16});

bool has_decoder(const config::Component& component) { return lower_case(component.name) == "pretrainedunet"; }
bool is_pretrained(const config::Component& component) {
  return lower_case(component.name) == "pretrained" || has_decoder(component);
}

// Keras counts a nested model as one layer, and here a layer of that name follows its inner ones.
std::vector<std::string> outer_names(const std::vector<std::string>& names, const Value& reference,
                                     const std::string& file) {
  std::vector<std::string> outer;
  std::ranges::copy_if(names, std::back_inserter(outer),
                       [](const auto& name) { return name.find('/') == std::string::npos; });
  const std::set<std::string> known(outer.begin(), outer.end());
  for (const std::string& name : names) {
    if (known.contains(name.substr(0, name.find('/')))) continue;
    throw reference.location().error(
        fmt::format("an index into '{}' is ambiguous, since it has a nested model of several outputs", file),
        "give the layer's name");
  }
  return outer;
}

size_t find_layer(const Model& model, const Value& reference, const std::string& file) {
  const std::vector<std::string> names = collect(model.network.layers, &Layer::name);
  std::string wanted = reference.text();
  if (reference.kind() == Value::Kind::integer) {
    const std::vector<std::string> outer = outer_names(names, reference, file);
    const int64_t index = reference.integer() + (reference.integer() < 0 ? std::ssize(outer) : 0);
    wanted = index >= 0 && index < std::ssize(outer) ? outer[index] : "";
  }
  size_t found = std::ranges::find(names, wanted) - names.begin();
  if (found == names.size()) {
    throw reference.location().error(fmt::format("'{}' has no layer {}", file, reference.describe()),
                                     suggest_name(reference.text(), names));
  }
  // An activation that Keras held as a layer within this one is part of its output.
  while (found + 1 < names.size() && names[found + 1].starts_with(wanted + "/")) ++found;
  return found;
}

Value layers_up_to_encoding(const Model& model, const Config& arguments) {
  const std::string file = arguments.get(kFile);
  const size_t last = find_layer(model, arguments.get(kEncodingLayer), file);
  for (const Value& output : arguments.find(kOutputs).value_or(std::vector<Value>{})) {
    if (find_layer(model, output, file) <= last) continue;
    throw arguments.error(kOutputs, fmt::format("the output {} comes after the encoding_layer", output.describe()),
                          "name an earlier layer");
  }
  Value layers = layers_as_config(model.network);
  layers.items().resize(last + 1);
  return layers;
}

class Expander {
 public:
  explicit Expander(ModelLoader load_model) : load_model_(std::move(load_model)) {}

  Network expand(const Value& layers) {
    for (const Value& item : layers.items()) {
      config::Component component = config::read_component(item, "layer");
      if (component.arguments.find("inputs") != nullptr) renumber(component.arguments["inputs"]);
      const auto kind = std::ranges::find(composite_layers(), lower_case(component.name),
                                          [](const auto& each) { return lower_case(each.name); });
      if (kind == composite_layers().end()) {
        add(component.name, component.arguments, component.location);
      } else {
        add_composite(component, kind->arguments);
      }
      new_indices_.push_back(std::ssize(plain_) - 1);
    }
    Network network = read_layers(layers.is_list() ? Value::list(plain_).locate(layers.location()) : layers);
    for (const auto& [index, channels] : expected_channels_) network.layers[index].expected_channels = channels;
    if (!weights_.empty()) network.given_weights = std::make_shared<const Weights>(std::move(weights_));
    network.given_inputs = inputs_;
    return network;
  }

 private:
  void renumber(Value& inputs) const {
    for (Value& item : inputs.items()) renumber(item);
    if (inputs.kind() != Value::Kind::integer || inputs.integer() < 0) return;
    inputs = inputs.integer() < std::ssize(new_indices_)
                 ? new_indices_[inputs.integer()]
                 : inputs.integer() + std::ssize(plain_) - std::ssize(new_indices_);
  }

  void add(const std::string& type, Value arguments, const config::Location& location) {
    plain_.push_back(Value::map({{type, arguments.locate(location)}}).locate(location));
  }

  void add_composite(config::Component component, const config::Schema& schema) {
    const CommonArguments common = take_common_arguments(component);
    const Config arguments = config::read_arguments(component, schema);
    const std::string stem = is_pretrained(component) ? "pretrained" : "efficientnet";
    const int serial = common.name.empty() ? serials_[stem]++ : 0;
    const std::string name = !common.name.empty() ? common.name
                             : serial == 0        ? stem
                                                  : fmt::format("{}_{}", stem, serial);
    const bool follows_input = plain_.size() == 1;
    Value inner = is_pretrained(component)
                      ? pretrained_layers(arguments, name, follows_input, has_decoder(component))
                      : efficientnet_layers(arguments.get(kWidth), arguments.get(kDepth), arguments.get(kMomentum));
    if (const auto bands = is_pretrained(component) ? std::nullopt : arguments.find(kInputShape))
      expected_channels_[plain_.size()] = *bands;

    // The first is the input, which only hands on what the composite is given.
    inner.items().front() = Value::map(
        {{"Activation",
          Value::map({{"name", inner.items().front().members()[0].value["name"]}, {"activation", "linear"}})}});
    for (Value& item : inner.items()) {
      auto& [type, fields] = item.members()[0];
      const bool is_new = has_decoder(component) && fields["name"].text().starts_with(kDecoderPrefix);
      fields["name"] = name + "/" + fields["name"].text();
      for (Value& input : fields["inputs"].items()) input = name + "/" + input.text();
      if (&item == &inner.items().front()) fields["inputs"] = common.inputs;
      // Batch norm stays trainable, as it does in NASA DELTA's layer of this name.
      fields["trainable"] = common.trainable || is_new || (is_pretrained(component) && type == "BatchNormalization");
      fields["training"] = common.training || is_new;
      add(type, fields, component.location);
    }
    add("Activation", Value::map({{"name", name}, {"activation", "linear"}}), component.location);
  }

  int64_t bands_of_input() const {
    const std::vector<Value>& shape = plain_.front().members()[0].value.at("shape").items();
    return shape.size() == 3 ? config::integer(1, 65'535).read(shape[2]) : 1;
  }

  Value pretrained_layers(const Config& arguments, const std::string& name, bool follows_input, bool adds_decoder) {
    if (arguments.get(kAdaptsBands) && !follows_input) {
      throw arguments.error(kAdaptsBands, "adapt_bands is for a model that takes the images",
                            "put it right after Input");
    }
    Model model;
    Value layers;
    try {
      model = load_model_(arguments.get(kFile));
      if (arguments.get(kAdaptsBands)) adapt_to_bands(model, bands_of_input());
      if (adds_decoder) layers = unet_on_encoder(model, arguments.get(kFile), arguments.get(kDecoderWidth));
    } catch (const Error& error) {
      throw arguments.error(kFile, error.what(), error.hint());
    } catch (const config::Mismatch&) {
      throw arguments.error(kAdaptsBands, "adapt_bands needs the Input's number of bands");
    }
    if (!adds_decoder) layers = layers_up_to_encoding(model, arguments);
    expected_channels_[plain_.size()] = input_bands(model.network);
    if (!inputs_ && !model.is_foreign && follows_input && !arguments.get(kAdaptsBands))
      inputs_ = std::make_shared<const InputDescription>(model.inputs);
    for (auto& [weight_name, weight] : model.weights) weights_[name + "/" + weight_name] = std::move(weight);
    return layers;
  }

  ModelLoader load_model_;
  std::vector<Value> plain_;
  std::vector<int64_t> new_indices_;
  std::map<std::string, int> serials_;
  std::map<size_t, int64_t> expected_channels_;
  Weights weights_;
  std::shared_ptr<const InputDescription> inputs_;
};

}  // namespace

const std::vector<config::NamedSchema>& composite_layers() {
  static const std::vector<config::NamedSchema> kinds = {
      {"Pretrained", {&kFile, &kEncodingLayer, &kOutputs, &kAdaptsBands}},
      {"PretrainedUNet", {&kFile, &kDecoderWidth, &kAdaptsBands}},
      {"EfficientNet", {&kInputShape, &kWidth, &kDepth, &kMomentum}}};
  return kinds;
}

std::string existing_path(const Value& written) {
  const std::string beside = config::path().read(written);
  return !path_exists(beside) && path_exists(written.text()) ? written.text() : beside;
}

Value with_absolute_files(Value layers) {
  for (Value& item : layers.items()) {
    if (item.members().size() != 1 || !is_pretrained(config::read_component(item, "layer"))) continue;
    Value& arguments = item.members()[0].value;
    const Value written = arguments.at(kFile.key);
    if (!written.is_scalar() || written.text().empty()) continue;
    arguments[kFile.key] = Value(absolute_place(existing_path(written)).string()).locate(written.location());
  }
  return layers;
}

Network read_layers_with_composites(const Value& layers, const ModelLoader& load_model) {
  return Expander(load_model).expand(layers);
}

}  // namespace delta::ml
