#pragma once

#include <cstddef>
#include <cstdint>

#include "base/device.h"

namespace limber::vm {

// One end of a copy: rows that start `pitch` bytes apart.
struct Place {
  Device device;
  std::byte* data;
  int64_t pitch = 0;
};

}  // namespace limber::vm
