#include "compiler/import/torch/dispatch.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "compiler/import/torch/layout.h"

namespace limber::torch_import {
namespace {

const AtenOperator* Lookup(std::string_view name) {
  const auto found = AtenOperators().find(std::string(name));
  return found == AtenOperators().end() ? nullptr : &found->second.row;
}

bool IsSet(const FxNode& node, std::string_view flag) {
  const Argument* argument = node.Find(flag);
  return argument != nullptr && argument->number.bits != 0;
}

bool IsComplex(const FxGraph& graph, const std::string& name) {
  const TensorRecord* record = graph.FindTensor(name);
  return record != nullptr && record->is_complex;
}

// Whether `test` holds for the name of any argument or result.
bool AnyValue(const FxNode& node, absl::FunctionRef<bool(const std::string&)> test) {
  return std::ranges::any_of(node.outputs, test) ||
         std::ranges::any_of(node.arguments, [&](const auto& named) {
           return test(named.second.text) ||
                  std::ranges::any_of(named.second.items, test, &Argument::text);
         });
}

// Whether it only moves complex numbers and zeros, or does not read them.
bool IgnoresContents(const FxGraph& graph, const FxNode& node, std::string_view name) {
  constexpr std::string_view kMovers[] = {"aten.clone",
                                          "aten.diag",
                                          "aten.diag_embed",
                                          "aten.fft_fftshift",
                                          "aten.fft_ifftshift",
                                          "aten.flip",
                                          "aten.gather",
                                          "aten.index",
                                          "aten.index_select",
                                          "aten.repeat",
                                          "aten.repeat_interleave",
                                          "aten.roll",
                                          "aten.tile",
                                          "aten.tril",
                                          "aten.triu"};
  constexpr std::string_view kQueries[] = {"aten._assert_tensor_metadata", "aten.sym_numel",
                                           "aten.sym_size"};
  if (std::ranges::count(kQueries, name) != 0) return true;
  const AtenOperator* row = Lookup(name);
  if (row == nullptr || node.arguments.empty() || node.outputs.empty()) return false;
  return (row->aliasing != Aliasing::kNever || std::ranges::count(kMovers, name) != 0) &&
         IsComplex(graph, node.arguments[0].second.text) && IsComplex(graph, node.outputs[0]) &&
         !IsSet(node, "train");
}

const AtenOperator* Find(const FxGraph& graph, const FxNode& node, std::string_view name) {
  if (!IsOnComplex(graph, node)) return Lookup(name);
  // The adapters could not tell such a tensor from a complex one.
  const bool has_real_lookalike = AnyValue(node, [&](const std::string& value) {
    const TensorRecord* record = graph.FindTensor(value);
    return record != nullptr && record->dtype == kPackedComplex && !record->is_complex;
  });
  if (has_real_lookalike || !name.starts_with("aten.")) return nullptr;
  const AtenOperator* row = Lookup(absl::StrCat(kComplexPrefix, absl::StripPrefix(name, "aten.")));
  return row == nullptr && IgnoresContents(graph, node, name) ? Lookup(name) : row;
}

bool IsView(const FxGraph& graph, const FxNode& node, Aliasing aliasing) {
  if (aliasing == Aliasing::kNever || node.arguments.empty() || node.outputs.empty()) return false;
  const TensorRecord* from = graph.FindTensor(node.arguments[0].second.text);
  const TensorRecord* to = graph.FindTensor(node.outputs[0]);
  if (from == nullptr || to == nullptr || !from->unsupported.empty() || !to->unsupported.empty()) {
    return false;
  }
  if (aliasing == Aliasing::kIfReshapedInPlace) return IsReshapedInPlace(*from, *to);
  return aliasing != Aliasing::kIfUnchanged ||
         (from->dtype == to->dtype && HaveSameStrides(*from, *to) && !IsSet(node, "copy") &&
          !IsSet(node, "train"));
}

}  // namespace

bool IsOnComplex(const FxGraph& graph, const FxNode& node) {
  return AnyValue(node, [&](const std::string& name) { return IsComplex(graph, name); }) ||
         std::ranges::any_of(node.arguments, [](const auto& named) {
           return named.second.kind == Argument::Kind::kNumber &&
                  named.second.number.dtype == kPackedComplex;
         });
}

Dispatch DispatchOf(const FxGraph& graph, const FxNode& node) {
  if (const AtenOperator* row = Find(graph, node, node.target)) {
    return {row, IsView(graph, node, row->aliasing), node.Find("out")};
  }
  std::string_view name = node.target;
  if (absl::ConsumeSuffix(&name, "_copy")) {
    const AtenOperator* row = Find(graph, node, name);
    return {row != nullptr && row->aliasing != Aliasing::kNever ? row : nullptr};
  }
  if (!name.ends_with('_') || node.arguments.empty()) return {};
  const AtenOperator* row = name.ends_with("__")
                                ? Find(graph, node, absl::StrReplaceAll(name, {{".__i", ".__"}}))
                                : Find(graph, node, name.substr(0, name.size() - 1));
  // The likes of squeeze_ change no element, and later nodes use their result.
  if (row != nullptr && IsView(graph, node, row->aliasing)) return {row, true};
  return {row, false, &node.arguments[0].second};
}

std::vector<const Argument*> WrittenArguments(const FxGraph& graph, const FxNode& node) {
  std::vector<const Argument*> written = {DispatchOf(graph, node).destination};
  if (IsSet(node, "training") || IsSet(node, "use_input_stats")) {
    written.insert(written.end(), {node.Find("running_mean"), node.Find("running_var")});
  }
  std::erase(written, nullptr);
  return written;
}

std::optional<size_t> WrappedGraph(const FxNode& node) {
  if (node.target != kWithGradMode && node.target != kWithAutocast) return std::nullopt;
  for (size_t i = 0; i < node.arguments.size(); ++i) {
    if (node.arguments[i].second.graph != nullptr) return i;
  }
  return std::nullopt;
}

}  // namespace limber::torch_import
