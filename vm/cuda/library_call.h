#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/status_macros.h"
#include "vm/cuda/driver.h"

// What the calls to cuBLASLt and cuDNN share.
namespace limber::cuda {

inline constexpr size_t kWorkspaceBytes = size_t{64} << 20;

struct LibraryCall {
  absl::Span<void* const> buffers;
  void* workspace;  // of kWorkspaceBytes
  CUstream stream;
};

// One of a library's opaque objects, and the function that destroys it.
using Handle = std::unique_ptr<void, int (*)(void*)>;

// What a library has chosen for each `Key`, a struct of int64s. A service meets ever more shapes,
// so it starts afresh when it is full.
template <typename Key, typename Plan>
class PlanCache {
 public:
  absl::StatusOr<const Plan*> Get(const Key& key, auto make) {
    const auto words = std::bit_cast<Words>(key);
    if (const auto found = plans_.find(words); found != plans_.end()) return &found->second;
    if (plans_.size() == kMostPlans) plans_.clear();
    LIMBER_ASSIGN_OR_RETURN(Plan plan, make());
    return &plans_.emplace(words, std::move(plan)).first->second;
  }

 private:
  using Words = std::array<int64_t, sizeof(Key) / sizeof(int64_t)>;
  static constexpr size_t kMostPlans = 8192;

  absl::flat_hash_map<Words, Plan> plans_;
};

}  // namespace limber::cuda
