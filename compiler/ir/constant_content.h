#pragma once

#include <cstddef>
#include <string_view>

#include "absl/hash/hash.h"
#include "compiler/ir/value.h"

// For hash tables in which constants with the same type and elements are one key.
namespace limber {

inline std::string_view ContentOf(Value constant) {
  return {reinterpret_cast<const char*>(constant.bytes().data()), constant.bytes().size()};
}

struct ContentHash {
  // Hashing this much tells weights apart without reading them whole.
  static constexpr size_t kHashedBytes = 4096;

  size_t operator()(Value constant) const {
    return absl::HashOf(ContentOf(constant).substr(0, kHashedBytes));
  }
};

struct SameContent {
  bool operator()(Value a, Value b) const {
    return a == b || (a.type() == b.type() && ContentOf(a) == ContentOf(b));
  }
};

}  // namespace limber
