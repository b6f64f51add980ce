#pragma once

#include "compiler/ops/movement.h"

// Views between [batch, channels, spatial axes...] and [batch, spatial axes..., channels].
namespace limber::onnx_import {

// `x` may be absent.
inline Value FromChannelsLast(Builder& op, Value x) {
  if (!x) return x;
  Expect(x.rank() >= 3, "expected batch, spatial and channel axes, got ", x.type());
  return MoveAxis(op, x, -1, 1);
}

inline Value ToChannelsLast(Builder& op, Value x) { return MoveAxis(op, x, 1, -1); }

}  // namespace limber::onnx_import
