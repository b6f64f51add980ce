#pragma once

#include <string_view>
#include <vector>

#include "compiler/import/torch/node.h"
#include "compiler/import/torch/program.h"

// What a node's target stands for, and which memory the node shares and writes.
namespace limber::torch_import {

inline constexpr std::string_view kCond = "higher_order.cond";
inline constexpr std::string_view kWhileLoop = "higher_order.while_loop";
inline constexpr std::string_view kMap = "higher_order.map_impl";
inline constexpr std::string_view kScan = "higher_order.scan";
// These two only run their subgraph, on the arguments that follow it.
inline constexpr std::string_view kWithGradMode = "higher_order.wrap_with_set_grad_enabled";
inline constexpr std::string_view kWithAutocast = "higher_order.wrap_with_autocast";
inline constexpr std::string_view kHigherOrder[] = {kCond, kWhileLoop,    kMap,
                                                    kScan, kWithGradMode, kWithAutocast};

bool IsOnComplex(const FxGraph& graph, const FxNode& node);

struct Dispatch {
  const AtenOperator* row = nullptr;      // absent if it is not supported
  bool is_view = false;                   // of its first argument
  const Argument* destination = nullptr;  // that its result is written to
};

Dispatch DispatchOf(const FxGraph& graph, const FxNode& node);

// Its destination, and the statistics that a norm updates while it trains.
std::vector<const Argument*> WrittenArguments(const FxGraph& graph, const FxNode& node);

// The position among its arguments of the subgraph of a node that only runs that.
std::optional<size_t> WrappedGraph(const FxNode& node);

}  // namespace limber::torch_import
