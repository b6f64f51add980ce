#include "compiler/import/torch/mistraced_types.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "compiler/import/torch/dispatch.h"
#include "compiler/import/torch/operators/arguments.h"
#include "compiler/import/torch/survey.h"

namespace limber::torch_import {
namespace {

// Operators by the type of their first result. Views have that of their operand too.
constexpr std::string_view kLikeOperand =
    "abs amax amin ceil clone constant_pad_nd cummax cummin diff empty_like flip floor full_like "
    "gather index_add index_put index_select index kthvalue masked_fill masked_select median mode "
    "neg new_empty new_full new_ones new_zeros ones_like pad relu repeat_interleave repeat roll "
    "round scatter_add scatter_reduce scatter select_scatter slice_scatter sort _to_copy topk "
    "zeros_like";
constexpr std::string_view kPromoted =
    "add cat clamp clamp_max clamp_min floor_divide fmod max maximum min minimum mul pow remainder "
    "rsub square stack sub where";
constexpr std::string_view kPromotedToFloat =
    "div exp lgamma log10 log1p log2 log mean reciprocal rsqrt sigmoid _softmax softmax sqrt std "
    "tanh true_divide var xlogy";
constexpr std::string_view kTotals = "cumprod cumsum prod sum";
constexpr std::string_view kOfFixedType =
    "all any argmax argmin argsort bucketize count_nonzero eq ge gt isin le logical_and "
    "logical_not logical_or lt ne nonzero one_hot searchsorted";
constexpr std::string_view kUnique = "_unique2 unique_consecutive unique_dim";

bool IsAmong(const FxNode& node, std::string_view names) {
  const std::vector<std::string_view> listed = absl::StrSplit(names, ' ');
  return std::ranges::count(listed, absl::StripPrefix(node.target, "aten.")) != 0;
}

class Corrector {
 public:
  explicit Corrector(FxGraph& graph) : graph_(graph) {}

  void Run() {
    for (FxNode& node : graph_.nodes) {
      if (node.outputs.empty()) continue;
      if (node.target.starts_with("higher_order.")) {
        CorrectSubgraphs(node);
      } else if (!CorrectSource(node) && ReadsCorrected(node)) {
        Set(node.outputs[0], FirstResultType(node));
      }
    }
  }

 private:
  std::optional<DType> TypeOf(const Argument* argument) const {
    const TensorRecord* record = argument == nullptr ? nullptr : graph_.FindTensor(argument->text);
    return record == nullptr ? std::nullopt : std::optional(record->dtype);
  }

  void Set(const std::string& name, std::optional<DType> dtype) {
    const auto record = graph_.tensors.find(name);
    if (!dtype || record == graph_.tensors.end() || record->second.dtype == *dtype) return;
    record->second.dtype = *dtype;
    corrected_.insert(name);
  }

  bool IsCorrected(const Argument& argument) const {
    return (argument.kind == Argument::Kind::kName && corrected_.contains(argument.text)) ||
           std::ranges::any_of(argument.items, [&](const auto& x) { return IsCorrected(x); });
  }

  bool ReadsCorrected(const FxNode& node) const {
    return std::ranges::any_of(node.arguments,
                               [&](const auto& named) { return IsCorrected(named.second); });
  }

  // Whether it is one of the operators that the tracer gets wrong.
  bool CorrectSource(const FxNode& node) {
    if (IsAmong(node, kUnique)) {
      for (const std::string& name : node.outputs) {
        Set(name, name == node.outputs[0] ? TypeOf(node.Find("self")) : DType::kInt64);
      }
    } else if (node.target == "aten.bincount") {
      const std::optional<DType> weights = TypeOf(node.Find("weights"));
      const DType sums = weights == DType::kFloat32 ? DType::kFloat32 : DType::kFloat64;
      Set(node.outputs[0], weights ? sums : DType::kInt64);
    } else if (node.target == "quantized_decomposed.choose_qparams_per_token") {
      for (const std::string& name : node.outputs) Set(name, DType::kFloat32);
    } else {
      return false;
    }
    return true;
  }

  // torch.result_type of its tensors and numbers.
  DType PromotedType(const FxNode& node) {
    std::vector<Operand> operands;
    auto add = [&](const Argument& argument) {
      if (const TensorRecord* record = graph_.FindTensor(argument.text)) {
        operands.emplace_back(Value(Type{record->dtype, Shape(record->sizes.size(), 1)}));
      } else if (argument.kind == Argument::Kind::kNumber) {
        operands.emplace_back(Expr(argument.number));
      }
    };
    for (const auto& [name, argument] : node.arguments) {
      if (name == "dim" || name == "keepdim" || name == "alpha") continue;
      add(argument);
      std::ranges::for_each(argument.items, add);
    }
    // A real number takes the type that the result has, if that is a float.
    FxGraph with_default_float;
    with_default_float.tensors[node.outputs[0]].dtype = DType::kFloat32;
    Facts facts(/*enforces_guards=*/false);
    return CommonType(AtenNode(with_default_float, node, {}, facts), operands);
  }

  // Nothing, if the record is right whatever the operands are.
  std::optional<DType> FirstResultType(const FxNode& node) {
    const Dispatch dispatch = DispatchOf(graph_, node);
    if (graph_.FindTensor(node.outputs[0]) == nullptr || node.Find("dtype") != nullptr ||
        node.target.starts_with("quantized_decomposed.") || IsAmong(node, kOfFixedType)) {
      return std::nullopt;
    }
    if (dispatch.destination != nullptr) return TypeOf(dispatch.destination);
    if (node.target == "aten.type_as") return TypeOf(node.Find("other"));
    if (IsAmong(node, kPromoted) || node.Find("rounding_mode") != nullptr)
      return PromotedType(node);
    if (IsAmong(node, kPromotedToFloat) || IsAmong(node, kTotals)) {
      const DType promoted = PromotedType(node);
      if (IsFloat(promoted)) return promoted;
      return IsAmong(node, kTotals) ? DType::kInt64 : DType::kFloat32;
    }
    if (IsAmong(node, kLikeOperand) || dispatch.row->aliasing != Aliasing::kNever) {
      const std::optional<DType> dtype = TypeOf(&node.arguments[0].second);
      // All the parts of a split.
      if (dispatch.row->aliasing != Aliasing::kNever) {
        for (const std::string& name : node.outputs) Set(name, dtype);
      }
      return dtype;
    }
    RefuseUse(node);
  }

  [[noreturn]] static void RefuseUse(const FxNode& node) {
    Refuse(Describe(node),
           " reads a result of unique or bincount for which PyTorch has recorded the wrong dtype; "
           "give unique int64 values, or convert the result with .double() first");
  }

  void CorrectSubgraphs(FxNode& node) {
    const std::optional<size_t> wrapped = WrappedGraph(node);
    if (!wrapped && ReadsCorrected(node)) RefuseUse(node);
    for (auto& [name, argument] : node.arguments) {
      if (argument.graph == nullptr) continue;
      const auto inner = std::make_shared<FxGraph>(*argument.graph);
      argument.graph = inner;
      Corrector corrector(*inner);
      for (size_t i = 0;
           wrapped && i < inner->inputs.size() && *wrapped + 1 + i < node.arguments.size(); ++i) {
        const Argument& passed = node.arguments[*wrapped + 1 + i].second;
        if (IsCorrected(passed)) corrector.Set(inner->inputs[i].text, TypeOf(&passed));
      }
      corrector.Run();
      for (size_t i = 0; i < std::min(inner->outputs.size(), node.outputs.size()); ++i) {
        if (corrector.IsCorrected(inner->outputs[i]))
          Set(node.outputs[i], corrector.TypeOf(&inner->outputs[i]));
      }
    }
  }

  FxGraph& graph_;
  std::set<std::string> corrected_;
};

}  // namespace

void CorrectMistracedTypes(FxGraph& graph) { Corrector(graph).Run(); }

}  // namespace limber::torch_import
