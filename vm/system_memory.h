#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>

namespace limber::vm {

inline constexpr size_t kPageBytes = 4096;
inline constexpr size_t kHugePageBytes = size_t{2} << 20;

// Allocations of this size and above are mappings, so that freeing one returns it to the system.
inline constexpr size_t kMappedBytes = size_t{256} << 10;

constexpr size_t RoundUp(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

// The side of every tensor on which lies a page that cannot be touched, for testing kernels.
enum class GuardPages : uint8_t { kNone, kBefore, kAfter };

// LIMBER_GUARD_PAGES is "before" or "after".
GuardPages GuardPagesFromEnvironment();

struct ReturnToSystem {
  void operator()(std::byte* data) const;

  std::byte* mapping = nullptr;  // null if the memory is from malloc
  size_t mapped_bytes = 0;
  void (*release)(std::byte*) = nullptr;  // if the memory is not the CPU's
};

// Null if the system refused.
using SystemMemory = std::unique_ptr<std::byte, ReturnToSystem>;

// Fresh pages with the given PROT_ flags, which start on a huge page if they can fill one.
SystemMemory MapPages(size_t bytes, int protection);

// Aligned to abi::kAlignment, unless it ends at a guard page.
SystemMemory AllocateSystemMemory(size_t bytes, GuardPages guard = GuardPages::kNone);

// Asks for as many huge pages as `bytes` fill completely, so that they waste nothing.
void AdviseHugePages(const SystemMemory& memory, size_t bytes);

// Returns to the system the pages of a mapping that hold its bytes from `begin` to `end`, unless
// they hold earlier ones too.
void ReleasePages(const SystemMemory& memory, size_t begin, size_t end);

// Whether the CPU's page at `address` cannot be written. Finding out changes nothing.
bool IsReadOnly(const void* address);

// Lets tests count allocations, find leaks, and exhaust memory.
struct SystemMemoryLedger {
  std::atomic<int64_t> requests = 0;
  std::atomic<int64_t> refuse_from = std::numeric_limits<int64_t>::max();  // a count of requests
  std::atomic<int64_t> live = 0;
  std::atomic<size_t> mapped_bytes = 0;
};
SystemMemoryLedger& Ledger();

}  // namespace limber::vm
