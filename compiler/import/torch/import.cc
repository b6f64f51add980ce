#include "compiler/import/torch/import.h"

#include <algorithm>

#include "absl/strings/strip.h"
#include "compiler/import/torch/autocast.h"
#include "compiler/import/torch/inputs.h"
#include "compiler/import/torch/mistraced_types.h"
#include "compiler/import/torch/program_reader.h"
#include "compiler/import/torch/recompose.h"
#include "compiler/import/torch/survey.h"
#include "compiler/import/torch/weights.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"

namespace limber {
namespace torch_import {
namespace {

// The parameters, buffers and constants. Those that a run changes become the graph's states.
class StoredTensors {
 public:
  StoredTensors(Builder& op, const Program& program, Archive& archive, Graph& graph)
      : op_(op), program_(program), weights_(archive), graph_(graph) {
    for (const std::string& target : FindMutated(program)) {
      const StoredTensor& stored = Find(target);
      mutated_entries_.emplace(stored.entry, Weights::Identity(stored));
    }
  }

  Tensor::Pointer Get(const std::string& target) try {
    const StoredTensor& stored = Find(target);
    const std::string identity = Weights::Identity(stored);
    Tensor::Pointer& tensor = tensors_[identity];
    if (tensor != nullptr) return tensor;
    op_.set_origin(Origin(absl::StrCat("weight '", target, "'")));
    const auto mutated = mutated_entries_.find(stored.entry);
    if (mutated == mutated_entries_.end()) {
      return tensor = Tensor::Owning(weights_.Read(op_, stored), &stored.record);
    }
    Expect(mutated->second == identity,
           "it shares its memory with another buffer, and the model updates one of them, which is "
           "not supported; give each a clone");
    const Value initial = weights_.ReadRowMajor(stored);
    graph_.states.push_back({.name = target, .initial = initial, .shape = initial.shape()});
    tensor = Tensor::Owning(graph_.body.parameters.emplace_back(initial.type()), &stored.record);
    return states_.emplace_back(tensor);
  } catch (const ModelError& error) {
    Refuse("weight '", target, "': ", error.what());
  }

  void ReturnStates() {
    for (const Tensor::Pointer& state : states_) graph_.body.results.push_back(state->Read(op_));
  }

 private:
  const StoredTensor& Find(const std::string& target) const {
    Expect(program_.stored.contains(target), "the file does not hold '", target, "'");
    return program_.stored.at(target);
  }

  Builder& op_;
  const Program& program_;
  Weights weights_;
  Graph& graph_;
  std::map<std::string, std::string> mutated_entries_;  // with the identity of what lies there
  std::map<std::string, Tensor::Pointer> tensors_;      // by identity
  std::vector<Tensor::Pointer> states_;
};

// As copy_ does, it broadcasts and converts.
void Assign(Builder& op, Tensor& tensor, Value value) {
  const Type& type = tensor.type();
  RequireBroadcastsTo(op, value, type.shape);
  tensor.Write(op, op.Generate(type.dtype, type.shape, [&](const Index& at) {
    return Broadcasted(value, type.shape, at);
  }));
}

Tensor* FindTensor(const std::map<std::string, Binding>& inputs, const std::string& name) {
  const auto input = inputs.find(name);
  const auto* tensor =
      input == inputs.end() ? nullptr : std::get_if<Tensor::Pointer>(&input->second);
  return tensor == nullptr ? nullptr : tensor->get();
}

void ReturnWrittenInputs(Builder& op, const std::map<std::string, Binding>& inputs, Graph& graph) {
  for (const std::string& name : graph.input_names) {
    Tensor* const tensor = FindTensor(inputs, name);
    if (tensor == nullptr || tensor->owner()->writes() == 0) continue;
    graph.written_inputs.push_back(name);
    graph.body.results.push_back(tensor->Read(op));
  }
}

void AddOutput(Graph& graph, const Argument& output, Value value) {
  std::string name = output.kind == Argument::Kind::kName ? output.text : "output";
  while (std::ranges::count(graph.output_names, name) != 0) {
    absl::StrAppend(&name, "_", graph.output_names.size());
  }
  graph.output_names.push_back(name);
  graph.body.results.push_back(value);
}

Graph Import(const Program& program, Archive& archive, const ImportOptions& options) {
  Graph graph;
  Builder op(graph.body);
  Facts facts(!options.ignore_export_guards);
  std::map<std::string, Binding> given = DeclareInputs(op, program, options, graph, facts);
  StoredTensors stored(op, program, archive, graph);
  Bindings inputs;
  for (const Port& port : program.inputs) {
    const std::string& name = program.graph.inputs[inputs.size()].text;
    inputs.push_back(port.kind == Port::Kind::kStored ? stored.Get(port.target) : given[name]);
  }

  const Bindings outputs = Walker(op, program.graph, facts).Import(inputs, options.on_progress);

  op.set_origin(Origin("the outputs"));
  // All are read before any buffer is written, since one may be a view of a buffer.
  Values values;
  for (const Binding& output : outputs) {
    values.push_back(std::holds_alternative<std::monostate>(output) ? Value()
                                                                    : AsValue(op, output));
  }
  for (size_t i = 0; i < values.size(); ++i) {
    const Port& port = program.outputs[i];
    if (port.kind == Port::Kind::kStored) Assign(op, *stored.Get(port.target), values[i]);
    if (port.kind == Port::Kind::kWritten) {
      Tensor* const input = FindTensor(given, port.target);
      Expect(input != nullptr, "the signature has a write to '", port.target,
             "', which is no input tensor");
      Assign(op, *input, values[i]);
    }
    if (port.kind == Port::Kind::kUser && values[i])
      AddOutput(graph, program.graph.outputs[i], values[i]);
  }
  ReturnWrittenInputs(op, given, graph);
  stored.ReturnStates();
  return graph;
}

}  // namespace
}  // namespace torch_import

absl::StatusOr<Graph> ImportTorch(const std::string& path, formats::ZipReader& zip,
                                  const ImportOptions& options) {
  using namespace torch_import;  // NOLINT(google-build-using-namespace)
  std::string context = absl::StrCat("cannot read '", path, "': ");
  try {
    Archive archive(zip);
    Program program = ReadProgram(archive);
    context.clear();
    if (const std::string unsupported = ListUnsupported(program); !unsupported.empty()) {
      return absl::UnimplementedError(unsupported);
    }
    CorrectMistracedTypes(program.graph);
    MakeAutocastsExplicit(program.graph);
    RecomposeSafeSoftmax(program.graph);
    return Import(program, archive, options);
  } catch (const ModelError& error) {
    return absl::InvalidArgumentError(context + error.what());
  }
}

Catalog TorchCatalog() {
  Catalog catalog;
  for (const auto& [name, registered] : torch_import::AtenOperators()) {
    const std::string_view shown =
        absl::StripPrefix(absl::StripPrefix(name, "aten."), torch_import::kComplexPrefix);
    // Backquotes keep Markdown from reading underscores as emphasis.
    catalog[std::string(registered.family)].insert(absl::StrCat("`", shown, "`"));
  }
  for (std::string_view name : torch_import::kHigherOrder) {
    catalog["Control flow"].insert(absl::StrCat("`", name, "`"));
  }
  return catalog;
}

}  // namespace limber
