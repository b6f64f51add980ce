#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "compiler/import/onnx/node.h"
#include "compiler/import/onnx/plan.h"
#include "compiler/import/onnx/walker.h"

namespace limber::onnx_import {

// A step of the plan, as its adapter sees it.
class StepNode final : public OnnxNode {
 public:
  StepNode(Walker& walker, const Step& step, const Values& inputs);

  // Calls the adapter, and refuses whatever of the node it did not take.
  Values Adapt(Builder& op);

  int opset() const override { return step_.opset; }
  const Values& inputs() const override { return inputs_; }
  int output_count() const override { return static_cast<int>(step_.outputs.size()); }
  bool has_output(int i) const override {
    return i < output_count() && step_.outputs[i] != kOmitted;
  }
  bool Decide(Condition condition) override { return walker_.Decide(condition); }
  OnnxBody TakeBody() override;
  std::optional<Attribute> TakeAttribute(std::string_view name) override;

 private:
  void ExpectTaken(std::string_view attribute) const;

  Walker& walker_;
  const Step& step_;
  const Values& inputs_;
  std::vector<std::string_view> taken_;
};

}  // namespace limber::onnx_import
