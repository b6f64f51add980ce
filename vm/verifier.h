#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "shapefn/shape_function.h"
#include "strings/operation.h"
#include "vm/program_image.h"

namespace limber::vm {

// The most registers of each kind, and the most input symbols.
inline constexpr uint32_t kMaxRegisters = 1 << 24;

// Borrows the table's vectors.
ShapeFunction AsShapeFunction(const format::ShapeFunctionT& table);

// Proves all that does not depend on data, so that the interpreter need not check it.
absl::Status Verify(const ProgramImage& image);

strings::Operation AsStringOperation(const format::StringOperationT& table);

}  // namespace limber::vm
