#include "compiler/import/onnx/functions.h"

#include "compiler/import/onnx/limits.h"
#include "compiler/import/onnx/node.h"
#include "compiler/import/onnx/plan.h"

namespace limber::onnx_import {

Functions::Functions(const onnx::ModelProto& model) {
  for (const onnx::FunctionProto& function : model.functions()) {
    functions_[{CanonicalDomain(function.domain()), function.name(), function.overload()}] =
        &function;
  }
  CountExpanded(model.graph().node(), 0);
}

const onnx::FunctionProto* Functions::Find(const onnx::NodeProto& node) const {
  const auto found =
      functions_.find(Key{CanonicalDomain(node.domain()), node.op_type(), node.overload()});
  if (found == functions_.end()) return nullptr;
  // In any other domain, the model's own definition says what the name means.
  const bool built_in = IsDefaultDomain(node.domain()) && FindOnnxOperator(node.op_type());
  return built_in ? nullptr : found->second;
}

int64_t Functions::CountExpanded(const google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes,
                                 int depth) {
  int64_t count = nodes.size();
  for (const onnx::NodeProto& node : nodes) {
    ExpectWithinLimits(count, depth);
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) count += CountExpanded(attribute.g().node(), depth + 1);
    }
    if (const onnx::FunctionProto* function = Find(node)) {
      count += CountExpanded(*function, depth + 1);
    }
  }
  ExpectWithinLimits(count, depth);
  return count;
}

int64_t Functions::CountExpanded(const onnx::FunctionProto& function, int depth) {
  if (const auto [known, is_new] = counts_.try_emplace(&function); !is_new) {
    if (!known->second) Refuse("function '", function.name(), "' is recursive");
    return *known->second;
  }
  const int64_t count = CountExpanded(function.node(), depth);
  counts_[&function] = count;
  return count;
}

void ExpectWithinLimits(int64_t nodes, int depth) {
  Expect(depth <= kMaxGraphNesting, "subgraphs and function calls are nested more than ",
         kMaxGraphNesting, " deep");
  Expect(nodes <= kMaxNodes, "the model has more than ", kMaxNodes,
         " nodes once its functions are expanded");
}

}  // namespace limber::onnx_import
