#include "vm/system_memory.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <string_view>

#include "kernels/abi.h"

namespace limber::vm {
namespace {

bool CountRequest() { return Ledger().requests++ < Ledger().refuse_from; }

SystemMemory AllocateGuarded(size_t bytes, GuardPages guard) {
  const size_t usable = RoundUp(bytes, kPageBytes);
  SystemMemory memory = MapPages(usable + 2 * kPageBytes, PROT_NONE);
  if (!memory || mprotect(memory.get() + kPageBytes, usable, PROT_READ | PROT_WRITE) != 0) {
    return nullptr;
  }
  const size_t offset = kPageBytes + (guard == GuardPages::kAfter ? usable - bytes : 0);
  const ReturnToSystem deleter = memory.get_deleter();
  return {memory.release() + offset, deleter};
}

}  // namespace

GuardPages GuardPagesFromEnvironment() {
  const char* setting = std::getenv("LIMBER_GUARD_PAGES");
  if (setting == nullptr) return GuardPages::kNone;
  if (setting == std::string_view("before")) return GuardPages::kBefore;
  return setting == std::string_view("after") ? GuardPages::kAfter : GuardPages::kNone;
}

void ReturnToSystem::operator()(std::byte* data) const {
  if (release != nullptr) return release(data);
  if (mapping == nullptr) {
    std::free(data);
  } else {
    munmap(mapping, mapped_bytes);
  }
  --Ledger().live;
  Ledger().mapped_bytes -= mapped_bytes;
}

SystemMemory MapPages(size_t bytes, int protection) {
  if (!CountRequest()) return nullptr;
  const size_t alignment = bytes >= kHugePageBytes ? kHugePageBytes : kPageBytes;
  const size_t mapped_bytes = RoundUp(bytes, kPageBytes) + alignment - kPageBytes;
  void* mapping =
      mmap(nullptr, mapped_bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  ++Ledger().live;
  Ledger().mapped_bytes += mapped_bytes;
  auto* start = static_cast<std::byte*>(mapping);
  const size_t padding = -reinterpret_cast<uintptr_t>(start) % alignment;
  return {start + padding, ReturnToSystem{start, mapped_bytes}};
}

SystemMemory AllocateSystemMemory(size_t bytes, GuardPages guard) {
  if (guard != GuardPages::kNone) return AllocateGuarded(bytes, guard);
  if (bytes >= kMappedBytes) return MapPages(bytes, PROT_READ | PROT_WRITE);
  if (!CountRequest()) return nullptr;
  void* data =
      std::aligned_alloc(abi::kAlignment, RoundUp(std::max<size_t>(bytes, 1), abi::kAlignment));
  if (data != nullptr) ++Ledger().live;
  return SystemMemory(static_cast<std::byte*>(data));
}

void AdviseHugePages(const SystemMemory& memory, size_t bytes) {
  if (bytes < kHugePageBytes) return;
  madvise(memory.get(), bytes - bytes % kHugePageBytes, MADV_HUGEPAGE);
}

void ReleasePages(const SystemMemory& memory, size_t begin, size_t end) {
  begin = RoundUp(begin, kPageBytes);
  // Otherwise the system would sooner or later fill the last huge page again.
  madvise(memory.get(), end, MADV_NOHUGEPAGE);
  madvise(memory.get() + begin, RoundUp(end, kPageBytes) - begin, MADV_DONTNEED);
}

bool IsReadOnly(const void* address) {
  // The kernel adds 0 to the word atomically, and returns an error where a store would be a signal.
  const uintptr_t word = reinterpret_cast<uintptr_t>(address) / sizeof(int) * sizeof(int);
  int nobody_waits = 0;
  return syscall(SYS_futex, &nobody_waits, FUTEX_WAKE_OP_PRIVATE, 0, nullptr, word,
                 FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_NE, 0)) < 0 &&
         errno == EFAULT;
}

SystemMemoryLedger& Ledger() {
  static constinit SystemMemoryLedger ledger;
  return ledger;
}

}  // namespace limber::vm
