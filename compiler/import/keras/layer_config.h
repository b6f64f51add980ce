#pragma once

#include <compare>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/import/keras/layer_call.h"

// As in Keras, a layer is first configured and then called. All layers are configured before any is
// called, which is how everything that is not supported can be listed at once.
namespace limber::keras_import {

class LayerConfig;
class Loader;

using Layer = std::function<Tensors(Builder& op, LayerCall& call)>;

struct LayerKind {
  std::string name;  // of the class; "ops.Add" for an operation
  std::function<Layer(LayerConfig& config)> configure;
};
using LayerKinds = std::vector<LayerKind>;

struct KerasVersion {
  int major = 0;
  int minor = 0;

  auto operator<=>(const KerasVersion&) const = default;
};

// The settings and the variables of one layer. Any that the layer never asks for is refused.
class LayerConfig {
 public:
  // `entry` is the serialised layer, and `path` the group that holds its variables.
  LayerConfig(Loader& loader, const Json& entry, std::string path);

  bool is_whole_model() const { return path_.empty(); }
  // That wrote the file.
  KerasVersion version() const;
  // For what follows from the variables and the settings alone.
  Builder& op() const;

  // What its policy says: "int8", "int4", "float8", or nothing.
  std::string_view quantization() const;
  DType variable_dtype() const;
  // The type that its policy computes in. Floating-point arguments are cast to it, unless it says:
  DType dtype() const;
  void DisableAutocast() { autocasts_ = false; }
  bool autocasts() const { return autocasts_; }

  // For a layer whose call has training=True as its default, which Keras records and overrides.
  void IgnoreTrainingArgument() { ignores_training_argument_ = true; }
  // The same if the file is from before Keras 3.16, which only records what a call asks for.
  void IgnoreDefaultOfTraining() { ignores_training_argument_ = version() < KerasVersion{3, 16}; }
  bool ignores_training_argument() const { return ignores_training_argument_; }

  // A setting that is absent or null gives the fallback, and is refused if there is none.
  const Json& Get(std::string_view key);
  bool Has(std::string_view key) { return !Get(key).is_null(); }
  bool Bool(std::string_view key, bool fallback);
  int64_t Int(std::string_view key, std::optional<int64_t> fallback = std::nullopt);
  int64_t Positive(std::string_view key, std::optional<int64_t> fallback = std::nullopt);
  double Real(std::string_view key, std::optional<double> fallback = std::nullopt);
  std::string Text(std::string_view key, std::optional<std::string> fallback = std::nullopt);
  // The first of the choices is the fallback.
  std::string_view OneOf(std::string_view key, std::initializer_list<std::string_view> choices);
  // A number or nested lists of them, flattened. Empty if it is absent.
  Axes Ints(std::string_view key);
  // The same for a shape, where None gives kAny.
  Axes Sizes(std::string_view key);
  // `count` numbers of at least `least`; a single one stands for all, and `least` is the fallback.
  Axes Tuple(std::string_view key, int count, int64_t least = 1);
  // For what has no effect at inference.
  void Ignore(std::initializer_list<std::string_view> keys);
  void IgnoreAllSettings();

  // The next variable of the layer or of one of its attributes, as it is stored.
  static constexpr int64_t kAny = -1;
  Value Variable(const std::optional<Shape>& shape = std::nullopt, std::string_view attribute = "");
  // The same in dtype().
  Value Weight(const std::optional<Shape>& shape = std::nullopt, std::string_view attribute = "");
  bool HasVariable(std::string_view attribute = "") const;
  // The contents of a file that the layer has saved.
  std::string Asset(std::string_view name) const;

  // Gives the layer's states in the session by number, to read and to replace. Each starts as
  // zeros of the type that it is first asked for in.
  using States = std::function<Value&(size_t number, const Type& type)>;
  States SessionStates() const;

  // A layer that this one holds under `attribute`. Its faults are reported as its own.
  Layer Sublayer(const Json& entry, std::string_view attribute);
  void Part(const Json& entry, std::string_view attribute,
            absl::FunctionRef<void(LayerConfig& part)> configure);

  void ExpectAllRead() const;

 private:
  template <typename Read>
  auto Reading(std::string_view key, Read read);
  std::string NextVariablePath(std::string_view attribute) const;

  Loader& loader_;
  const Json& entry_;
  std::string path_;
  bool autocasts_ = true;
  bool ignores_training_argument_ = false;
  std::set<std::string, std::less<>> keys_read_;
  std::map<std::string, int, std::less<>> variables_read_ = {{"", 0}};  // by attribute
};

// A size of LayerConfig::kAny in `shape` matches every size.
void ExpectVariableShape(std::string_view name, Value variable, const Shape& shape);

// The name of a serialised layer's class, where the file has that of an alias.
std::string ClassName(const Json& entry);

// Names the layers of a list as the weights file does: "dense", "conv2d", "dense_1".
class GroupNames {
 public:
  std::string Next(const Json& entry);

 private:
  std::map<std::string, int> counts_;
};

// Layers of one input and one output. The first kind ends a mask, and the second passes it on.
using Transform = std::function<Value(Builder& op, Value x)>;
Layer DroppingMask(Transform transform);
Layer KeepingMask(Transform transform);

// Configures a layer that has no settings.
std::function<Layer(LayerConfig&)> WithoutSettings(Layer layer);

}  // namespace limber::keras_import
