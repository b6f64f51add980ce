#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "vm/cuda/driver.h"

namespace limber::cuda {

// CUDA graphs of the lists of launches that have come more than once. A list that is new is
// launched directly, and so never waits for a graph to be built.
class GraphCache {
 public:
  static constexpr size_t kMostGraphs = 64;

  using LaunchAll = absl::FunctionRef<absl::Status(CUstream)>;

  GraphCache() = default;
  GraphCache(const GraphCache&) = delete;
  ~GraphCache();

  // The graph that `launch_all` would make, or null if it is to be called directly. `launches` must
  // tell apart all that differ. The driver's context must be current.
  absl::StatusOr<CUgraphExec> Find(const std::vector<int64_t>& launches, LaunchAll launch_all);

 private:
  // From $LIMBER_CUDA_GRAPHS.
  enum class Mode : uint8_t { kOn, kOff, kRequired };
  static Mode ModeFromEnvironment();

  struct Entry {
    CUgraphExec graph;  // null if it could not be made
    int64_t last_use;
  };

  absl::StatusOr<CUgraphExec> Capture(LaunchAll launch_all);
  void EvictOldest();

  const Mode mode_ = ModeFromEnvironment();
  absl::flat_hash_map<std::vector<int64_t>, Entry> graphs_;
  absl::flat_hash_set<size_t> seen_once_;  // hashes
  int64_t clock_ = 0;
  // It does not wait for the legacy stream, which other threads could not use during a capture.
  CUstream capturing_ = nullptr;
};

// The driver refuses that while a stream is capturing, so this waits for Limber's captures first.
void WaitForAllStreams();

}  // namespace limber::cuda
