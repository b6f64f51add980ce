#pragma once

#include <set>
#include <string>

#include "compiler/import/torch/program.h"

// What has to be known of a whole program before its first node is imported.
namespace limber::torch_import {

// Everything in it that is not supported, each with what to do instead. Empty if there is nothing.
std::string ListUnsupported(const Program& program);

// The targets of the stored tensors that a run may change.
std::set<std::string> FindMutated(const Program& program);

// Such as "node 'linear_1' (aten.linear)".
std::string Describe(const FxNode& node);

}  // namespace limber::torch_import
