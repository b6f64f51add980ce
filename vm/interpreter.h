#pragma once

#include "absl/status/status.h"
#include "vm/frame.h"

namespace limber::vm {

// Runs the bytecode on a frame whose inputs and outputs are bound, and leaves the results in
// `frame.outputs`. The registers keep what they held at the end, or at the error.
absl::Status Interpret(Frame& frame);

}  // namespace limber::vm
