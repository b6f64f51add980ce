#include "kernels/cpu/harness.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <random>

#include "absl/log/check.h"
#include "base/float_format.h"
#include "kernels/cpu/images.h"

namespace limber::cpu {
namespace {

template <int kSlot>
float* Locate(const abi::Launch* launch, int64_t batch) {
  return static_cast<float*>(launch->buffers[kSlot]) + batch * launch->sizes[kSlot];
}

}  // namespace

GuardedBytes::GuardedBytes(size_t size, Touch touch) {
  const size_t page = getpagesize();
  const size_t inner = (size + page - 1) / page * page;
  const size_t total = inner + 2 * page;
  void* mapping = mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(mapping != MAP_FAILED);
  mapping_.reset(static_cast<std::byte*>(mapping), [total](std::byte* at) { munmap(at, total); });
  std::byte* first = mapping_.get() + page;
  CHECK_EQ(mprotect(first, inner, PROT_READ | PROT_WRITE), 0);
  madvise(first, inner, MADV_HUGEPAGE);
  // All ones is a NaN, which shows wherever a routine uses what it has not written.
  std::memset(first, 0xff, inner);
  data_ = touch == Touch::kStart ? first : first + inner - size;
}

Routine::Routine(absl::Span<const std::byte> image, int64_t threads)
    : code_(abi::kAlignment + image.size(), GuardedBytes::Touch::kStart),
      scratch_(abi::kScratchBytes, GuardedBytes::Touch::kEnd) {
  std::memcpy(code_.data() + abi::kAlignment, image.data(), image.size());
  CHECK_EQ(mprotect(code_.data(), abi::kAlignment + image.size(), PROT_READ | PROT_EXEC), 0);
  const auto parallel_for = [](const abi::Runtime* runtime, int64_t count, abi::Task task,
                               const void* closure) {
    while (count-- > 0) task(closure, count, static_cast<const Runtime*>(runtime)->scratch);
  };
  const auto should_stop = [](const abi::Runtime*) { return false; };
  runtime_ = {{threads, parallel_for, nullptr, should_stop, /*has_separate_adders=*/true},
              scratch_.data()};
}

TileHook Routine::hook() {
  return [](const abi::Launch* launch, const Tile* tile) {
    static_cast<Routine*>(launch->buffers[kSlots])->on_tile_(*tile);
  };
}

Matrices Routine::Strided(int slot, void* first, int64_t batch_stride, int64_t row_stride) {
  constexpr decltype(Matrices::locate) kLocate[kSlots] = {Locate<0>, Locate<1>, Locate<2>,
                                                          Locate<3>};
  buffers_[slot] = first;
  batch_strides_[slot] = batch_stride;
  return {kLocate[slot], row_stride};
}

// An image has none of the type tags that the sanitizer looks for before a function.
__attribute__((no_sanitize("function"))) void Routine::Run(const void* arguments) {
  buffers_[kSlots] = this;
  const abi::Launch launch = {buffers_, batch_strides_, &runtime_, nullptr};
  using Entry = void (*)(const abi::Launch*, const void*, const Range*);
  reinterpret_cast<Entry>(code_.data() + abi::kAlignment)(&launch, arguments, nullptr);
}

int64_t PackedSize(int64_t depth, int64_t columns) {
  return (columns + kPanelWidth - 1) / kPanelWidth * kPanelWidth * depth;
}

std::vector<Factors> FactorsOf(std::string_view routine) {
  std::vector<Factors> all;
  for (const DTypeInfo& left : kDTypes) {
    for (const DTypeInfo& right : kDTypes) {
      if (FindImage(TiledName(routine, left.dtype, right.dtype), kBaselineInstructionSet))
        all.push_back({left.dtype, right.dtype});
    }
  }
  return all;
}

std::vector<std::byte> Encode(DType dtype, absl::Span<const float> numbers) {
  const size_t size = ByteSize(dtype);
  std::vector<std::byte> bytes(numbers.size() * size);
  for (size_t i = 0; i < numbers.size(); ++i) {
    const uint64_t bits =
        IsFloat(dtype) ? EncodeFloat(dtype, numbers[i]) : static_cast<int64_t>(numbers[i]);
    std::memcpy(&bytes[i * size], &bits, size);
  }
  return bytes;
}

std::vector<float> Pack(absl::Span<const float> matrices, int64_t batches, int64_t depth,
                        int64_t columns, int64_t step) {
  const int64_t size = PackedSize(depth, columns);
  std::vector<float> packed(batches * size);
  for (int64_t row = 0; row < batches * depth; ++row) {
    const int64_t k = row % depth;
    for (int64_t c = 0; c < columns; ++c) {
      const int64_t line = c / kPanelWidth * depth + k / step * step;
      packed[row / depth * size + line * kPanelWidth + c % kPanelWidth * step + k % step] =
          matrices[row * columns + c];
    }
  }
  return packed;
}

std::vector<int32_t> ColumnSums(absl::Span<const float> packed, int64_t panels, int64_t step) {
  std::vector<int32_t> sums(panels * kPanelWidth);
  for (size_t i = 0; i < packed.size(); ++i) {
    const size_t panel = i / (packed.size() / panels);
    sums[panel * kPanelWidth + i / step % kPanelWidth] += static_cast<int32_t>(packed[i]);
  }
  return sums;
}

void Randomize(absl::Span<float> values, float scale) {
  static std::minstd_rand generator;
  const float step = 2 * scale / static_cast<float>(std::minstd_rand::max());
  for (float& value : values) value = static_cast<float>(generator()) * step - scale;
}

}  // namespace limber::cpu
