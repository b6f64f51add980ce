#include "kernels/cpu/harness.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <random>

#include "absl/log/check.h"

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
  runtime_ = {{threads, parallel_for, nullptr, should_stop}, scratch_.data()};
}

TileHook Routine::hook() {
  return [](const abi::Launch* launch, const Tile* tile) {
    static_cast<Routine*>(launch->buffers[kSlots])->on_tile_(*tile);
  };
}

Matrices Routine::Strided(int slot, float* first, int64_t batch_stride, int64_t row_stride) {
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
  using Entry = void (*)(const abi::Launch*, const void*);
  reinterpret_cast<Entry>(code_.data() + abi::kAlignment)(&launch, arguments);
}

int64_t PackedSize(int64_t depth, int64_t columns) {
  return (columns + kPanelWidth - 1) / kPanelWidth * kPanelWidth * depth;
}

void Pack(const float* matrix, int64_t depth, int64_t columns, float* packed) {
  for (int64_t first = 0; first < columns; first += kPanelWidth) {
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t c = first; c < first + kPanelWidth; ++c) {
        *packed++ = c < columns ? matrix[k * columns + c] : 0;
      }
    }
  }
}

void Randomize(absl::Span<float> values, float scale) {
  static std::minstd_rand generator;
  const float step = 2 * scale / static_cast<float>(std::minstd_rand::max());
  for (float& value : values) value = static_cast<float>(generator()) * step - scale;
}

bool HasAvx512() {
  return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512vl");
}

}  // namespace limber::cpu
