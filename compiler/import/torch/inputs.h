#pragma once

#include <map>
#include <string>

#include "compiler/import/options.h"
#include "compiler/import/torch/walker.h"

namespace limber::torch_import {

// Adds the user's inputs to `graph`, requires the export's ranges and guards of them, and gives
// what each stands for, by name.
//
// An export gives most axes a symbol of their own, and relates those by guards. Here axes that must
// be equal get one symbol, and one that must be a sum of others becomes that sum.
std::map<std::string, Binding> DeclareInputs(Builder& op, const Program& program,
                                             const ImportOptions& options, Graph& graph,
                                             Facts& facts);

}  // namespace limber::torch_import
