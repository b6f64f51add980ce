#pragma once

#include <cstdint>
#include <string_view>

namespace limber {

// Where a tensor lies, or a kernel runs. Saved programs contain these numbers.
enum class Device : uint8_t { kCpu = 0, kCuda = 1 };

inline constexpr Device kDevices[] = {Device::kCpu, Device::kCuda};

constexpr std::string_view Name(Device device) { return device == Device::kCpu ? "cpu" : "cuda"; }

}  // namespace limber
