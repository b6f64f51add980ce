#include "vm/string_table.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace limber::vm {
namespace {

constexpr int64_t kChunkBytes = 64 << 10;
// Each string takes this much more of its chunk, so that the memory limit covers the tables too.
constexpr int64_t kEntryBytes = 64;

absl::Status OutOfRange(uint32_t number, size_t count) {
  return absl::InvalidArgumentError(
      absl::StrCat("an element is string ", number, ", but there are only ", count));
}

}  // namespace

absl::StatusOr<uint32_t> StringTable::NumberOf(std::string_view text) {
  for (const NumberedStrings* table : {&constants_, &std::as_const(own_)}) {
    if (const auto found = table->numbers.find(text); found != table->numbers.end())
      return found->second;
  }
  const size_t number = constants_.in_order.size() + own_.in_order.size();
  if (number > INT32_MAX) return absl::ResourceExhaustedError("a run holds at most 2^31 strings");
  LIMBER_ASSIGN_OR_RETURN(const std::string_view kept, Keep(text));
  own_.in_order.push_back(kept);
  return own_.numbers[kept] = number;
}

absl::StatusOr<std::string_view> StringTable::At(uint32_t number) const {
  const size_t constants = constants_.in_order.size();
  if (number < constants) return constants_.in_order[number];
  if (number - constants < own_.in_order.size()) return own_.in_order[number - constants];
  return OutOfRange(number, constants + own_.in_order.size());
}

absl::StatusOr<std::string_view> StringTable::Keep(std::string_view text) {
  const int64_t bytes = std::ssize(text) + kEntryBytes;
  if (bytes > room_.size()) {
    const int64_t chunk_bytes = std::max(bytes, kChunkBytes);
    BlockRef chunk(memory_.host().Acquire(chunk_bytes));
    if (!chunk) return AllocationError(memory_.host(), DType::kUInt8, {chunk_bytes}, chunk_bytes);
    room_ = absl::MakeSpan(reinterpret_cast<char*>(chunk->memory.get()), chunk_bytes);
    chunks_.push_back(std::move(chunk));
  }
  const std::string_view kept(room_.data(), text.copy(room_.data(), text.size()));
  room_.remove_prefix(bytes);
  return kept;
}

absl::Status StringTable::Import(const Strings* strings, Slot& tensor) {
  if (tensor.device != Device::kCpu)
    return absl::InvalidArgumentError("strings must be on the CPU");
  LIMBER_RETURN_IF_ERROR(CopyElements(memory_, tensor));
  const size_t count = strings == nullptr ? 0 : strings->size();
  for (uint32_t& element : NumbersIn(tensor)) {
    if (element >= count) return OutOfRange(element, count);
    LIMBER_ASSIGN_OR_RETURN(element, NumberOf((*strings)[element]));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Strings>> StringTable::Export(Slot& tensor) const {
  auto strings = std::make_shared<Strings>();
  absl::flat_hash_map<uint32_t, uint32_t> positions;
  for (uint32_t& element : NumbersIn(tensor)) {
    const auto [entry, is_new] = positions.try_emplace(element, strings->size());
    if (is_new) {
      LIMBER_ASSIGN_OR_RETURN(const std::string_view text, At(element));
      strings->emplace_back(text);
    }
    element = entry->second;
  }
  return strings;
}

void StringTable::Forget() {
  own_ = NumberedStrings();
  chunks_.clear();
  room_ = {};
}

}  // namespace limber::vm
