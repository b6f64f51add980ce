#pragma once

#include <string_view>

// The domains in which ONNX Runtime's optimiser writes operators for other layouts of images.
namespace limber::onnx_import {

// Channels last, for float16 on Arm.
inline constexpr std::string_view kChannelsLastDomain = "com.ms.internal.nhwc";

// Channels in blocks as wide as a vector register: [batch, blocks, height, width, channel].
inline constexpr std::string_view kBlockedDomain = "com.microsoft.nchwc";
// The channels of a block. No file has this attribute: UnblockChannels adds it to each such node.
inline constexpr std::string_view kBlockAttribute = "__block";

}  // namespace limber::onnx_import
