#include "vm/cuda/graph_cache.h"

#include <algorithm>
#include <mutex>
#include <shared_mutex>

namespace limber::cuda {
namespace {

std::shared_mutex captures;

}  // namespace

void WaitForAllStreams() {
  const std::unique_lock lock(captures);
  Context()->cuCtxSynchronize();
}

GraphCache::~GraphCache() {
  if (capturing_ == nullptr) return;
  const Context driver;
  while (!graphs_.empty()) EvictOldest();
  driver->cuStreamDestroy(capturing_);
}

CUgraphExec GraphCache::Find(const std::vector<int64_t>& launches,
                             absl::FunctionRef<absl::Status(CUstream)> launch_all) {
  if (const auto found = graphs_.find(launches); found != graphs_.end()) {
    found->second.last_use = ++clock_;
    return found->second.graph;
  }
  // Remembering no more than fit keeps a cycle of too many lists from building a graph each time.
  if (seen_once_.size() > kMostGraphs) seen_once_.clear();
  if (seen_once_.insert(absl::HashOf(launches)).second) return nullptr;
  seen_once_.erase(absl::HashOf(launches));
  if (graphs_.size() == kMostGraphs) EvictOldest();
  return (graphs_[launches] = {Capture(launch_all), ++clock_}).graph;
}

CUgraphExec GraphCache::Capture(absl::FunctionRef<absl::Status(CUstream)> launch_all) {
  const Driver& driver = TheDriver();
  const std::shared_lock lock(captures);
  if ((capturing_ == nullptr &&
       driver.cuStreamCreate(&capturing_, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS) ||
      driver.cuStreamBeginCapture(capturing_, CU_STREAM_CAPTURE_MODE_RELAXED) != CUDA_SUCCESS) {
    return nullptr;
  }
  const bool launched = launch_all(capturing_).ok();
  CUgraph graph = nullptr;
  if (driver.cuStreamEndCapture(capturing_, &graph) != CUDA_SUCCESS) return nullptr;
  CUgraphExec executable = nullptr;
  if (!launched || driver.cuGraphInstantiateWithFlags(&executable, graph, 0) != CUDA_SUCCESS)
    executable = nullptr;
  driver.cuGraphDestroy(graph);
  return executable;
}

void GraphCache::EvictOldest() {
  const auto oldest = std::ranges::min_element(
      graphs_, {}, [](const auto& entry) { return entry.second.last_use; });
  if (oldest->second.graph != nullptr) TheDriver().cuGraphExecDestroy(oldest->second.graph);
  graphs_.erase(oldest);
}

}  // namespace limber::cuda
