#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "third_party/onnx/onnx-ml.pb.h"

namespace limber::onnx_import {

// The functions that a model defines.
class Functions {
 public:
  // Refuses a model whose calls are recursive or would expand past the limits, without expanding.
  explicit Functions(const onnx::ModelProto& model);

  // The one that `node` calls, if any. An operator that Limber has comes first.
  const onnx::FunctionProto* Find(const onnx::NodeProto& node) const;

 private:
  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;

  int64_t CountExpanded(const google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes,
                        int depth);
  int64_t CountExpanded(const onnx::FunctionProto& function, int depth);

  absl::flat_hash_map<Key, const onnx::FunctionProto*> functions_;
  // Nothing for a function that is being counted.
  absl::flat_hash_map<const onnx::FunctionProto*, std::optional<int64_t>> counts_;
};

void ExpectWithinLimits(int64_t nodes, int depth);

}  // namespace limber::onnx_import
