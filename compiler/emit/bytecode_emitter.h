#pragma once

#include "compiler/emit/code_generator.h"
#include "compiler/emit/program_tables.h"
#include "compiler/ir/graph.h"

namespace limber {

// Writes the graph as the program's main function, with its shape functions and call sites. The
// graph must have no Composite and no Sort.
void EmitBytecode(const Graph& graph, CodeGenerator& kernels, ProgramTables& tables);

}  // namespace limber
