#pragma once

#include "compiler/import/onnx/node.h"
#include "compiler/ops/window.h"

namespace limber::onnx_import {

// Reads auto_pad, dilations, pads and strides.
inline WindowOptions WindowAttributes(OnnxNode& node) {
  constexpr int kValid = 3;
  const int auto_pad = node.Choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"});
  const Axes pads = node.Ints("pads", {});
  return {.strides = node.Ints("strides", {}),
          .dilations = node.Ints("dilations", {}),
          .pads = auto_pad == kValid ? Axes() : pads,
          .padding = auto_pad == kValid ? Padding::kExplicit : static_cast<Padding>(auto_pad)};
}

// An attribute that lists sizes. It is empty if it is absent.
inline Shape SizesAttribute(OnnxNode& node, std::string_view name) {
  const Axes sizes = node.Ints(name, {});
  return Shape(sizes.begin(), sizes.end());
}

}  // namespace limber::onnx_import
