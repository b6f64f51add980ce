#pragma once

#include <stdexcept>

#include "absl/strings/str_cat.h"

namespace limber {

// Why a model cannot be compiled. Operator definitions throw it, so that they can nest as plain
// expressions. The importer adds the node's name, and it leaves the compiler as an absl::Status.
class ModelError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename... Parts>
[[noreturn]] void Refuse(const Parts&... parts) {
  throw ModelError(absl::StrCat(parts...));
}

// For what is known at compile time, such as ranks, types and attributes.
template <typename... Parts>
void Expect(bool holds, const Parts&... parts) {
  if (!holds) Refuse(parts...);
}

}  // namespace limber
