#include "compiler/import/torch/walker.h"

#include "compiler/import/torch/survey.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"

namespace limber::torch_import {
namespace {

using Kind = Argument::Kind;

// One that already names its node.
struct LocatedError : ModelError {
  using ModelError::ModelError;
};

// These may give views, but are imported as copies.
const Argument* OperandBehind(const FxNode& node, size_t result) {
  if (node.target == "aten.resolve_conj") return node.Find("self");
  const Argument* const list = node.Find("tensors");
  if (list == nullptr || result >= list->items.size()) return nullptr;
  const bool shares = node.target.starts_with("aten.atleast_") ||
                      node.target == "aten.broadcast_tensors" || node.target == "aten.meshgrid" ||
                      (node.target == "aten.einsum" && list->items.size() == 1);
  return shares ? &list->items[result] : nullptr;
}

}  // namespace

Value AsValue(Builder& op, const Binding& binding) {
  if (const auto* number = std::get_if<Expr>(&binding))
    return Full(op, number->dtype(), {}, *number);
  const auto* tensor = std::get_if<Tensor::Pointer>(&binding);
  if (tensor == nullptr) Refuse("expected a tensor or a number");
  return (*tensor)->Read(op);
}

Binding AsBinding(Builder& op, const FxGraph& graph, const std::string& name, Value value) {
  if (const TensorRecord* record = graph.FindTensor(name)) return Tensor::Owning(value, record);
  const Expr number = SoleElement(op, value, name);
  return number.dtype() == DType::kInt64 ? op.SizeOf(number) : number;
}

Bindings Walker::Import(const Bindings& inputs,
                        const decltype(ImportOptions::on_progress)& on_progress) {
  Expect(inputs.size() == graph_.inputs.size(), "expected a graph with ", inputs.size(),
         " inputs, got one with ", graph_.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (graph_.inputs[i].kind == Kind::kName) bindings_[graph_.inputs[i].text] = inputs[i];
  }
  const Origin outer = op_.origin();
  size_t done = 0;
  for (const FxNode& node : graph_.nodes) {
    op_.set_origin(Origin(Describe(node)));
    try {
      Bindings results = Run(node);
      results.resize(node.outputs.size());
      for (size_t i = 0; i < results.size(); ++i) bindings_[node.outputs[i]] = results[i];
    } catch (const LocatedError&) {
      throw;
    } catch (const ModelError& error) {
      throw LocatedError(absl::StrCat(Describe(node), ": ", error.what(), DescribeInputs(node)));
    }
    if (on_progress) on_progress(++done, graph_.nodes.size());
  }
  op_.set_origin(outer);
  Bindings outputs;
  for (const Argument& output : graph_.outputs) outputs.push_back(Find(output));
  return outputs;
}

Bindings Walker::Run(const FxNode& node) {
  if (const std::optional<size_t> position = WrappedGraph(node)) return RunWrapped(node, *position);
  if (node.target == kCond) return RunCond(node);
  if (node.target == kMap || node.target == kScan) return RunScan(node);
  return node.target == kWhileLoop ? RunWhileLoop(node) : RunOperator(node);
}

Bindings Walker::RunOperator(const FxNode& node) {
  const auto [row, is_view, destination] = DispatchOf(graph_, node);
  Expect(row != nullptr, "it is not supported");
  // The tracer gives an LSTM's last states an axis that they lack when PyTorch runs the graph.
  if (node.target == "aten.lstm") trusts_ranks_ = false;
  std::vector<Operand> operands;
  for (const auto& [name, argument] : node.arguments) operands.push_back(Resolve(argument));
  AtenNode call(graph_, node, std::move(operands), facts_);

  Tensor::Pointer parent = is_view ? FindTensor(node.arguments[0].second) : nullptr;
  if (is_view && row->aliasing == Aliasing::kStorage) {
    parent = parent->owner();
    call = call.WithSelf(parent->Read(op_), parent->record());
  }
  const Outputs outputs = row->adapt(op_, call);
  call.ExpectAllTaken();
  for (const auto& [name, value] : call.overwritten()) Store(*node.Find(name), value);

  // Views share the call, since a split may have thousands.
  const auto shared = is_view ? std::make_shared<const AtenNode>(call) : nullptr;
  Bindings results(std::min(outputs.size(), node.outputs.size()));
  for (size_t i = 0; i < results.size(); ++i) {
    if (outputs[i].number) results[i] = *outputs[i].number;
    if (!outputs[i].tensor || node.outputs[i].empty()) continue;
    const Value value = AsRecorded(node.outputs[i], outputs[i].tensor);
    if (is_view) {
      auto view = [row, shared, i, rank = value.rank()](Builder& op, Value self) {
        AtenNode again = shared->WithSelf(self);
        const Value result = row->adapt(op, again).at(i).tensor;
        return result.rank() == rank ? result : Reshape(op, result, {});
      };
      results[i] = parent->Viewed(view, value, row->write_back);
    } else if (destination != nullptr) {
      results[i] = Store(*destination, value);
    } else if (const Argument* shared_operand = OperandBehind(node, i)) {
      auto refuse = [name = node.target](Builder&, Value) -> Value {
        Refuse("writing to memory that ", name, " may share is not supported; clone it first");
      };
      results[i] = FindTensor(*shared_operand)->Viewed(refuse, value);
    } else {
      results[i] = Tensor::Owning(value, graph_.FindTensor(node.outputs[i]));
    }
  }
  return results;
}

Binding Walker::Store(const Argument& destination, Value value) {
  const Tensor::Pointer tensor = FindTensor(destination);
  const Value old = tensor->Read(op_);
  ExpectSameType(old, value);
  RequireShape(op_, "a result to store in place", value, old.shape());
  tensor->Write(op_, Reshape(op_, value, old.shape()));
  return tensor;
}

// The export's record of each result is a check on its adapter, for overloads yet to come too.
Value Walker::AsRecorded(const std::string& name, Value value) {
  const TensorRecord* record = graph_.FindTensor(name);
  Expect(record != nullptr, "there is no record of the tensor '", name, "'");
  // Along an axis, a tensor of rank 0 acts as one of rank 1.
  if (record->sizes.empty() && value.rank() == 1) value = Reshape(op_, value, {});
  Expect(value.dtype() == record->dtype && (value.rank() == record->sizes.size() || !trusts_ranks_),
         "this form is not supported: PyTorch gives ", record->dtype, " of rank ",
         record->sizes.size(), ", and Limber would give ", value.type());
  return value;
}

Binding Walker::Find(const Argument& argument) const {
  if (argument.kind == Kind::kNumber) return Expr(argument.number);
  if (argument.kind != Kind::kName) return {};
  const auto found = bindings_.find(argument.text);
  Expect(found != bindings_.end(), "no earlier node gives '", argument.text, "'");
  Expect(!std::holds_alternative<std::monostate>(found->second), "using the result '",
         argument.text, "' is not supported");
  return found->second;
}

Tensor::Pointer Walker::FindTensor(const Argument& argument) const {
  const Binding binding = Find(argument);
  Expect(std::holds_alternative<Tensor::Pointer>(binding), "expected a tensor");
  return std::get<Tensor::Pointer>(binding);
}

Operand Walker::Resolve(const Argument& argument) {
  const Binding binding = Find(argument);
  if (const auto* number = std::get_if<Expr>(&binding)) return *number;
  if (const auto* tensor = std::get_if<Tensor::Pointer>(&binding)) return (*tensor)->Read(op_);
  Operand operand;
  if (argument.kind == Kind::kText) operand.text = argument.text;
  if (argument.kind == Kind::kOther) operand.other = argument.text;
  if (argument.kind == Kind::kList) {
    operand.items.emplace();
    for (const Argument& item : argument.items) operand.items->push_back(Resolve(item));
  }
  return operand;
}

std::string Walker::DescribeInputs(const FxNode& node) const {
  std::string text;
  for (const auto& [name, argument] : node.arguments) {
    const auto found =
        argument.kind == Kind::kName ? bindings_.find(argument.text) : bindings_.end();
    if (found == bindings_.end()) continue;
    if (const auto* tensor = std::get_if<Tensor::Pointer>(&found->second)) {
      absl::StrAppend(&text, text.empty() ? "; it reads '" : ", '", argument.text, "' ",
                      (*tensor)->type());
    }
  }
  return text;
}

}  // namespace limber::torch_import
