#pragma once

#include "compiler/ops/window.h"

// Views of the windows that slide over a tensor.
namespace limber {

// From an image to [batch, channel, taps..., windows...], with zeros for the padding.
Value Patches(Builder& op, Value x, const Window& window);

// The windows take the place of `axis`, and their `size` elements become the last axis.
Value SlidingWindows(Builder& op, Value x, int64_t axis, Dim size, Dim step);

}  // namespace limber
