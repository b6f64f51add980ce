#pragma once

#include <cstdint>

namespace limber::vm {

// The `length_axis` of a context: a state that is set when a sequence starts and only read after
// that, as an encoder's keys are. It has no length, and truncating leaves it as it is.
inline constexpr int32_t kContext = -2;

}  // namespace limber::vm
