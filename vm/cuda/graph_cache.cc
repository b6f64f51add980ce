#include "vm/cuda/graph_cache.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <shared_mutex>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "base/status_macros.h"

namespace limber::cuda {
namespace {

std::shared_mutex captures;

void WarnOnce(const absl::Status& failure) {
  static std::once_flag warned;
  std::call_once(warned, [&] {
    std::fprintf(stderr,
                 "limber: %s, so kernels are launched one by one; LIMBER_CUDA_GRAPHS=off stops the "
                 "attempts\n",
                 std::string(failure.message()).c_str());
  });
}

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

GraphCache::Mode GraphCache::ModeFromEnvironment() {
  const char* const setting = std::getenv("LIMBER_CUDA_GRAPHS");
  if (setting == nullptr) return Mode::kOn;
  if (setting == std::string_view("off")) return Mode::kOff;
  return setting == std::string_view("required") ? Mode::kRequired : Mode::kOn;
}

absl::StatusOr<CUgraphExec> GraphCache::Find(const std::vector<int64_t>& launches,
                                             LaunchAll launch_all) {
  if (mode_ == Mode::kOff) return nullptr;
  if (const auto found = graphs_.find(launches); found != graphs_.end()) {
    found->second.last_use = ++clock_;
    return found->second.graph;
  }
  // Remembering no more than fit keeps a cycle of too many lists from building a graph each time.
  if (seen_once_.size() > kMostGraphs) seen_once_.clear();
  if (seen_once_.insert(absl::HashOf(launches)).second) return nullptr;
  seen_once_.erase(absl::HashOf(launches));
  if (graphs_.size() == kMostGraphs) EvictOldest();
  const absl::StatusOr<CUgraphExec> graph = Capture(launch_all);
  if (!graph.ok()) {
    if (mode_ == Mode::kRequired) return graph;
    WarnOnce(graph.status());
  }
  return (graphs_[launches] = {graph.value_or(nullptr), ++clock_}).graph;
}

absl::StatusOr<CUgraphExec> GraphCache::Capture(LaunchAll launch_all) {
  constexpr std::string_view kAction = "capture a CUDA graph";
  const Driver& driver = TheDriver();
  const std::shared_lock lock(captures);
  if (capturing_ == nullptr)
    LIMBER_RETURN_IF_ERROR(
        Check(driver.cuStreamCreate(&capturing_, CU_STREAM_NON_BLOCKING), kAction));
  LIMBER_RETURN_IF_ERROR(
      Check(driver.cuStreamBeginCapture(capturing_, CU_STREAM_CAPTURE_MODE_RELAXED), kAction));
  const absl::Status launched = launch_all(capturing_);
  CUgraph graph = nullptr;
  LIMBER_RETURN_IF_ERROR(Check(driver.cuStreamEndCapture(capturing_, &graph), kAction));
  const absl::Cleanup destroy = [&] { driver.cuGraphDestroy(graph); };
  LIMBER_RETURN_IF_ERROR(launched);
  CUgraphExec executable = nullptr;
  LIMBER_RETURN_IF_ERROR(Check(driver.cuGraphInstantiateWithFlags(&executable, graph, 0), kAction));
  return executable;
}

void GraphCache::EvictOldest() {
  const auto oldest = std::ranges::min_element(
      graphs_, {}, [](const auto& entry) { return entry.second.last_use; });
  if (oldest->second.graph != nullptr) TheDriver().cuGraphExecDestroy(oldest->second.graph);
  graphs_.erase(oldest);
}

}  // namespace limber::cuda
