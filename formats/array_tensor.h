#pragma once

#include <cstddef>
#include <memory>

#include "formats/array.h"
#include "vm/tensor.h"

// An Array and the VM's Tensor can share their elements.
namespace limber::formats {

// The result must not be written to.
inline Tensor AsTensor(const Array& array) {
  return {array.dtype,
          array.shape,
          const_cast<std::byte*>(array.bytes.data()),
          std::const_pointer_cast<void>(array.owner),
          Device::kCpu,
          array.strings};
}

inline Array AsArray(const Tensor& tensor) {
  return {tensor.dtype(),
          {tensor.shape().begin(), tensor.shape().end()},
          {static_cast<const std::byte*>(tensor.data()), static_cast<size_t>(tensor.byte_size())},
          tensor.owner(),
          tensor.strings()};
}

}  // namespace limber::formats
