#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "vm/memories.h"
#include "vm/tensor.h"

namespace limber::vm {

// A shape. Past the inline rank it allocates once, and keeps that memory when it is reassigned.
class Extents {
 public:
  Extents() = default;
  Extents(const Extents& other) { *this = other; }
  Extents& operator=(const Extents& other) {
    if (this == &other) return *this;
    if (other.rank_ <= kInlineRank) [[likely]] {
      rank_ = other.rank_;
      few_ = other.few_;
    } else {
      Assign(other.span());
    }
    return *this;
  }

  // The caller fills in the sizes. `rank` is at most kMaxRank.
  int64_t* Reset(size_t rank) {
    rank_ = rank;
    if (rank <= kInlineRank) [[likely]]
      return few_.data();
    if (!many_) many_ = std::make_unique<std::array<int64_t, kMaxRank>>();
    return many_->data();
  }
  void Assign(absl::Span<const int64_t> sizes) { std::ranges::copy(sizes, Reset(sizes.size())); }

  absl::Span<const int64_t> span() const {
    return {rank_ <= kInlineRank ? few_.data() : many_->data(), rank_};
  }

 private:
  static constexpr size_t kInlineRank = 6;

  size_t rank_ = 0;
  std::array<int64_t, kInlineRank> few_{};
  std::unique_ptr<std::array<int64_t, kMaxRank>> many_;
};

// A counted reference to a Block, or to nothing.
class BlockRef {
 public:
  BlockRef() = default;
  explicit BlockRef(Block* adopted) : block_(adopted) {}
  BlockRef(const BlockRef& other) : block_(other.block_) {
    if (block_ != nullptr) ++block_->references;
  }
  BlockRef(BlockRef&& other) noexcept : block_(other.release()) {}
  BlockRef& operator=(BlockRef other) noexcept {
    std::swap(block_, other.block_);
    return *this;
  }
  ~BlockRef() {
    if (block_ != nullptr && --block_->references == 0) Recycle(block_);
  }

  explicit operator bool() const { return block_ != nullptr; }
  Block& operator*() const { return *block_; }
  Block* operator->() const { return block_; }
  bool unique() const { return block_ != nullptr && block_->references == 1; }
  Block* release() { return std::exchange(block_, nullptr); }

 private:
  static void Recycle(Block* block);

  Block* block_ = nullptr;
};

// What a value register or an element of a sequence holds. Copies share the memory.
struct Slot {
  enum class Kind : uint8_t { kNothing, kTensor, kStorage, kSequence };

  Kind kind = Kind::kNothing;
  DType dtype = DType::kUInt8;
  Device device = Device::kCpu;
  std::byte* data = nullptr;
  int64_t bytes = 0;
  Extents shape;
  // None for borrowed memory: an input, a constant or a caller's buffer. It is the last member so
  // that assigning a sequence's element to the sequence reads the element before freeing it.
  BlockRef block;

  void Clear() {
    kind = Kind::kNothing;
    block = BlockRef();
  }

  // Makes this the whole of a block, and leaves the dtype and shape as they are.
  void Own(Kind new_kind, Block* acquired) {
    kind = new_kind;
    data = acquired->memory.get();
    bytes = acquired->bytes;
    block = BlockRef(acquired);
  }

  void Borrow(TensorView tensor, int64_t tensor_bytes);

  TensorView view() const { return {dtype, shape.span(), data, device}; }
  Place place(int64_t offset = 0, int64_t pitch = 0) const {
    return {device, data + offset, pitch};
  }

  absl::Span<Slot> elements() const { return block ? ElementsOf(*block) : absl::Span<Slot>(); }
  static absl::Span<Slot> ElementsOf(const Block& block) {
    return {reinterpret_cast<Slot*>(block.memory.get()) + block.first_element,
            static_cast<size_t>(block.elements)};
  }
};

// Such as "float32[2, 3]", "a sequence of int64" or "nothing".
std::string Describe(const Slot& slot);

// Why a tensor could not be given a block of `bytes`.
absl::Status AllocationError(const Allocator& allocator, DType dtype,
                             absl::Span<const int64_t> shape, int64_t bytes);

// Gives memory to a tensor whose dtype, shape and device are set.
absl::Status AllocateElements(Memories& memory, Slot& tensor);

// Moves a tensor to a block of its own, on `device` or else where it is.
absl::Status CopyElements(Memories& memory, Slot& tensor, std::optional<Device> device = {});

// Copies the tensor if it is borrowed or shared, or would keep a much larger storage alive.
absl::Status Isolate(Memories& memory, Slot& tensor);

// Starts the message of an error with "<subject>: ".
absl::Status About(std::string_view subject, const absl::Status& status);

}  // namespace limber::vm
