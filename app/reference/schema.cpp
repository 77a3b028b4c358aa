#include <array>
#include <cmath>

#include "app/reference/option_text.hpp"
#include "app/reference/reference.hpp"
#include "core/json.hpp"
#include "pipeline/config/keys.hpp"
#include "pipeline/config/options.hpp"
#include "pipeline/config/scalars.hpp"
#include "pipeline/stages/registry.hpp"

// YAML readers differ on 1e4, 10_000, yes and None, and some hand them to a validator as strings.
// So the schema takes strings that are spelled like that.
namespace scpipe {
namespace {

using Held = OptionType::Element;

constexpr const char* kNumberPattern =
    R"(^[-+]?([0-9][0-9_]*\.?[0-9_]*|\.[0-9][0-9_]*)([eE][-+]?[0-9]+)?$|^[-+]?\.?(inf|Inf|INF)$)";
constexpr const char* kWholePattern = R"(^[-+]?[0-9][0-9_]*(\.0*|(\.[0-9]*)?[eE]\+?[0-9]+)?$)";
constexpr const char* kBooleanPattern =
    "^([Tt]rue|TRUE|[Ff]alse|FALSE|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF)$";

// Text options of the config whose form is checked after they are read.
struct TextForm {
  const char* key;
  const char* schema;
};
constexpr const char* kMemoryForm =
    R"({"type": ["string", "number"], "minimum": 1e6,
        "pattern": "^auto$|^ *[0-9.][0-9_.eE+]* *(%|[bB]|[kKmMgGtT][iI]?[bB]?)? *$"})";
constexpr std::array kTextForms{
    TextForm{"input.matrix", R"({"type": "string", "pattern": "^(X|raw|layers/.+)$"})"},
    TextForm{"resources.threads", R"({"type": ["integer", "string"], "minimum": 1,
                                      "pattern": "^(auto|[1-9][0-9]*)$"})"},
    TextForm{"resources.gpu_memory", kMemoryForm}, TextForm{"resources.host_memory", kMemoryForm}};

Json reference_to(const std::string& definition) {
  return {{"$ref", "#/definitions/" + definition}};
}

Json any_of(std::initializer_list<Json> forms) {
  return {{"anyOf", std::vector<Json>(forms)}};
}

Json or_string(const char* type, const char* pattern) {
  return {{"type", Json::array({type, "string"})}, {"pattern", pattern}};
}

Json one_or_list(const Json& element) {
  return any_of({element, Json{{"type", "array"}, {"items", element}}});
}

Json element_schema(const Option& option, const std::string& key) {
  if (!option.choices.empty()) return {{"enum", option.choices}};
  for (const TextForm& form : kTextForms) {
    if (key == form.key) return Json::parse(form.schema);
  }
  const Held held = type_of(option).element;
  if (held == Held::boolean) return or_string("boolean", kBooleanPattern);
  if (held != Held::integer && held != Held::number) {
    return {{"type", Json::array({"string", "number", "boolean"})}};
  }
  Json schema = held == Held::integer ? or_string("integer", kWholePattern)
                                      : or_string("number", kNumberPattern);
  if (option.least) schema["minimum"] = json_number(*option.least);
  if (option.exclusive_least) schema["exclusiveMinimum"] = json_number(*option.exclusive_least);
  if (option.most) schema["maximum"] = json_number(*option.most);
  return schema;
}

Json map_schema(const Options& options, const std::string& prefix);

Json value_schema(const Option& option, const std::string& key) {
  if (const Options* inner = section_keys(option)) {
    Json map = map_schema(*inner, key + ".");
    const Option* plain = find_option(*inner, short_key(option));
    if (plain == nullptr) return map;
    return any_of({map, value_schema(*plain, key + "." + plain->name)});
  }
  if (key == "stages") return one_or_list(reference_to("stage"));
  if (const auto* custom = std::get_if<Option::Custom>(&option.target)) {
    return custom->schema.empty() ? Json::object() : Json::parse(custom->schema);
  }
  const Json element = element_schema(option, key);
  return type_of(option).is_list ? one_or_list(element) : element;
}

// Null where there is none that JSON can hold.
Json default_value(const ConfigNode& value) {
  if (value.kind == ConfigNode::Kind::list && !value.children.empty()) {
    Json list = Json::array();
    for (const ConfigNode& element : value.children) list.push_back(default_value(element));
    return list;
  }
  if (value.kind != ConfigNode::Kind::scalar || value.text.empty()) return nullptr;
  if (value.quoted) return value.text;
  const std::optional<double> parsed = parse_number(value.text);
  if (!parsed) return value.text == "true";
  return std::isfinite(*parsed) ? json_number(*parsed) : Json(nullptr);
}

Json map_schema(const Options& options, const std::string& prefix) {
  Json schema{{"type", "object"}, {"additionalProperties", false}, {"properties", Json::object()}};
  const ConfigNode defaults = options.resolved({});
  for (const Option& option : options.all()) {
    Json value = value_schema(option, prefix + option.name);
    if (option.is_required) {
      schema["required"].push_back(option.name);
    } else if (value.contains("anyOf") && value.size() == 1) {
      value["anyOf"].push_back(reference_to("nothing"));
    } else {
      value = any_of({value, reference_to("nothing")});
    }
    value["description"] = option.help;
    const Json by_default = default_value(*defaults.find(option.name));
    if (!option.default_text.empty()) {
      value["description"] = option.help + ". Default: " + option.default_text;
    } else if (!by_default.is_null() && !option.is_required) {
      value["default"] = by_default;
    }
    schema["properties"][option.name] = std::move(value);
  }
  return schema;
}

// An entry of the list is a name, or a map of one name to its options. `id` may stand in either
// map.
void define_stages(Json& definitions) {
  const Json id{{"type", Json::array({"string", "number", "null"})},
                {"description", "The stage's name in the log and for --set"}};
  Json bare_names = Json::array();
  Json properties{{"id", id}};
  for (const StageKind& kind : stage_kinds()) {
    Json options = map_schema(DeclaredStage(kind).options, kind.name + ".");
    options["properties"]["id"] = id;
    const bool may_be_bare = !options.contains("required");
    if (may_be_bare) options = any_of({options, reference_to("nothing")});
    options["description"] = kind.summary;
    definitions[kind.name] = std::move(options);
    for (const std::string& name : {kind.name, kind.alias}) {
      if (name.empty()) continue;
      properties[name] = reference_to(kind.name);
      if (may_be_bare) bare_names.push_back(name);
    }
  }
  Json entry = Json::parse(R"({
    "type": "object", "additionalProperties": false, "if": {"required": ["id"]},
    "then": {"minProperties": 2, "maxProperties": 2},
    "else": {"minProperties": 1, "maxProperties": 1}})");
  entry["properties"] = std::move(properties);
  definitions["stage"] = any_of({Json{{"enum", bare_names}}, entry});
}

}  // namespace

std::string config_schema() {
  Json schema{{"$schema", "http://json-schema.org/draft-07/schema#"},
              {"title", "A config of scpipe " SCPIPE_VERSION}};
  schema.update(map_schema(ConfigKeys().top, ""));
  schema["definitions"]["nothing"] = or_string("null", "^None$");
  define_stages(schema["definitions"]);
  return json_text(schema) + "\n";
}

}  // namespace scpipe
