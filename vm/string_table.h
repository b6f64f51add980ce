#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "vm/slot.h"
#include "vm/tensor.h"

// Inside a run, equal strings have one number, so kernels move and compare them as integers.
namespace limber::vm {

struct NumberedStrings {
  std::vector<std::string_view> in_order;
  absl::flat_hash_map<std::string_view, uint32_t> numbers;
};

// The strings of one run: the program's, and after them those that the run meets.
class StringTable {
 public:
  StringTable(const NumberedStrings& constants, Memories& memory)
      : constants_(constants), memory_(memory) {}

  // Copies the text if it is new.
  absl::StatusOr<uint32_t> NumberOf(std::string_view text);
  // Valid until Clear.
  absl::StatusOr<std::string_view> At(uint32_t number) const;

  // Replaces a borrowed input, whose elements are positions in `strings`, by one of numbers.
  absl::Status Import(const Strings* strings, Slot& tensor);
  // The reverse, in place.
  absl::StatusOr<std::shared_ptr<const Strings>> Export(Slot& tensor) const;

  void Clear() {
    if (!chunks_.empty()) [[unlikely]]
      Forget();
  }

 private:
  absl::StatusOr<std::string_view> Keep(std::string_view text);
  void Forget();

  const NumberedStrings& constants_;
  Memories& memory_;
  NumberedStrings own_;
  std::vector<BlockRef> chunks_;
  absl::Span<char> room_;  // the rest of the last chunk
};

inline absl::Span<uint32_t> NumbersIn(const Slot& tensor) {
  return {reinterpret_cast<uint32_t*>(tensor.data), tensor.bytes / sizeof(uint32_t)};
}

}  // namespace limber::vm
