// Resolves a model's names, and expands its functions.

#include "compiler/import/onnx/plan.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "compiler/import/onnx/functions.h"
#include "compiler/import/onnx/limits.h"
#include "compiler/import/onnx/schedule.h"

namespace limber::onnx_import {
namespace {

template <typename Message>
using Repeated = google::protobuf::RepeatedPtrField<Message>;

struct Scope;

// An attribute's value, and the scope that gives meaning to the names in it if it is a graph.
struct Argument {
  const onnx::AttributeProto* value;
  const Scope* scope;
};

// One expansion of a function, or the model itself.
struct Frame {
  int opset;
  const onnx::NodeProto* call = nullptr;
  absl::flat_hash_map<std::string_view, Argument> arguments;
};

struct Scope {
  const Frame* frame;
  const Scope* outer = nullptr;
  absl::flat_hash_map<std::string_view, Slot> slots;
};

int DefaultOpset(const Repeated<onnx::OperatorSetIdProto>& imports, int otherwise) {
  for (const onnx::OperatorSetIdProto& opset : imports) {
    if (!IsDefaultDomain(opset.domain())) continue;
    Expect(opset.version() >= 1 && opset.version() <= kNewestOpset, "the model uses opset ",
           opset.version(), ", and Limber knows opsets 1 to ", kNewestOpset);
    return static_cast<int>(opset.version());
  }
  return otherwise;
}

// Nothing, if the attribute refers to one that the call leaves out.
std::optional<Argument> Evaluate(const onnx::AttributeProto& attribute, const Scope& scope) {
  if (attribute.ref_attr_name().empty()) return Argument{&attribute, &scope};
  const auto found = scope.frame->arguments.find(attribute.ref_attr_name());
  return found == scope.frame->arguments.end() ? std::nullopt : std::optional(found->second);
}

class Resolver {
 public:
  explicit Resolver(const onnx::ModelProto& model) : model_(model), functions_(model) {}

  Plan Run() && {
    Expect(!model_.graph().output().empty(), "the model has no outputs");
    const Frame frame{DefaultOpset(model_.opset_import(), model_.ir_version() < 3 ? 1 : 0)};
    plan_.main = Resolve(model_.graph(), Scope{&frame}, 0);
    for (Slot slot : plan_.main.captures) {
      const auto found = undefined_.find(slot);
      if (found == undefined_.end()) continue;
      Refuse(found->second == nullptr ? "a graph's output is" : Describe(*found->second) + " reads",
             " '", plan_.slots[slot].name, "', which no input, initializer or node defines");
    }
    NoteUses(plan_.main, plan_.slots);
    return std::move(plan_);
  }

 private:
  Slot NewSlot(std::string_view name) {
    plan_.slots.push_back({name});
    return static_cast<Slot>(plan_.slots.size() - 1);
  }

  Slot Define(std::string_view name, Scope& scope) {
    const Slot slot = NewSlot(name);
    Expect(name.empty() || scope.slots.emplace(name, slot).second, "'", name, "' is defined twice");
    return slot;
  }

  // A name that is not defined only matters if its reader turns out to be live.
  Slot Find(std::string_view name, const Scope& innermost, const onnx::NodeProto* reader) {
    for (const Scope* scope = &innermost; scope != nullptr; scope = scope->outer) {
      if (auto found = scope->slots.find(name); found != scope->slots.end()) return found->second;
    }
    return undefined_.emplace(NewSlot(name), reader).first->first;
  }

  Subgraph Resolve(const onnx::GraphProto& graph, const Scope& outer, int depth) {
    Scope scope{outer.frame, &outer};
    for (const onnx::TensorProto& tensor : graph.initializer()) {
      scope.slots.erase(tensor.name());  // Some exporters write a shared weight twice.
      const Slot slot = Define(tensor.name(), scope);
      plan_.slots[slot].initializer = &tensor;
    }
    for (const onnx::SparseTensorProto& tensor : graph.sparse_initializer()) {
      const Slot slot = Define(tensor.values().name(), scope);
      plan_.slots[slot].sparse_initializer = &tensor;
    }
    const size_t first_input = plan_.slots.size();

    Subgraph result;
    for (const onnx::ValueInfoProto& input : graph.input()) {
      const auto found = scope.slots.find(input.name());
      if (found != scope.slots.end() && found->second < first_input) continue;
      result.declared_inputs.push_back(&input);
      result.inputs.push_back(Define(input.name(), scope));
    }
    AddNodes(graph.node(), scope, depth, result.steps);
    for (const onnx::ValueInfoProto& output : graph.output()) {
      result.outputs.push_back(Find(output.name(), scope, nullptr));
    }
    Schedule(result);
    return result;
  }

  void AddNodes(const Repeated<onnx::NodeProto>& nodes, Scope& scope, int depth,
                std::vector<Step>& steps) {
    plan_.step_count += nodes.size();
    ExpectWithinLimits(plan_.step_count, depth);
    // Nodes may come in any order, so all their outputs are defined first.
    for (const onnx::NodeProto& node : nodes) {
      for (const std::string& name : node.output()) {
        if (!name.empty()) Define(name, scope);
      }
    }
    for (const onnx::NodeProto& node : nodes) {
      auto find = [&](const std::string& name) {
        return name.empty() ? kOmitted : Find(name, scope, &node);
      };
      Step step{Step::Kind::kOperator, &node, scope.frame->call, scope.frame->opset};
      std::ranges::transform(node.input(), std::back_inserter(step.inputs), find);
      std::ranges::transform(node.output(), std::back_inserter(step.outputs), find);
      if (const onnx::FunctionProto* function = functions_.Find(node)) {
        Expand(*function, step, scope, depth + 1, steps);
      } else {
        AddAttributes(step, scope, depth);
        steps.push_back(std::move(step));
      }
    }
  }

  void AddAttributes(Step& step, const Scope& scope, int depth) {
    for (const onnx::AttributeProto& attribute : step.node->attribute()) {
      const std::optional<Argument> argument = Evaluate(attribute, scope);
      if (argument && argument->value->has_g()) {
        step.subgraphs.push_back(Resolve(argument->value->g(), *argument->scope, depth + 1));
        step.subgraphs.back().attribute = attribute.name();
      } else if (argument) {
        step.attributes.push_back({attribute.name(), argument->value});
      }
    }
  }

  void Expand(const onnx::FunctionProto& function, const Step& call, const Scope& caller, int depth,
              std::vector<Step>& steps) {
    Expect(call.inputs.size() <= function.input_size() &&
               call.outputs.size() <= function.output_size(),
           Describe(call), ": expected at most ", function.input_size(), " inputs and ",
           function.output_size(), " outputs, got ", call.inputs.size(), " and ",
           call.outputs.size());
    Frame frame{DefaultOpset(function.opset_import(), call.opset),
                call.call == nullptr ? call.node : call.call};
    Scope scope{&frame};
    for (const onnx::AttributeProto& attribute : call.node->attribute()) {
      if (const std::optional<Argument> argument = Evaluate(attribute, caller)) {
        frame.arguments.emplace(attribute.name(), *argument);
      }
    }
    for (const onnx::AttributeProto& fallback : function.attribute_proto()) {
      frame.arguments.try_emplace(fallback.name(), Argument{&fallback, &scope});
    }
    for (int i = 0; i < function.input_size(); ++i) {
      scope.slots.emplace(function.input(i), i < call.inputs.size() ? call.inputs[i] : kOmitted);
    }
    AddNodes(function.node(), scope, depth, steps);
    for (int i = 0; i < call.outputs.size(); ++i) {
      steps.push_back(Forward(call, Find(function.output(i), scope, call.node), call.outputs[i]));
    }
  }

  const onnx::ModelProto& model_;
  Functions functions_;
  Plan plan_;
  absl::flat_hash_map<Slot, const onnx::NodeProto*> undefined_;  // and who reads each
};

}  // namespace

Plan MakePlan(const onnx::ModelProto& model) { return Resolver(model).Run(); }

std::string Describe(const onnx::NodeProto& node) {
  std::string_view name = node.name();
  for (const std::string& output : node.output()) {
    if (name.empty()) name = output;
  }
  return absl::StrCat("node '", name, "' (", node.op_type(), ")");
}

std::string Describe(const Step& step) {
  return Describe(*step.node) + (step.call == nullptr ? "" : " in " + Describe(*step.call));
}

}  // namespace limber::onnx_import
