#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "compiler/import/options.h"
#include "compiler/import/torch/dispatch.h"
#include "compiler/import/torch/tensor.h"

namespace limber::torch_import {

// What a name in a graph stands for: nothing, a tensor or a number.
using Binding = std::variant<std::monostate, Tensor::Pointer, Expr>;
using Bindings = std::vector<Binding>;

// A number becomes a tensor of rank 0.
Value AsValue(Builder& op, const Binding& binding);
// The inverse, for the value that `graph` calls `name`.
Binding AsBinding(Builder& op, const FxGraph& graph, const std::string& name, Value value);

// Imports the nodes of one graph.
class Walker {
 public:
  Walker(Builder& op, const FxGraph& graph, Facts& facts) : op_(op), graph_(graph), facts_(facts) {}

  Bindings Import(const Bindings& inputs,
                  const decltype(ImportOptions::on_progress)& on_progress = {});

 private:
  Bindings Run(const FxNode& node);
  Bindings RunOperator(const FxNode& node);
  Binding Store(const Argument& destination, Value value);
  Value AsRecorded(const std::string& name, Value value);

  Binding Find(const Argument& argument) const;
  Tensor::Pointer FindTensor(const Argument& argument) const;
  Operand Resolve(const Argument& argument);
  std::string DescribeInputs(const FxNode& node) const;

  // In control_flow.cc.
  Bindings RunWrapped(const FxNode& node, size_t position);
  Bindings RunCond(const FxNode& node);
  Bindings RunWhileLoop(const FxNode& node);
  Bindings RunScan(const FxNode& node);
  Values RunRegion(const Argument& region, const Values& carried, const Bindings& captured);
  Bindings Capture(const Argument& list);
  Values ValuesOf(const Argument& list);
  Bindings BindResults(const FxNode& node, const Values& results);

  Builder& op_;
  const FxGraph& graph_;
  Facts& facts_;
  bool trusts_ranks_ = true;
  std::map<std::string, Binding> bindings_;
};

}  // namespace limber::torch_import
