#include "compiler/import/keras/layer_config.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "compiler/import/keras/limits.h"
#include "compiler/import/keras/loader.h"

namespace limber::keras_import {
namespace {

bool OnlyConcernsTraining(std::string_view key) {
  return key == "trainable" || key == "seed" || key.ends_with("_initializer") ||
         key.ends_with("_regularizer") || key.ends_with("_constraint");
}

int64_t Bounded(const Json& json, int64_t least = -kMaxSetting) {
  const int64_t number = json.integer();
  Expect(least <= number && number <= kMaxSetting, "expected a number from ", least, " to ",
         kMaxSetting, ", got ", number);
  return number;
}

void CollectInts(const Json& json, int64_t least, Axes& numbers) {
  if (json.is_list()) {
    for (const Json& item : json.list()) CollectInts(item, least, numbers);
  } else {
    numbers.push_back(Bounded(json, least));
  }
}

std::string Below(std::string_view path, std::string_view attribute) {
  return absl::StrCat(path, path.empty() || attribute.empty() ? "" : "/", attribute);
}

struct Policy {
  std::string_view mode;    // such as "int4/128", if it is quantised
  std::string_view floats;  // such as "mixed_float16"
};

Policy ReadPolicy(const Json& json) {
  if (json.is_null()) return {.floats = "float32"};
  Expect(!json.IsA("DTypePolicyMap"),
         "a DTypePolicyMap is not supported; give each layer its own policy");
  const Json& config = json["config"];
  if (config["mode"].is_text()) return {config["mode"].text(), config["source_name"].text()};
  constexpr std::string_view kSeparator = "_from_";
  const std::string_view name = (json.is_text() ? json : config["name"]).text();
  const size_t split = name.find(kSeparator);
  if (split == std::string_view::npos) return {.floats = name};
  return {name.substr(0, split), name.substr(split + kSeparator.size())};
}

}  // namespace

LayerConfig::LayerConfig(Loader& loader, const Json& entry, std::string path)
    : loader_(loader), entry_(entry), path_(std::move(path)), keys_read_{"name", "dtype"} {}

KerasVersion LayerConfig::version() const { return loader_.version(); }

Builder& LayerConfig::op() const { return loader_.op(); }

std::string_view LayerConfig::quantization() const {
  std::string_view mode = ReadPolicy(entry_["config"]["dtype"]).mode;
  mode = mode.substr(0, mode.find('/'));
  Expect(mode.empty() || mode == "int8" || mode == "int4" || mode == "float8", "quantising by '",
         mode, "' is not supported; use int8, int4 or float8");
  return mode;
}

DType LayerConfig::variable_dtype() const {
  return ReadPolicy(entry_["config"]["dtype"]).floats.starts_with("mixed_") ? DType::kFloat32
                                                                            : dtype();
}

DType LayerConfig::dtype() const {
  return DTypeNamed(absl::StripPrefix(ReadPolicy(entry_["config"]["dtype"]).floats, "mixed_"));
}

const Json& LayerConfig::Get(std::string_view key) {
  keys_read_.emplace(key);
  return entry_["config"][key];
}

template <typename Read>
auto LayerConfig::Reading(std::string_view key, Read read) {
  try {
    return read(Get(key));
  } catch (const ModelError& error) {
    Refuse("setting '", key, "': ", error.what());
  }
}

bool LayerConfig::Bool(std::string_view key, bool fallback) {
  return Has(key) ? Reading(key, std::mem_fn(&Json::boolean)) : fallback;
}

int64_t LayerConfig::Int(std::string_view key, std::optional<int64_t> fallback) {
  if (!Has(key) && fallback) return *fallback;
  return Reading(key, [](const Json& json) { return Bounded(json); });
}

int64_t LayerConfig::Positive(std::string_view key, std::optional<int64_t> fallback) {
  if (!Has(key) && fallback) return *fallback;
  return Reading(key, [](const Json& json) { return Bounded(json, 1); });
}

double LayerConfig::Real(std::string_view key, std::optional<double> fallback) {
  return !Has(key) && fallback ? *fallback : Reading(key, std::mem_fn(&Json::real));
}

std::string LayerConfig::Text(std::string_view key, std::optional<std::string> fallback) {
  return !Has(key) && fallback ? *fallback : Reading(key, std::mem_fn(&Json::text));
}

std::string_view LayerConfig::OneOf(std::string_view key,
                                    std::initializer_list<std::string_view> choices) {
  const std::string given = absl::AsciiStrToLower(Text(key, std::string(*choices.begin())));
  const auto* found = std::ranges::find(choices, given);
  Expect(found != choices.end(), key, "='", given, "' is not supported; use ",
         absl::StrJoin(choices, " or "));
  return *found;
}

Axes LayerConfig::Ints(std::string_view key) {
  return Reading(key, [](const Json& json) {
    Axes numbers;
    if (!json.is_null()) CollectInts(json, -kMaxSetting, numbers);
    return numbers;
  });
}

Axes LayerConfig::Sizes(std::string_view key) {
  if (!Get(key).is_list()) return Ints(key);
  return Reading(key, [](const Json& json) {
    Axes sizes;
    for (const Json& size : json.list()) sizes.push_back(size.is_null() ? kAny : Bounded(size));
    return sizes;
  });
}

Axes LayerConfig::Tuple(std::string_view key, int count, int64_t least) {
  return Reading(key, [&](const Json& json) {
    if (!json.is_list()) return Axes(count, json.is_null() ? least : Bounded(json, least));
    Axes numbers;
    CollectInts(json, least, numbers);
    Expect(numbers.rank() == count, "expected ", count, " numbers, got ", numbers.rank());
    return numbers;
  });
}

void LayerConfig::Ignore(std::initializer_list<std::string_view> keys) {
  for (std::string_view key : keys) Get(key);
}

void LayerConfig::IgnoreAllSettings() {
  for (const std::string& key : entry_["config"].keys()) Get(key);
}

std::string LayerConfig::NextVariablePath(std::string_view attribute) const {
  const auto read = variables_read_.find(attribute);
  return absl::StrCat(Below(path_, attribute), "/vars/",
                      read == variables_read_.end() ? 0 : read->second);
}

bool LayerConfig::HasVariable(std::string_view attribute) const {
  return loader_.variables().contains(NextVariablePath(attribute));
}

Value LayerConfig::Variable(const std::optional<Shape>& shape, std::string_view attribute) {
  const std::string path = NextVariablePath(attribute);
  Expect(HasVariable(attribute), "the file lacks the variable '", path,
         "'; build the model before saving it");
  ++variables_read_[std::string(attribute)];
  const Value variable = loader_.variables().at(path);
  if (shape) ExpectVariableShape(path, variable, *shape);
  return variable;
}

Value LayerConfig::Weight(const std::optional<Shape>& shape, std::string_view attribute) {
  const DType wanted = dtype();
  return As(loader_.op(), Variable(shape, attribute), wanted);
}

std::string LayerConfig::Asset(std::string_view name) const {
  return loader_.ReadEntry(absl::StrCat("assets/", Below(path_, name)));
}

LayerConfig::States LayerConfig::SessionStates() const {
  return [&loader = loader_, path = path_, name = entry_["config"]["name"].text()](
             size_t number, const Type& type) -> Value& {
    return loader.State(absl::StrCat(path, ".", number), absl::StrCat(name, ".", number), type);
  };
}

Layer LayerConfig::Sublayer(const Json& entry, std::string_view attribute) {
  return loader_.Load(entry, Below(path_, attribute));
}

void LayerConfig::Part(const Json& entry, std::string_view attribute,
                       absl::FunctionRef<void(LayerConfig&)> configure) {
  loader_.Configure(entry, Below(path_, attribute), configure);
}

void LayerConfig::ExpectAllRead() const {
  std::vector<std::string_view> unknown;
  for (const std::string& key : entry_["config"].keys()) {
    if (!keys_read_.contains(key) && !OnlyConcernsTraining(key)) unknown.push_back(key);
  }
  Expect(unknown.empty(), "the setting '", absl::StrJoin(unknown, "', '"),
         "' is not understood; save the model with an older Keras, or export it to ONNX");
  for (const auto& [attribute, count] : variables_read_) {
    Expect(!HasVariable(attribute), "the variable '", NextVariablePath(attribute),
           "' is not understood");
  }
}

void ExpectVariableShape(std::string_view name, Value variable, const Shape& shape) {
  auto matches = [](Dim wanted, Dim size) { return wanted == LayerConfig::kAny || wanted == size; };
  Expect(std::ranges::equal(shape, variable.shape(), matches), "expected the variable '", name,
         "' to have shape ", shape, ", got ", variable.shape());
}

std::string ClassName(const Json& entry) {
  if (entry.IsA("GroupQueryAttention")) return "GroupedQueryAttention";
  if (entry.IsA("Amax")) return "Max";
  if (entry.IsA("Amin")) return "Min";
  return entry["class_name"].text();
}

std::string GroupNames::Next(const Json& entry) {
  const std::string name = ClassName(entry);
  std::string group;
  for (size_t i = 0; i < name.size(); ++i) {
    const bool starts_word = i > 0 && absl::ascii_isupper(name[i]) &&
                             (absl::ascii_islower(name[i - 1]) || absl::ascii_islower(name[i + 1]));
    if (starts_word) group += '_';
    group += absl::ascii_tolower(name[i]);
  }
  const int earlier = counts_[group]++;
  return earlier == 0 ? group : absl::StrCat(group, "_", earlier);
}

Layer DroppingMask(Transform transform) {
  return [=](Builder& op, LayerCall& call) { return Tensors{transform(op, call.input().value())}; };
}

Layer KeepingMask(Transform transform) {
  return [=](Builder& op, LayerCall& call) {
    return Tensors{Tensor(transform(op, call.input().value()), call.mask())};
  };
}

std::function<Layer(LayerConfig&)> WithoutSettings(Layer layer) {
  return [=](LayerConfig&) { return layer; };
}

}  // namespace limber::keras_import
