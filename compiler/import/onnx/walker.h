#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "compiler/import/onnx/plan.h"
#include "compiler/import/onnx/tensor_reader.h"
#include "compiler/import/options.h"
#include "compiler/ir/builder.h"

namespace limber::onnx_import {

// A ModelError once it has its node's name.
class NodeError : public std::runtime_error {
 public:
  enum class Cause : uint8_t { kRanks, kHard, kOther };

  NodeError(const std::string& message, Cause cause) : std::runtime_error(message), cause(cause) {}

  Cause cause;
};

// Runs a plan's steps on symbolic values.
//
// Where a step needs the answer to a condition that only the run knows, the walk forks into two
// versions, each in a region of an If. They meet again at the first position that both reach with
// the same ranks. For an ONNX If that is usually its end; but where its branches differ in rank,
// the steps after it are imported in both.
class Walker {
 public:
  Walker(const Plan& plan, Builder& op, TensorReader& tensors, const ImportOptions& options);

  Values Import(const Subgraph& graph, const Values& inputs);

  // If the answer is not known, this abandons the step, which is then run again for each.
  bool Decide(Condition condition) const;

  TensorReader& tensors() { return tensors_; }

 private:
  struct Undecided {
    Condition condition;
  };

  struct Version {
    std::vector<Condition> assumed;
    size_t position;
    Block block;
    std::map<Slot, Value> live;  // of what it has defined
  };

  Value Read(Slot slot);
  // These return the position at which to go on.
  size_t Run(const Subgraph& graph, size_t position);
  size_t RunDecided(const Step& step, size_t position, const Values& inputs);
  NodeError Locate(const ModelError& error, const Step& step, const Values& inputs) const;

  // In walker_forks.cc.
  size_t Fork(const Subgraph& graph, size_t position, Condition condition);
  void Advance(const Subgraph& graph, Version& version, size_t until, int versions);
  bool MayMeet(const Version& a, const Version& b) const;
  void Meet(Condition condition, Version& if_true, Version& if_false, uint32_t first_inner_id);

  const Plan& plan_;
  Builder& op_;
  TensorReader& tensors_;
  const ImportOptions& options_;
  std::vector<Value> values_;       // by slot
  Slots defined_;                   // in order, by the steps of the version that is advancing
  std::vector<Condition> assumed_;  // what holds wherever the builder stands
  int versions_ = 1;                // of the current step
  int64_t steps_left_;
};

}  // namespace limber::onnx_import
