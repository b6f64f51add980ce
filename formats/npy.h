#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/dtype.h"
#include "formats/array.h"

// NumPy's `.npy` and `.npz` files.
namespace limber::formats {

// Decodes a whole `.npy` file, which `owner` keeps alive, without a copy where it can.
// NumPy saves bfloat16 and the other types of ml_dtypes as untyped bytes. Those are taken to be
// `expected` if it is such a type of their width. Any other file has the type that it states.
absl::StatusOr<Array> DecodeNpy(std::string_view file, std::shared_ptr<const void> owner,
                                DType expected);

struct NamedArray {
  std::string name;
  Array array;
};

// Writes what numpy.savez would, atomically and reproducibly.
absl::Status WriteNpz(const std::string& path, absl::Span<const NamedArray> arrays);

}  // namespace limber::formats
