#include "compiler/import/onnx/schedule.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/ir/model_error.h"

namespace limber::onnx_import {
namespace {

using Producers = absl::flat_hash_map<Slot, size_t>;

Slots Reads(const Step& step) {
  Slots reads = step.inputs;
  for (const Subgraph& subgraph : step.subgraphs) {
    reads.insert(reads.end(), subgraph.captures.begin(), subgraph.captures.end());
  }
  std::erase(reads, kOmitted);
  return reads;
}

// The slots that the outputs depend on.
absl::flat_hash_set<Slot> FindLive(Subgraph& graph, const Producers& producers,
                                   std::vector<bool>& is_needed) {
  absl::flat_hash_set<Slot> live(graph.inputs.begin(), graph.inputs.end());
  live.insert(kOmitted);
  for (Slots pending = graph.outputs; !pending.empty();) {
    const Slot slot = pending.back();
    pending.pop_back();
    if (!live.insert(slot).second) continue;
    const auto producer = producers.find(slot);
    if (producer == producers.end()) {
      graph.captures.push_back(slot);
    } else if (!is_needed[producer->second]) {
      is_needed[producer->second] = true;
      std::ranges::copy(Reads(graph.steps[producer->second]), std::back_inserter(pending));
    }
  }
  live.erase(kOmitted);
  return live;
}

// Depth first, on a stack of its own because a chain may be as long as the model.
std::vector<size_t> Order(const std::vector<Step>& steps, const Producers& producers,
                          const std::vector<bool>& is_needed) {
  enum class State : uint8_t { kUnseen, kOpen, kPlaced };
  std::vector<State> states(steps.size(), State::kUnseen);
  std::vector<std::pair<size_t, Slots>> open;
  auto visit = [&](size_t step) {
    if (states[step] == State::kOpen) Refuse(Describe(steps[step]), " is part of a cycle");
    if (states[step] == State::kPlaced) return;
    states[step] = State::kOpen;
    open.emplace_back(step, Reads(steps[step]));
  };
  std::vector<size_t> order;
  for (size_t root = 0; root < steps.size(); ++root) {
    if (is_needed[root]) visit(root);
    while (!open.empty()) {
      auto& [step, reads] = open.back();
      if (reads.empty()) {
        states[step] = State::kPlaced;
        order.push_back(step);
        open.pop_back();
        continue;
      }
      const auto producer = producers.find(reads.back());
      reads.pop_back();
      if (producer != producers.end()) visit(producer->second);
    }
  }
  return order;
}

std::vector<Step> TakeBranch(Step& step, std::string_view name,
                             const absl::flat_hash_set<Slot>& live) {
  const auto branch = std::ranges::find(step.subgraphs, name, &Subgraph::attribute);
  if (branch == step.subgraphs.end()) Refuse(Describe(step), ": attribute '", name, "' is missing");
  if (!branch->inputs.empty() || branch->outputs.size() != step.outputs.size()) {
    Refuse(Describe(step), ": expected a ", name, " with no inputs and ", step.outputs.size(),
           " outputs, got ", branch->inputs.size(), " and ", branch->outputs.size());
  }
  std::vector<Step> steps = std::move(branch->steps);
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    if (live.contains(step.outputs[i])) {
      steps.push_back(Forward(step, branch->outputs[i], step.outputs[i]));
    }
  }
  step.subgraphs.erase(branch);
  return steps;
}

void LayOutIf(Step step, const absl::flat_hash_set<Slot>& live, std::vector<Step>& steps) {
  std::vector<Step> if_true = TakeBranch(step, "then_branch", live);
  std::vector<Step> if_false = TakeBranch(step, "else_branch", live);
  if_true.push_back({.kind = Step::Kind::kJump, .node = step.node, .skip = if_false.size()});
  step.kind = Step::Kind::kBranch;
  step.skip = if_true.size();
  step.outputs.clear();
  steps.push_back(std::move(step));
  std::ranges::move(if_true, std::back_inserter(steps));
  std::ranges::move(if_false, std::back_inserter(steps));
}

}  // namespace

void Schedule(Subgraph& graph) {
  Producers producers;
  for (size_t i = 0; i < graph.steps.size(); ++i) {
    for (Slot output : graph.steps[i].outputs) producers[output] = i;
  }
  std::vector<bool> is_needed(graph.steps.size());
  const absl::flat_hash_set<Slot> live = FindLive(graph, producers, is_needed);

  std::vector<Step> steps;
  for (size_t i : Order(graph.steps, producers, is_needed)) {
    Step& step = graph.steps[i];
    if (step.kind == Step::Kind::kOperator && step.node->op_type() == "If" &&
        IsDefaultDomain(step.node->domain())) {
      LayOutIf(std::move(step), live, steps);
    } else {
      steps.push_back(std::move(step));
    }
  }
  graph.steps = std::move(steps);
}

void NoteUses(const Subgraph& graph, std::vector<SlotInfo>& slots) {
  // Subgraphs go first, so that the graph which defines a slot has the last word on it.
  for (const Step& step : graph.steps) {
    for (const Subgraph& subgraph : step.subgraphs) NoteUses(subgraph, slots);
  }
  for (size_t i = 0; i < graph.steps.size(); ++i) {
    for (Slot slot : Reads(graph.steps[i])) {
      slots[slot].read_until = i + 1;
      slots[slot].is_result = false;
    }
  }
  for (Slot slot : graph.outputs) {
    if (slot != kOmitted) slots[slot].is_result = true;
  }
}

Step Forward(const Step& owner, Slot from, Slot to) {
  return {Step::Kind::kForward, owner.node, owner.call, owner.opset, {from}, {to}};
}

}  // namespace limber::onnx_import
