#include "compiler/import/onnx/walker.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "compiler/import/onnx/limits.h"
#include "compiler/import/onnx/step_node.h"

namespace limber::onnx_import {
namespace {

constexpr size_t kMaxInputsListed = 6;

// Versions, and loop bodies whose types have yet to settle, run a step again. Nested deeply enough
// they would do so for ever.
constexpr int64_t kRunsPerStep = 4 * kMaxVersions;
constexpr int64_t kSpareRuns = 20'000;

// Definitions refuse in plain text, so the wording is all there is to go by.
NodeError::Cause CauseOf(const ModelError& error) {
  auto mentions = [&](std::string_view word) { return absl::StrContains(error.what(), word); };
  if (dynamic_cast<const HardError*>(&error) != nullptr || mentions("support") ||
      mentions("known rank")) {
    return NodeError::Cause::kHard;
  }
  return mentions("rank") || mentions("axis") || mentions("axes") ? NodeError::Cause::kRanks
                                                                  : NodeError::Cause::kOther;
}

}  // namespace

Walker::Walker(const Plan& plan, Builder& op, TensorReader& tensors, const ImportOptions& options)
    : plan_(plan),
      op_(op),
      tensors_(tensors),
      options_(options),
      values_(plan.slots.size()),
      steps_left_(kSpareRuns + kRunsPerStep * plan.step_count) {}

Values Walker::Import(const Subgraph& graph, const Values& inputs) {
  Expect(inputs.size() == graph.inputs.size(), "expected a body with ", inputs.size(),
         " inputs, got one with ", graph.inputs.size());
  const absl::Cleanup leave = [this, origin = op_.origin(), assumed = assumed_,
                               defined = defined_.size()]() mutable {
    op_.set_origin(origin);
    assumed_ = std::move(assumed);
    defined_.resize(defined);
  };
  for (size_t i = 0; i < inputs.size(); ++i) values_[graph.inputs[i]] = inputs[i];
  for (size_t position = 0; position < graph.steps.size();) {
    position = Run(graph, position);
    if (&graph == &plan_.main && options_.on_progress) {
      options_.on_progress(position, graph.steps.size());
    }
  }
  Values outputs;
  for (Slot slot : graph.outputs) {
    outputs.push_back(Read(slot));
    Expect(static_cast<bool>(outputs.back()), "output ", outputs.size() - 1, " has no value");
  }
  return outputs;
}

bool Walker::Decide(Condition condition) const {
  auto holds = [&](Condition claim) {
    return claim.proved() || std::ranges::count(assumed_, claim.value(), &Condition::value) != 0;
  };
  if (!holds(condition) && !holds(!condition)) throw Undecided{condition};
  return holds(condition);
}

Value Walker::Read(Slot slot) {
  if (slot == kOmitted) return {};
  const SlotInfo& info = plan_.slots[slot];
  if (info.initializer != nullptr) return tensors_.Read(*info.initializer);
  if (info.sparse_initializer != nullptr) return tensors_.Read(*info.sparse_initializer);
  return values_[slot];
}

size_t Walker::Run(const Subgraph& graph, size_t position) {
  const Step& step = graph.steps[position];
  if (step.kind == Step::Kind::kJump) return position + 1 + step.skip;
  op_.set_origin(Origin(Describe(step)));
  Values inputs;
  try {
    Insist(--steps_left_ >= 0,
           "control flow is nested too deeply to settle its types: the limit is ", kRunsPerStep,
           " imports of each node");
    for (Slot slot : step.inputs) inputs.push_back(Read(slot));
    try {
      return RunDecided(step, position, inputs);
    } catch (const Undecided& undecided) {
      return Fork(graph, position, undecided.condition);
    }
  } catch (const ModelError& error) {
    throw Locate(error, step, inputs);
  }
}

size_t Walker::RunDecided(const Step& step, size_t position, const Values& inputs) {
  const bool forwards = step.kind == Step::Kind::kForward;
  Values outputs = forwards ? inputs : StepNode(*this, step, inputs).Adapt(op_);
  if (step.kind == Step::Kind::kBranch) {
    return position + 1 + (Decide(Condition(op_.SizeOf(outputs[0][{}]))) ? 0 : step.skip);
  }
  outputs.resize(step.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Slot slot = step.outputs[i];
    if (slot == kOmitted) continue;
    Insist(forwards || outputs[i] || !plan_.slots[slot].IsLiveAt(position), "output ", i, " ('",
           plan_.slots[slot].name, "') is not supported");
    values_[slot] = outputs[i];
    defined_.push_back(slot);
  }
  return position + 1;
}

NodeError Walker::Locate(const ModelError& error, const Step& step, const Values& inputs) const {
  std::string text = absl::StrCat(Describe(step), ": ", error.what());
  const NodeError::Cause cause = CauseOf(error);
  std::string_view separator = "; it reads ";
  for (size_t i = 0; i < std::min(inputs.size(), kMaxInputsListed); ++i) {
    if (!inputs[i]) continue;
    absl::StrAppend(&text, std::exchange(separator, ", "), "'", plan_.slots[step.inputs[i]].name,
                    "' ", inputs[i].type());
  }
  return {text, cause};
}

}  // namespace limber::onnx_import
