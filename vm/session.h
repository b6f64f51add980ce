#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "vm/program.h"
#include "vm/tensor.h"

namespace limber {

namespace vm {
class FramePool;
class KeptState;
}  // namespace vm

inline constexpr int kMaxThreads = 256;

struct SessionOptions {
  // The most threads that a run uses, counting the caller's, up to kMaxThreads. The default, 0,
  // follows the process's affinity and its container's CPU quota.
  int threads = 0;
  // The most bytes that the session's runs and states may hold together, outputs included until
  // they are returned. A run waits while others leave it too little. With the default, 0, all such
  // sessions share three quarters of the machine's or the container's memory.
  int64_t memory_limit = 0;
};

// One finished call of a kernel. The text belongs to the Program.
struct KernelEvent {
  int call_site;  // names this place in the bytecode, from run to run
  std::string_view name;
  absl::Span<const std::string_view> origins;  // such as "node 'encoder/proj' (MatMul)"
  std::chrono::steady_clock::time_point start;
  std::chrono::nanoseconds duration;
  int64_t flops;
  int64_t bytes;
};

inline constexpr std::chrono::milliseconds kPollInterval{50};

// For RunOptions. `seconds` may be anything from 0 to infinity.
inline std::chrono::steady_clock::time_point DeadlineAfter(double seconds) {
  constexpr double kLongest = 1e9;  // More would overflow the clock.
  const std::chrono::duration<double> wait(seconds < kLongest ? seconds : kLongest);
  return std::chrono::steady_clock::now() + std::chrono::ceil<std::chrono::nanoseconds>(wait);
}

// The tensors that one request keeps from run to run, as Program::states() lists them, such as a
// decoder's KV cache. It may pass from thread to thread, but a call that finds it in use is refused
// with kFailedPrecondition. Whatever fails leaves it as it was. It may outlive its Session.
class State {
 public:
  State(State&&) noexcept;
  State& operator=(State&&) noexcept;
  ~State();

  // Of the axis along which it grows, such as the tokens so far.
  int64_t length() const;

  absl::Status Reset();
  absl::Status Truncate(int64_t length);
  // Entry i of the new batch continues entry `batches[i]` of the old one.
  absl::Status Reorder(absl::Span<const int64_t> batches);

 private:
  friend class Session;
  explicit State(std::unique_ptr<vm::KeptState> kept);

  std::unique_ptr<vm::KeptState> kept_;
};

// All of this is borrowed until Run returns. Callbacks come on the thread that called Run.
struct RunOptions {
  // By position, the tensors that are to receive outputs; outputs past its end have none. Run
  // returns these same tensors. Each must have its output's type and shape, and none may overlap
  // another. After an error their elements are unspecified.
  absl::Span<const std::optional<Tensor>> output_buffers;

  // Where the other outputs go. The GPU's work is done when Run returns. Work on the inputs must be
  // ordered before it, as all is that CUDA's legacy default stream waits for.
  Device output_device = Device::kCpu;

  std::function<void(const KernelEvent&)> observer;

  // These three stop a run, within a few milliseconds on the CPU and between kernels on the GPU.
  std::optional<std::chrono::steady_clock::time_point> deadline;  // kDeadlineExceeded
  const std::atomic<bool>* cancelled = nullptr;  // kCancelled, once any thread sets it
  std::function<absl::Status()> poll;  // called every kPollInterval; Run returns its error

  State* state = nullptr;  // from this session's NewState; by default, the session's own
};

// Whether a GPU can be used. Asking starts CUDA, which a forked child then cannot use.
bool HasGpu();

// Returns when the GPU has done all its work, whoever gave it.
void WaitForGpu();

// The working memory for running a Program, which it keeps alive. Any threads may share one, and
// their runs go on side by side. It is usable in a forked child.
class Session {
 public:
  explicit Session(std::shared_ptr<const Program> program, const SessionOptions& options = {});
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  // Borrows `inputs`, in the order of Program::inputs(), until it returns; those past its end are
  // absent. It writes only to those that Port::is_written marks, and only if it succeeds. The
  // caller owns the outputs, which share memory with nothing else and may outlive the Session and
  // the Program. After an error the Session is still usable. The error's code is kResourceExhausted
  // for want of memory, and kInvalidArgument for a bad input, buffer or datum.
  absl::StatusOr<std::vector<OwnedValue>> Run(absl::Span<const ValueView> inputs,
                                              const RunOptions& options = {});

  // The shapes that Run would give the outputs, with -1 for a size that depends on data, and
  // nothing for an output that is not sure to be a tensor of one rank. The inputs' elements are not
  // read, and may be null.
  absl::StatusOr<std::vector<std::optional<std::vector<int64_t>>>> OutputShapes(
      absl::Span<const ValueView> inputs, State* state = nullptr);

  // An empty state, for one request.
  State NewState() const;

  // These four are for the session's own State. That belongs to the first thread to change it,
  // until a reset; meanwhile, other threads' runs and changes are refused with kFailedPrecondition.
  int64_t StateLength() const;
  absl::Status ResetState();
  absl::Status TruncateState(int64_t length);
  absl::Status ReorderState(absl::Span<const int64_t> batches);

  const Program& program() const;

  // With the defaults filled in.
  const SessionOptions& options() const;

 private:
  absl::StatusOr<vm::KeptState*> Resolve(State* state);

  std::shared_ptr<vm::FramePool> frames_;
  State own_state_;
};

}  // namespace limber
