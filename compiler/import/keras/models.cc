#include "compiler/import/keras/models.h"

#include <algorithm>
#include <map>

#include "compiler/import/keras/loader.h"

namespace limber::keras_import {
namespace {

// An output of one call of a layer.
struct Source {
  std::string layer;
  int64_t call;
  int64_t output;
};

Source ReadSource(const Json& json) {
  const std::vector<Json>& parts = json.list();
  Expect(parts.size() == 3, "expected a layer, a call and an output, got ", json.Describe());
  return {parts[0].text(), parts[1].integer(), parts[2].integer()};
}

// The inputs or outputs of a Functional model, in lists and dicts.
void CollectPorts(const Json& json, std::vector<Source>& ports) {
  if (json.is_list() && !json.list().empty() && json.list()[0].is_text()) {
    return ports.push_back(ReadSource(json));
  }
  Expect(json.is_list() || json.is_object(), "expected inputs and outputs, got ", json.Describe());
  for (const Json& child : json.children()) CollectPorts(child, ports);
}

std::vector<Source> ReadPorts(const Json& json) {
  std::vector<Source> ports;
  CollectPorts(json, ports);
  return ports;
}

bool HoldsDict(const Json& json) {
  return std::ranges::any_of(json.children(),
                             [](const Json& x) { return x.keys().size() > 1 || HoldsDict(x); });
}

bool IsTensor(const Json& json) { return json.IsA("__keras_tensor__"); }
Source SourceOf(const Json& tensor) { return ReadSource(tensor["config"]["keras_history"]); }

ModelPorts::Input ReadInput(const Json& entry) {
  Expect(entry.IsA("InputLayer"),
         "the model does not declare its input; start it with keras.Input");
  const Json& config = entry["config"];
  return {config["name"].text(), DTypeNamed(config["dtype"].text()), &config["batch_shape"]};
}

Layer InputLayer(LayerConfig& config) {
  config.DisableAutocast();
  config.Ignore({"batch_shape", "optional"});
  Expect(!config.Bool("sparse", false) && !config.Bool("ragged", false),
         "sparse and ragged inputs are not supported; use a dense one, padded and masked");
  return [dtype = config.dtype()](Builder& op, LayerCall& call) {
    return Tensors{call.input().As(op, dtype)};
  };
}

// A model's inputs, with the masks that its call gives them.
Tensors MaskedInputs(LayerCall& call) {
  const Tensors inputs = call.inputs();
  const Values masks = call.masks();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (masks[i]) inputs[i].set_mask(masks[i]);
  }
  return inputs;
}

std::vector<Layer> LoadLayers(LayerConfig& config) {
  // Each layer has a policy of its own, and Keras does not restore the model's.
  config.DisableAutocast();
  std::vector<Layer> layers;
  GroupNames groups;
  for (const Json& entry : config.Get("layers").list()) {
    layers.push_back(
        config.Sublayer(entry, IsOperation(entry) ? "operations" : "layers/" + groups.Next(entry)));
  }
  return layers;
}

Layer Sequential(LayerConfig& config) {
  config.Ignore({"build_input_shape"});
  return [layers = LoadLayers(config)](Builder& op, LayerCall& call) {
    Tensors tensors = MaskedInputs(call);
    for (const Layer& layer : layers) {
      LayerCall inner = LayerCall::On(tensors);
      tensors = layer(op, inner);
    }
    return tensors;
  };
}

Layer Pipeline(LayerConfig& config) {
  config.IgnoreDefaultOfTraining();
  return Sequential(config);
}

// What the layers of a Functional model have given so far.
class Results {
 public:
  void Add(const std::string& layer, Tensors outputs) {
    calls_[layer].push_back(std::move(outputs));
  }
  size_t CallsOf(const std::string& layer) { return calls_[layer].size(); }

  Tensor At(const Source& source) {
    const std::vector<Tensors>& calls = calls_[source.layer];
    Expect(source.call < calls.size() && source.output < calls[source.call].size(), "call ",
           source.call, " of layer '", source.layer, "' has no output ", source.output);
    return calls[source.call][source.output];
  }

  bool HasAllOf(const Json& arguments) {
    if (IsTensor(arguments)) {
      const Source source = SourceOf(arguments);
      return source.call < CallsOf(source.layer);
    }
    return std::ranges::all_of(arguments.children(), [&](const Json& x) { return HasAllOf(x); });
  }

  LayerCall Bind(const Json& node) {
    std::vector<LayerCall::Argument> arguments;
    auto add = [&](const std::string& name, const Json& literal) {
      arguments.push_back({.name = name, .literal = &literal});
      if (!literal.is_null()) Flatten(literal, arguments.back().tensors);
    };
    for (const Json& literal : node["args"].list()) add("", literal);
    for (const std::string& name : node["kwargs"].keys()) {
      if (name != "training") add(name, node["kwargs"][name]);
    }
    return LayerCall(std::move(arguments));
  }

 private:
  void Flatten(const Json& json, Tensors& tensors) {
    if (IsTensor(json)) {
      const Source source = SourceOf(json);
      tensors.push_back(At(source));
      const Value value = tensors.back().value();
      const size_t rank = json["config"]["shape"].list().size();
      Expect(value.rank() == rank, "expected '", source.layer, "' to give the ", rank,
             " axes that Keras recorded, got ", value.shape());
    } else if (Tensor::IsConstant(json)) {
      tensors.push_back(Tensor::Constant(json));
    } else if (json.is_null()) {
      tensors.emplace_back();
    } else if (json["class_name"].is_null()) {
      for (const Json& child : json.children()) Flatten(child, tensors);
    }
  }

  std::map<std::string, std::vector<Tensors>> calls_;
};

class Functional {
 public:
  explicit Functional(LayerConfig& config)
      : layers_(LoadLayers(config)),
        entries_(config.Get("layers").list()),
        inputs_(ReadPorts(config.Get("input_layers"))),
        outputs_(ReadPorts(config.Get("output_layers"))) {
    for (size_t i = 0; i < entries_.size(); ++i) {
      const std::string& name = entries_[i]["name"].text();
      Expect(places_.emplace(name, i).second, "two layers are called '", name, "'");
    }
    // Its outputs are known by number, and Keras's backends number such ones differently.
    Expect(config.is_whole_model() || !HoldsDict(config.Get("output_layers")),
           "a nested model's outputs hold a dict within a list or a dict; flatten them");
    // Here alone, the calls of a Functional model count from 1.
    for (Source& output : outputs_) {
      if (entries_[PlaceOf(output)].IsA("Functional") && output.call > 0) --output.call;
    }
  }

  Tensors operator()(Builder& op, LayerCall& call) const {
    const Tensors given = MaskedInputs(call);
    Expect(given.size() == inputs_.size(), "expected ", inputs_.size(), " inputs, got ",
           given.size());
    Results results;
    for (size_t i = 0; i < given.size(); ++i) {
      LayerCall inner = LayerCall::On({given[i]});
      results.Add(inputs_[i].layer, layers_[PlaceOf(inputs_[i])](op, inner));
    }
    // Layers are listed in order, but a shared one may have to wait for its later calls.
    while (CallWhatIsReady(op, results)) {
    }
    Tensors outputs;
    for (const Source& output : outputs_) outputs.push_back(results.At(output));
    return outputs;
  }

 private:
  size_t PlaceOf(const Source& source) const {
    const auto found = places_.find(source.layer);
    Expect(found != places_.end(), "there is no layer '", source.layer, "'");
    return found->second;
  }

  bool CallWhatIsReady(Builder& op, Results& results) const {
    bool called = false;
    for (size_t i = 0; i < entries_.size(); ++i) {
      const std::string& name = entries_[i]["name"].text();
      const std::vector<Json>& nodes = entries_[i]["inbound_nodes"].list();
      for (size_t n = results.CallsOf(name); n < nodes.size() && results.HasAllOf(nodes[n]); ++n) {
        LayerCall call = results.Bind(nodes[n]);
        results.Add(name, layers_[i](op, call));
        called = true;
      }
    }
    return called;
  }

  std::vector<Layer> layers_;
  const std::vector<Json>& entries_;
  std::vector<Source> inputs_;
  std::vector<Source> outputs_;
  std::map<std::string, size_t> places_;
};

}  // namespace

LayerKinds ModelKinds() {
  return {
      {"Functional", [](LayerConfig& config) { return Layer(Functional(config)); }},
      {"Pipeline", Pipeline},
      {"Sequential", Sequential},
      {"InputLayer", InputLayer},
  };
}

ModelPorts PortsOf(const Json& model) {
  Expect(model.IsA("Sequential") || model.IsA("Functional"),
         "expected a Sequential or Functional model, got ", model["class_name"].Describe());
  const Json& config = model["config"];
  const std::vector<Json>& layers = config["layers"].list();
  Expect(!layers.empty(), "the model has no layers");
  if (model.IsA("Sequential")) {
    return {{ReadInput(layers[0])}, {layers.back()["config"]["name"].text()}};
  }
  std::map<std::string, const Json*> named;
  for (const Json& entry : layers) named[entry["name"].text()] = &entry;
  ModelPorts ports;
  for (const Source& input : ReadPorts(config["input_layers"])) {
    const auto unused = named.extract(input.layer);
    Expect(!unused.empty(), "the input '", input.layer, "' is missing, or listed twice");
    ports.inputs.push_back(ReadInput(*unused.mapped()));
  }
  for (const Source& output : ReadPorts(config["output_layers"])) {
    ports.output_layers.push_back(output.layer);
  }
  return ports;
}

}  // namespace limber::keras_import
