#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "kernels/abi.h"
#include "shapefn/shape_function.h"
#include "vm/frame.h"
#include "vm/instructions.h"

// The messages of failed instructions, kept out of the interpreter's loop.
namespace limber::vm {

// The register holds what the bytecode did not expect.
[[gnu::cold]] absl::Status RegisterError(const Frame& frame, Operand<Value> value,
                                         std::string_view expected);

[[gnu::cold]] absl::Status ShapeFunctionError(const Frame& frame, const ShapeFunction& function,
                                              const ShapeOperation& failed);

[[gnu::cold]] absl::Status KernelError(const Frame& frame, CallSiteId site,
                                       const abi::Fault& fault);

// Blames the largest tensor that was to be carved from the storage.
[[gnu::cold]] absl::Status StorageError(const Frame& frame, const Allocator& allocator,
                                        Out<Value> storage, int64_t bytes);

[[gnu::cold]] absl::Status CarveError(const Slot& tensor, int64_t offset, int64_t storage_bytes,
                                      std::string_view origin);

[[gnu::cold]] absl::Status ReshapeError(const Slot& tensor, absl::Span<const int64_t> shape);

}  // namespace limber::vm
