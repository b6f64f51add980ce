#pragma once

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "strings/matcher.h"
#include "vm/frame.h"

namespace limber::vm {

using FewSlots = absl::InlinedVector<Slot, 2>;

// Applies an operation to each element of its operands, which are tensors. The first result has
// `dtype`.
absl::StatusOr<FewSlots> CallStrings(Frame& frame, const strings::Matcher& matcher,
                                     absl::Span<const Slot> operands, DType dtype);

}  // namespace limber::vm
