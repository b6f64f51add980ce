#include "compiler/import/onnx/maps.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "compiler/ir/expr.h"
#include "compiler/ir/model_error.h"
#include "compiler/ir/strings.h"

namespace limber::onnx_import {
namespace {

// Both operators have just one attribute, which lists the keys.
Value KeysOf(const onnx::NodeProto& node) {
  for (const onnx::AttributeProto& list : node.attribute()) {
    if (const auto& texts = list.strings(); !texts.empty())
      return StringConstant({texts.size()}, std::vector(texts.begin(), texts.end()));
    std::vector<Scalar> keys;
    for (const int64_t key : list.ints()) keys.push_back(Scalar::FromInteger(DType::kInt64, key));
    if (!keys.empty()) return Value::Constant(DType::kInt64, {Dim(keys.size())}, keys);
  }
  Refuse(node.op_type(), " '", node.name(), "' has no keys");
}

}  // namespace

Value KeysOfInput(const onnx::GraphProto& graph, const onnx::ValueInfoProto& input) {
  if (!input.type().has_map_type()) return {};
  auto reads_it = [&](const onnx::NodeProto& node) {
    return std::ranges::count(node.input(), input.name()) != 0;
  };
  const auto reader = std::ranges::find_if(graph.node(), reads_it);
  Expect(
      std::ranges::count_if(graph.node(), reads_it) == 1 && reader->op_type() == "DictVectorizer",
      "input '", input.name(),
      "': a map is not supported unless one DictVectorizer alone reads it");
  const Value keys = KeysOf(*reader);
  absl::flat_hash_set<Expr> seen;
  for (int64_t i = 0; i < keys.dim(0).constant_term(); ++i)
    Expect(seen.insert(keys[{i}]).second, "input '", input.name(), "': key ", i,
           " is listed twice");
  return keys;
}

Value KeysOfOutput(const onnx::GraphProto& graph, const onnx::ValueInfoProto& output) {
  if (output.type().has_tensor_type()) return {};
  std::string_view name = output.name();
  // No chain is longer than the graph, even if it is a cycle.
  for (int step = 0; step < graph.node_size(); ++step) {
    const auto writer = std::ranges::find_if(graph.node(), [&](const onnx::NodeProto& node) {
      return std::ranges::count(node.output(), name) != 0;
    });
    if (writer == graph.node().end()) break;
    if (writer->op_type() == "ZipMap") return KeysOf(*writer);
    if (writer->op_type() != "Identity" || writer->input().empty()) break;
    name = writer->input(0);
  }
  Expect(!output.type().sequence_type().elem_type().has_map_type() && !output.type().has_map_type(),
         "output '", output.name(), "': maps are not supported unless a ZipMap makes them");
  return {};
}

}  // namespace limber::onnx_import
