#include "compiler/emit/emit.h"

#include "base/status_macros.h"
#include "compiler/emit/bytecode_emitter.h"

namespace limber {

absl::StatusOr<vm::ProgramImage> EmitProgram(const Graph& graph, CodeGenerator& kernels) {
  ProgramTables tables(graph);
  EmitBytecode(graph, kernels, tables);
  LIMBER_RETURN_IF_ERROR(kernels.Finish(tables));
  return tables.TakeImage();
}

}  // namespace limber
