#include "workflows/inspection/config_dump.h"

#include "base/log.h"
#include "cluster/ranks/devices.h"
#include "config/expressions/unroll.h"
#include "config/json_schema.h"
#include "config/layers/includes.h"
#include "ml/architectures/composites.h"
#include "ml/networks/layer_kind.h"
#include "ml/options/general_options.h"
#include "nasa/nasa_training.h"
#include "runs/config/options.h"
#include "workflows/preparation/preparation.h"

namespace delta::ml {
namespace {

using Json = config::Value;

Json layer_definitions() {
  std::vector<config::NamedSchema> kinds = config::named_schemas(layer_kinds());
  kinds.insert(kinds.end(), composite_layers().begin(), composite_layers().end());
  for (config::NamedSchema& kind : kinds) kind.arguments.add("", common_arguments());
  kinds.insert(kinds.end(), config::unrolling_words().begin(), config::unrolling_words().end());
  const Json layer = config::component_shape(kinds, config::Openness::open);
  return Json::map({{"layers", Json::map({{"type", "array"}, {"items", layer}})}});
}

Json templates_shape() {
  return Json::map({{"type", "object"}, {"additionalProperties", config::schema_reference("layers")}});
}

// Unrolls the network, unless it is built in or needs the data.
config::Config with_recipe(const config::Config& config) {
  Preparation prepared;
  config::Config planned = advance(prepared, Stage::recipe, {config, nasa_defaults(), network_source(config)});
  const NetworkSource& source = prepared.plan.source;
  Decisions shown;
  if (source.built_in) {
    if (!config.find(option::kNetworkName) && !config.find(option::kEncoder))
      shown.push_back({&option::kNetworkName, source.name, "no network is named"});
    shown.push_back({&option::kNetworkParams, resolved_params(source), "they are the network's own"});
  } else if (const std::optional<Json> layers = unrolled_layers(source)) {
    shown = plain_layers(config, *layers);
  }
  write_plan(shown, planned);
  return planned;
}

}  // namespace

Json dump_config(config::Config config, const DumpRequest& request) {
  if (request.reads_data) {
    Engine engine = make_engine(config);
    prepare_training(config, engine);
  } else {
    config = with_recipe(config);
    log::note("Classes, tiles, batch, length and warm-up are fitted to the data where unset [--plan]");
  }
  config = shareable(std::move(config));
  return request.with_origins ? config.origins(inheriting_sections()) : config.resolved(inheriting_sections());
}

Json config_json_schema() {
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

Json network_json_schema() {
  static const config::Option<Json> layers(config::any("a list of layers"), {.key = "layers"});
  static const config::Option<Json> params(config::any_map("a map of names to values"),
                                           {.key = "params", .help = option::kNetworkParams.help});
  const config::Schema schema{&config::kInclude, &config::kSettings, &params, &option::kTemplates, &layers};
  return config::json_schema(
      schema, {{layers.key, config::schema_reference("layers")}, {option::kTemplates.key, templates_shape()}},
      layer_definitions());
}

}  // namespace delta::ml
