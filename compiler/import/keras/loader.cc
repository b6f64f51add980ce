#include "compiler/import/keras/loader.h"

#include <algorithm>
#include <memory>

#include "absl/strings/str_join.h"
#include "compiler/import/keras/limits.h"

namespace limber::keras_import {
namespace {

constexpr size_t kMaxLayersListed = 5;

// An error that names its layer already.
class LayerError : public ModelError {
 public:
  using ModelError::ModelError;
};

std::string_view TextOr(const Json& json, std::string_view fallback) {
  return json.is_text() ? json.text() : fallback;
}

std::string_view ModuleOf(const Json& entry) { return TextOr(entry["module"], ""); }

std::string Describe(const Json& entry) {
  const std::string_view name = TextOr(entry["config"]["name"], TextOr(entry["name"], "?"));
  return absl::StrCat(IsOperation(entry) ? "operation '" : "layer '", name, "' (",
                      TextOr(entry["class_name"], "?"), ")");
}

// A class of the user's may have the name of a built-in one.
void ExpectBuiltIn(const Json& entry) {
  Expect(entry["class_name"].is_text() && entry["config"].is_object(),
         "expected a class name and a configuration");
  const std::string_view module = ModuleOf(entry);
  Expect(module == "keras" || module.starts_with("keras."),
         "the file holds no code for a custom layer or a subclassed model; build it from Keras's "
         "layers and keras.ops with the Functional API, or export the model to ONNX");
  Expect(!entry.IsA("Lambda"),
         "a Lambda holds Python code; apply keras.ops to the tensors directly, or export the model "
         "to ONNX");
}

void ExpectInference(const Json& entry) {
  for (const Json& node : entry["inbound_nodes"].children()) {
    const Json& training = node["kwargs"]["training"];
    Expect(training.is_null() || !training.boolean(),
           "it is called with training=True, but only inference is supported; leave that out");
  }
}

}  // namespace

bool IsOperation(const Json& entry) {
  const std::string_view module = ModuleOf(entry);
  return module.starts_with("keras.src.ops.") || module.starts_with("keras.src.activations.");
}

// A layer that several models share is serialised in each, but its variables are only saved in the
// first. That one lacks the mark of a shared object if its model was finished before the next
// began.
std::string Loader::LocateVariables(const Json& entry, const std::string& path) {
  const auto next = variables_.lower_bound(path + "/");
  if (next != variables_.end() && next->first.starts_with(path + "/")) {
    holders_.emplace(Describe(entry), Holder{&entry, path});
    return path;
  }
  const Json& id = entry["shared_object_id"];
  if (id.is_null()) return path;
  std::vector<std::string> unmarked;
  const auto [begin, end] = holders_.equal_range(Describe(entry));
  for (auto namesake = begin; namesake != end; ++namesake) {
    const Holder& holder = namesake->second;
    const Json& holder_id = (*holder.entry)["shared_object_id"];
    if (holder_id.is_null()) {
      unmarked.push_back(holder.path);
    } else if (holder_id.integer() == id.integer()) {
      return holder.path;
    }
  }
  Expect(unmarked.size() <= 1, "it is shared, and several layers have its name; rename it");
  return unmarked.empty() ? path : unmarked[0];
}

void Loader::Configure(const Json& entry, const std::string& path,
                       absl::FunctionRef<void(LayerConfig&)> configure) {
  try {
    ExpectBuiltIn(entry);
    LayerConfig config(*this, entry, LocateVariables(entry, path));
    configure(config);
    config.ExpectAllRead();
  } catch (const ModelError& error) {
    problems_[error.what()].push_back(Describe(entry));
  }
}

Layer Loader::Load(const Json& entry, const std::string& path) {
  Layer result;
  Configure(entry, path, [&](LayerConfig& config) {
    const bool is_operation = IsOperation(entry);
    const LayerKind* kind = find_(absl::StrCat(is_operation ? "ops." : "", ClassName(entry)));
    Expect(kind != nullptr, ClassName(entry),
           " is not supported; apply it outside the model, or export the model to ONNX");
    const std::optional<DType> dtype = is_operation ? std::nullopt : std::optional(config.dtype());
    Layer layer = kind->configure(config);
    if (!config.ignores_training_argument()) ExpectInference(entry);
    const bool autocasts = dtype && IsFloat(*dtype) && config.autocasts();
    result =
        Instrument(std::move(layer), Origin(Describe(entry)), autocasts ? dtype : std::nullopt);
  });
  ++layers_;
  return result;
}

Layer Loader::Instrument(Layer layer, Origin origin, std::optional<DType> autocast) {
  // Shared, so that copying a model does not copy all that it holds.
  auto shared = std::make_shared<const Layer>(std::move(layer));
  return [this, shared, origin, autocast](Builder& op, LayerCall& call) {
    const Origin caller = op.origin();
    op.set_origin(origin);
    try {
      Expect(++calls_ <= kMaxLayerCalls, "the model makes more than ", kMaxLayerCalls, " calls");
      if (options_.on_progress) options_.on_progress(std::min(calls_, layers_), layers_);
      if (autocast) call.CastFloats(op, *autocast);
      Tensors outputs = (*shared)(op, call);
      call.ExpectAllRead();
      op.set_origin(caller);
      return outputs;
    } catch (const LayerError&) {
      throw;
    } catch (const ModelError& error) {
      throw LayerError(absl::StrCat(origin.text(), ": ", error.what()));
    }
  };
}

void Loader::ExpectNoProblems() const {
  if (problems_.empty()) return;
  std::string text = "the model has layers that cannot be imported:";
  for (const auto& [problem, layers] : problems_) {
    const size_t listed = std::min(layers.size(), kMaxLayersListed);
    absl::StrAppend(&text, "\n  ", absl::StrJoin(layers.begin(), layers.begin() + listed, ", "));
    if (listed < layers.size()) absl::StrAppend(&text, " and ", layers.size() - listed, " more");
    absl::StrAppend(&text, ": ", problem);
  }
  Refuse(text);
}

Value& Loader::State(const std::string& path, const std::string& name, const Type& type) {
  const Value parameter(type);
  return states_.try_emplace(path, KeptState{name, parameter, parameter}).first->second.current;
}

void Loader::AddStates(Graph& graph) const {
  std::set<std::string> names;
  for (const auto& [path, state] : states_) {
    graph.states.push_back({.name = names.insert(state.name).second ? state.name : path,
                            .shape = state.parameter.shape()});
    graph.body.parameters.push_back(state.parameter);
    graph.body.results.push_back(state.current);
  }
}

}  // namespace limber::keras_import
