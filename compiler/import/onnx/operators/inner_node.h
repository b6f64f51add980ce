#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "compiler/import/onnx/node.h"

namespace limber::onnx_import {

// One of the simpler operators that a fused, quantised or retired node stands for. It has inputs
// of its own, and the outer node's attributes.
class InnerNode final : public OnnxNode {
 public:
  // The opset that ONNX Runtime's operators follow.
  static constexpr int kUsualOpset = 13;

  InnerNode(OnnxNode& outer, Values inputs, int opset = kUsualOpset)
      : outer_(outer), inputs_(std::move(inputs)), opset_(opset) {}

  // Replaces an attribute of the outer node, or hides it.
  InnerNode& With(std::string_view name, std::optional<Attribute> attribute) {
    replaced_[name] = std::move(attribute);
    return *this;
  }

  Outputs ApplyAll(Builder& op, std::string_view name, std::string_view domain = "") {
    return FindOnnxOperator(name, domain)->adapt(op, *this);
  }
  Value Apply(Builder& op, std::string_view name, std::string_view domain = "") {
    return ApplyAll(op, name, domain)[0];
  }

  int opset() const override { return opset_; }
  const Values& inputs() const override { return inputs_; }
  int output_count() const override { return 1; }
  bool has_output(int i) const override { return i == 0; }
  bool Decide(Condition condition) override { return outer_.Decide(condition); }
  OnnxBody TakeBody() override { return outer_.TakeBody(); }
  std::optional<Attribute> TakeAttribute(std::string_view name) override {
    const auto found = replaced_.find(name);
    return found == replaced_.end() ? outer_.TakeAttribute(name) : found->second;
  }

 private:
  OnnxNode& outer_;
  Values inputs_;
  int opset_;
  absl::flat_hash_map<std::string_view, std::optional<Attribute>> replaced_;
};

// A string literal as a template's argument.
template <size_t kSize>
struct OperatorName {
  // NOLINTBEGIN(google-explicit-constructor)
  constexpr OperatorName(const char (&name)[kSize]) { std::copy_n(name, kSize, text); }
  constexpr operator std::string_view() const { return text; }
  // NOLINTEND(google-explicit-constructor)

  char text[kSize] = {};
};

// The adapter of an operator that is a standard one under another name or in another domain.
template <OperatorName kName>
Outputs AdaptAs(Builder& op, OnnxNode& node) {
  return InnerNode(node, node.inputs()).Apply(op, kName);
}

}  // namespace limber::onnx_import
