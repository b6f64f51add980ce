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

}  // namespace

LayerConfig::LayerConfig(Loader& loader, const Json& entry, std::string path)
    : loader_(loader), entry_(entry), path_(std::move(path)), keys_read_{"name", "dtype"} {}

KerasVersion LayerConfig::version() const { return loader_.version(); }

DType LayerConfig::dtype() const {
  const Json& policy = entry_["config"]["dtype"];
  if (policy.is_null()) return DType::kFloat32;
  const Json& name = policy.is_text() ? policy : policy["config"]["name"];
  Expect(policy.is_text() || policy.IsA("DTypePolicy") || policy.IsA("FloatDTypePolicy"),
         kQuantized);
  return DTypeNamed(absl::StripPrefix(name.text(), "mixed_"));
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
  auto matches = [](Dim wanted, Dim size) { return wanted == kAny || wanted == size; };
  if (shape && !std::ranges::equal(*shape, variable.shape(), matches)) {
    Refuse("expected the variable '", path, "' to have shape ", *shape, ", got ", variable.shape());
  }
  return variable;
}

Value LayerConfig::Weight(const std::optional<Shape>& shape, std::string_view attribute) {
  const DType wanted = dtype();
  return As(loader_.op(), Variable(shape, attribute), wanted);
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

}  // namespace limber::keras_import
