#include "compiler/import/torch/autocast.h"

#include <algorithm>

#include "absl/strings/strip.h"
#include "compiler/import/torch/dispatch.h"

namespace limber::torch_import {
namespace {

// The operators that autocast may run in 16 bits. Others may give such a result too, as a norm with
// float32 weights does, but their operands stay as they are.
bool IsProduct(std::string_view target) {
  constexpr std::string_view kProducts[] = {"addbmm",
                                            "addmm",
                                            "addmv",
                                            "addr",
                                            "baddbmm",
                                            "bmm",
                                            "chain_matmul",
                                            "conv1d",
                                            "conv2d",
                                            "conv3d",
                                            "conv_transpose1d",
                                            "conv_transpose2d",
                                            "conv_transpose3d",
                                            "convolution",
                                            "einsum",
                                            "gru",
                                            "gru_cell",
                                            "inner",
                                            "linalg_matmul",
                                            "linalg_matrix_power",
                                            "linalg_multi_dot",
                                            "linalg_vecdot",
                                            "linear",
                                            "lstm",
                                            "lstm_cell",
                                            "matmul",
                                            "matrix_power",
                                            "mm",
                                            "mv",
                                            "prelu",
                                            "rnn_relu",
                                            "rnn_relu_cell",
                                            "rnn_tanh",
                                            "rnn_tanh_cell",
                                            "scaled_dot_product_attention",
                                            "tensordot"};
  return absl::ConsumePrefix(&target, "aten.") && std::ranges::count(kProducts, target) != 0;
}

bool IsEligible(const TensorRecord* record) {
  return record != nullptr && (IsHalf(record->dtype) || record->dtype == DType::kFloat32);
}

// The type to which the node's operands are converted, if to any. Widening is exact, so it does no
// harm where PyTorch itself would only have promoted.
std::optional<DType> OperandType(const FxGraph& graph, const FxNode& node) {
  const TensorRecord* result = node.outputs.empty() ? nullptr : graph.FindTensor(node.outputs[0]);
  const AtenOperator* row = DispatchOf(graph, node).row;
  if (result == nullptr || row == nullptr) return std::nullopt;
  if (result->is_complex) return DType::kFloat32;
  if (IsProduct(node.target) && IsEligible(result)) return result->dtype;
  const bool widens = result->dtype == DType::kFloat32 && row->aliasing == Aliasing::kNever &&
                      std::ranges::none_of(node.outputs, [&](const std::string& name) {
                        const TensorRecord* other = graph.FindTensor(name);
                        return other != nullptr && IsHalf(other->dtype);
                      });
  return widens ? std::optional(DType::kFloat32) : std::nullopt;
}

// Appends the nodes that convert the tensors of `argument`, and names their results in it.
void ConvertTensors(FxGraph& graph, Argument& argument, DType dtype) {
  for (Argument& item : argument.items) ConvertTensors(graph, item, dtype);
  const TensorRecord* record =
      argument.kind == Argument::Kind::kName ? graph.FindTensor(argument.text) : nullptr;
  if (!IsEligible(record) || record->dtype == dtype) return;
  const std::string name = absl::StrCat(argument.text, " as ", dtype);
  (graph.tensors[name] = *record).dtype = dtype;
  graph.nodes.push_back({"aten._to_copy", "default", {{"self", argument}}, {name}});
  argument.text = name;
}

void Rewrite(FxGraph& graph, bool is_under_autocast) {
  for (FxNode& node : std::exchange(graph.nodes, {})) {
    const std::optional<DType> dtype = is_under_autocast ? OperandType(graph, node) : std::nullopt;
    const std::vector<const Argument*> written = WrittenArguments(graph, node);
    for (auto& [name, argument] : node.arguments) {
      if (argument.graph != nullptr) {
        auto inner = std::make_shared<FxGraph>(*argument.graph);
        Rewrite(*inner, is_under_autocast || node.target == kWithAutocast);
        argument.graph = inner;
      } else if (dtype && std::ranges::count(written, &argument) == 0) {
        ConvertTensors(graph, argument, *dtype);
      }
    }
    graph.nodes.push_back(std::move(node));
  }
}

}  // namespace

void MakeAutocastsExplicit(FxGraph& graph) { Rewrite(graph, /*is_under_autocast=*/false); }

}  // namespace limber::torch_import
