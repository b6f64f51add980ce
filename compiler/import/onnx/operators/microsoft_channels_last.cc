// Each of these is another operator between two views, which Limber's own layouts then absorb.

#include "compiler/import/onnx/operators/channels_last.h"
#include "compiler/import/onnx/operators/inner_node.h"
#include "compiler/import/onnx/operators/microsoft_domains.h"

namespace limber::onnx_import {
namespace {

template <OperatorName kName>
Outputs AdaptPool(Builder& op, OnnxNode& node) {
  return ToChannelsLast(op,
                        InnerNode(node, {FromChannelsLast(op, node.input(0))}).Apply(op, kName));
}

// Its weights have their channels last too.
Outputs AdaptConv(Builder& op, OnnxNode& node) {
  const Values inputs = {FromChannelsLast(op, node.input(0)), FromChannelsLast(op, node.input(1)),
                         node.optional_input(2)};
  return ToChannelsLast(op, InnerNode(node, inputs).Apply(op, "Conv"));
}

Outputs AdaptFusedConv(Builder& op, OnnxNode& node) {
  const Values inputs = {FromChannelsLast(op, node.input(0)), node.input(1), node.optional_input(2),
                         FromChannelsLast(op, node.optional_input(3))};
  return ToChannelsLast(op, InnerNode(node, inputs).Apply(op, "FusedConv", kMicrosoftDomain));
}

constexpr OnnxOperator kOperators[] = {
    {"NhwcConv", 3, AdaptConv},
    {"NhwcFusedConv", 4, AdaptFusedConv},
    {"NhwcMaxPool", 1, AdaptPool<"MaxPool">},
};

const OnnxFamily kFamily("Channels last", kOperators, kMicrosoftDomain);

constexpr OnnxOperator kPools[] = {
    {"AveragePool", 1, AdaptPool<"AveragePool">},
    {"GlobalAveragePool", 1, AdaptPool<"GlobalAveragePool">},
    {"MaxPool", 1, AdaptPool<"MaxPool">},
};

const OnnxFamily kPoolFamily("In `com.ms.internal.nhwc`", kPools, kChannelsLastDomain);

}  // namespace
}  // namespace limber::onnx_import
