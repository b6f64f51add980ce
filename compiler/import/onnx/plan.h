#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "third_party/onnx/onnx-ml.pb.h"

// A model made ready to walk: functions are expanded, names are resolved to slots, dead nodes are
// gone, and the rest are in an order in which they can run. It points into the ModelProto.
namespace limber::onnx_import {

using Slot = int32_t;
using Slots = std::vector<Slot>;

// An input or output that is left out.
inline constexpr Slot kOmitted = -1;

struct Subgraph;

struct Step {
  // An If is laid out flat, as: kBranch, the then-branch, kJump, the else-branch. Each branch ends
  // by forwarding its results to the If's outputs.
  enum class Kind : uint8_t { kOperator, kForward, kBranch, kJump };

  struct Attribute {
    std::string_view name;
    const onnx::AttributeProto* value;
  };

  Kind kind;
  const onnx::NodeProto* node;
  const onnx::NodeProto* call;  // the outermost call of a function that it came from, if any
  int opset;
  Slots inputs;
  Slots outputs;
  std::vector<Attribute> attributes;  // but for graphs
  std::vector<Subgraph> subgraphs;
  size_t skip = 0;  // how many steps a jump, or a branch whose condition fails, passes over
};

struct Subgraph {
  std::string_view attribute;  // its name in the node that holds it
  std::vector<const onnx::ValueInfoProto*> declared_inputs;
  Slots inputs;
  Slots outputs;
  Slots captures;  // what it reads but no step or input of its own defines
  std::vector<Step> steps;
};

struct SlotInfo {
  std::string_view name;
  const onnx::TensorProto* initializer = nullptr;
  const onnx::SparseTensorProto* sparse_initializer = nullptr;
  // These two are about the graph that defines it.
  size_t read_until = 0;  // the position after the last step that reads it
  bool is_result = false;

  bool IsLiveAt(size_t position) const { return is_result || position < read_until; }
};

struct Plan {
  Subgraph main;
  std::vector<SlotInfo> slots;
  int64_t step_count = 0;
};

Plan MakePlan(const onnx::ModelProto& model);

inline bool IsDefaultDomain(std::string_view domain) {
  return domain.empty() || domain == "ai.onnx";
}

inline std::string_view CanonicalDomain(std::string_view domain) {
  return IsDefaultDomain(domain) ? "" : domain;
}

// "node 'encoder/proj' (MatMul)"
std::string Describe(const onnx::NodeProto& node);
std::string Describe(const Step& step);

}  // namespace limber::onnx_import
