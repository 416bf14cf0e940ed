#include "config/json_schema.h"

#include "config/yaml.h"

namespace delta::config {
namespace {

constexpr const char* kUnsetOrExpression = "unset_or_expression";

Value any_of(std::vector<Value> shapes) { return Value::map({{"anyOf", Value::list(std::move(shapes))}}); }

class Describer {
 public:
  Describer(const Schema& schema, const std::map<std::string, Value>& shapes, Value also)
      : schema_(schema), shapes_(shapes), also_(std::move(also)) {}

  Value section(const std::string& name) const {
    Value map = parse_yaml("{type: object, properties: {}, additionalProperties: false}");
    for (const std::string& word : schema_.names_in(name)) {
      const Schema::Entry* entry = schema_.find(dotted(name, word));
      map["properties"][word] = entry != nullptr ? option(*entry) : section_or_short_form(dotted(name, word));
      if (entry == nullptr || !entry->option->required) continue;
      if (map["required"].is_null()) map["required"] = Value::list();
      map["required"].items().emplace_back(word);
    }
    return map;
  }

 private:
  Value section_or_short_form(const std::string& name) const {
    const auto key = schema_.short_form_of(name);
    return any_of({section(name), key ? option(*schema_.find(*key)) : also_});
  }

  Value option(const Schema::Entry& entry) const {
    const AnyOption& declared = *entry.option;
    const auto given = shapes_.find(entry.key);
    Value described = any_of({given != shapes_.end() ? given->second : declared.type().shape_or_any(), also_});
    described["description"] =
        (declared.help.empty() ? "" : declared.help + " ") + "Takes " + declared.type().words + ".";
    if (!declared.default_value.is_null()) described["default"] = declared.default_value;
    return described;
  }

  const Schema& schema_;
  const std::map<std::string, Value>& shapes_;
  Value also_;  // what any option may be instead
};

}  // namespace

Value json_schema(const Schema& schema, const std::map<std::string, Value>& shapes, Value definitions) {
  Value document = Describer(schema, shapes, schema_reference(kUnsetOrExpression)).section("");
  document.members().insert(document.members().begin(), {"$schema", "http://json-schema.org/draft-07/schema#"});
  definitions[kUnsetOrExpression] = parse_yaml("{type: ['null', string], pattern: '[{][{%]'}");
  document["definitions"] = std::move(definitions);
  return document;
}

Value schema_reference(const std::string& definition) { return Value::map({{"$ref", "#/definitions/" + definition}}); }

Value component_shape(const std::vector<NamedSchema>& kinds, Openness openness) {
  const bool is_open = openness == Openness::open;
  const Value also = is_open ? parse_yaml("{type: ['null', string]}") : schema_reference(kUnsetOrExpression);
  Value names = parse_yaml("{enum: []}");
  Value map = parse_yaml("{type: object, minProperties: 1, maxProperties: 1}");
  map["additionalProperties"] = is_open;
  for (const NamedSchema& kind : kinds) {
    const Value arguments = Describer(kind.arguments, {}, also).section("");
    if (arguments.find("required") == nullptr) names["enum"].items().emplace_back(kind.name);
    map["properties"][kind.name] = any_of({arguments, also});
  }
  return names["enum"].items().empty() ? any_of({map, also}) : any_of({names, map, also});
}

}  // namespace delta::config
