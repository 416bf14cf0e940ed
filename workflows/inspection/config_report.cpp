#include "workflows/inspection/config_report.h"

#include "config/expressions/unroll.h"
#include "config/json_schema.h"
#include "config/layers/includes.h"
#include "formats/model_file.h"
#include "ml/architectures/composites.h"
#include "ml/networks/layer_kind.h"
#include "ml/planning/plan.h"
#include "runs/config/options.h"

namespace delta::ml {
namespace {

using config::Value;

Value layer_definitions() {
  std::vector<config::NamedSchema> kinds = config::named_schemas(layer_kinds());
  kinds.insert(kinds.end(), composite_layers().begin(), composite_layers().end());
  for (config::NamedSchema& kind : kinds) kind.arguments.add("", common_arguments());
  kinds.insert(kinds.end(), config::unrolling_words().begin(), config::unrolling_words().end());
  const Value layer = config::component_shape(kinds, config::Openness::open);
  return Value::map({{"layers", Value::map({{"type", "array"}, {"items", layer}})}});
}

Value templates_shape() {
  return Value::map({{"type", "object"}, {"additionalProperties", config::schema_reference("layers")}});
}

}  // namespace

void resolve_without_data(config::Config& config) {
  const NetworkSource source = network_source(config, load_for_reuse);
  plan_recipe(config, source);
  if (source.built_in) {
    config.plan(option::kNetworkName, source.name);
    config.replace(option::kNetworkParams, resolved_params(source));
  } else if (const std::optional<Value> layers = unrolled_layers(source)) {
    record_layers(config, *layers);
  }
}

Value config_json_schema() {
  const auto loss = [] { return config::component_shape(loss_schemas()); };
  return config::json_schema(
      config_schema(),
      {{option::kNetworkLayers.key, config::schema_reference("layers")},
       {option::kTemplates.key, templates_shape()},
       {option::kLoss.key, config::one_or_more(config::JsonShape(loss))()},
       {option::kOptimizer.key, config::component_shape(optimizer_schemas())},
       {option::kMetrics.key, config::one_or_more([] { return config::component_shape(metric_schemas()); })()},
       {option::kCallbacks.key, config::one_or_more([] { return config::component_shape(callback_schemas()); })()}},
      layer_definitions());
}

Value network_json_schema() {
  static const config::Option<Value> layers(config::any("a list of layers"), {.key = "layers"});
  static const config::Option<Value> params(config::any_map("a map of names to values"),
                                            {.key = "params", .help = option::kNetworkParams.help});
  const config::Schema schema{&config::kInclude, &config::kSettings, &params, &option::kTemplates, &layers};
  return config::json_schema(
      schema, {{layers.key, config::schema_reference("layers")}, {option::kTemplates.key, templates_shape()}},
      layer_definitions());
}

}  // namespace delta::ml
