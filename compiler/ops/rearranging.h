#pragma once

#include "compiler/ir/builder.h"

namespace limber {

// `repeats` copies of `x` along each axis.
Value Tile(Builder& op, Value x, const Shape& repeats);

// Reverses the first lengths[b] steps of each batch entry b, and leaves the rest.
Value ReversePrefixes(Builder& op, Value x, Value lengths, int64_t batch_axis, int64_t time_axis);

// Whether the channels that make up one block of pixels lie far apart or side by side.
enum class BlockOrder : uint8_t { kBlockMajor, kChannelMajor };

// Between [N, C * block * block, H, W] and [N, C, H * block, W * block].
Value DepthToSpace(Builder& op, Value x, int64_t block, BlockOrder order);
Value SpaceToDepth(Builder& op, Value x, int64_t block, BlockOrder order);

}  // namespace limber
