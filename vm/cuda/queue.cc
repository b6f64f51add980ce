#include "vm/cuda/queue.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace limber::cuda {
namespace {

// Fewer launches are as fast without a graph.
constexpr int kMinGraphLaunches = 4;
// A loop that never needs a result must not queue without end, nor outrun its deadline.
constexpr int kMostPendingLaunches = 4096;

constexpr int64_t kMostBlocks = 1 << 20;
constexpr int kSiteBits = 32;
constexpr int kLeadingParameters = 2;

template <typename Sizes>
Sizes Unpack(const int64_t* words) {
  Sizes sizes;
  std::memcpy(&sizes, words, sizeof sizes);
  return sizes;
}

}  // namespace

Queue::~Queue() {
  if (stream_ == nullptr) return;
  const Context driver;
  driver->cuStreamSynchronize(stream_);
  driver->cuStreamDestroy(stream_);
}

absl::Status Queue::Prepare() {
  const Context driver;
  if (stream_ == nullptr)
    LIMBER_RETURN_IF_ERROR(
        Check(driver->cuStreamCreate(&stream_, CU_STREAM_DEFAULT), "create a stream"));
  if (!fault_record_) fault_record_ = AllocateMemory(sizeof(abi::Fault));
  if (!workspace_) workspace_ = AllocateMemory(kWorkspaceBytes);
  if (!fault_record_ || !workspace_)
    return Check(CUDA_ERROR_OUT_OF_MEMORY, "allocate a session's workspace");
  if (fault_.site != 0) {
    LIMBER_RETURN_IF_ERROR(
        Check(driver->cuMemsetD8Async(Address(fault_record_.get()), 0, sizeof fault_, stream_),
              "clear the fault record"));
  }
  fault_ = {};
  status_ = absl::OkStatus();
  return absl::OkStatus();
}

absl::Status Queue::Launch(uint32_t kernel, uint32_t call_site, bool may_fault,
                           absl::Span<void* const> buffers, absl::Span<const int64_t> sizes) {
  pending_.insert(pending_.end(), {kernel, static_cast<int64_t>(Address(fault_record_.get())),
                                   int64_t{call_site} << kSiteBits});
  for (void* buffer : buffers) pending_.push_back(static_cast<int64_t>(Address(buffer)));
  pending_.insert(pending_.end(), sizes.begin(), sizes.end());
  may_have_faulted_ |= may_fault;
  return ++pending_launches_ < kMostPendingLaunches ? absl::OkStatus() : Wait();
}

absl::Status Queue::LaunchPending(CUstream stream) {
  std::vector<void*> parameters;
  for (int64_t* next = pending_.data(); next != pending_.data() + pending_.size();) {
    const int64_t number = *next++;
    const format::KernelT& kernel = module_.kernel(number);
    int64_t* const buffers = next + kLeadingParameters;
    int64_t* const sizes = buffers + kernel.buffer_count;
    int64_t* const first = std::exchange(next, sizes + kernel.size_count);
    parameters.clear();
    if (kernel.routine == format::Routine::Generated) {
      for (int64_t* word = first; word != next; ++word) parameters.push_back(word);
      const auto blocks = static_cast<unsigned>(std::clamp<int64_t>(next[-1], 0, kMostBlocks));
      if (blocks == 0) continue;
      LIMBER_RETURN_IF_ERROR(
          Check(TheDriver().cuLaunchKernel(module_.function(number), blocks, 1, 1, kBlockThreads, 1,
                                           1, 0, stream, parameters.data(), nullptr),
                "launch a kernel"));
      continue;
    }
    for (int64_t* word = buffers; word != sizes; ++word)
      parameters.push_back(reinterpret_cast<void*>(*word));
    const LibraryCall call = {parameters, workspace_.get(), stream};
    LIMBER_RETURN_IF_ERROR(kernel.routine == format::Routine::MatMul
                               ? matmul_.Run(Unpack<MatMulSizes>(sizes), call)
                               : convolution_.Run(Unpack<ConvolutionSizes>(sizes), call));
  }
  return absl::OkStatus();
}

void Queue::Submit() {
  if (pending_launches_ > 0 && status_.ok()) {
    CUgraphExec graph =
        pending_launches_ < kMinGraphLaunches
            ? nullptr
            : graphs_.Find(pending_, [&](CUstream stream) { return LaunchPending(stream); });
    status_ = graph == nullptr ? LaunchPending(stream_)
                               : Check(TheDriver().cuGraphLaunch(graph, stream_), "launch a graph");
  }
  pending_.clear();
  pending_launches_ = 0;
  is_busy_ = true;
}

absl::Status Queue::CopyAsync(vm::Place to, vm::Place from, int64_t bytes) const {
  const Driver& driver = TheDriver();
  return Check(to.device == Device::kCpu
                   ? driver.cuMemcpyDtoHAsync(to.data, Address(from.data), bytes, stream_)
               : from.device == Device::kCpu
                   ? driver.cuMemcpyHtoDAsync(Address(to.data), from.data, bytes, stream_)
                   : driver.cuMemcpyDtoDAsync(Address(to.data), Address(from.data), bytes, stream_),
               "copy a tensor");
}

absl::Status Queue::CopyRows(vm::Place to, vm::Place from, int64_t bytes, int64_t rows) {
  const Context driver;
  Submit();
  if (rows > 1 && to.device == from.device && std::max(to.pitch, from.pitch) <= INT32_MAX) {
    const CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                .srcDevice = Address(from.data),
                                .srcPitch = static_cast<size_t>(from.pitch),
                                .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                .dstDevice = Address(to.data),
                                .dstPitch = static_cast<size_t>(to.pitch),
                                .WidthInBytes = static_cast<size_t>(bytes),
                                .Height = static_cast<size_t>(rows)};
    // It may refuse a pitch that the driver did not choose.
    if (driver->cuMemcpy2DAsync(&copy, stream_) == CUDA_SUCCESS) return absl::OkStatus();
  }
  for (int64_t row = 0; row < rows; ++row, to.data += to.pitch, from.data += from.pitch) {
    LIMBER_RETURN_IF_ERROR(CopyAsync(to, from, bytes));
  }
  return to.device == Device::kCpu ? Wait() : absl::OkStatus();
}

absl::Status Queue::Wait() {
  if (!is_busy_ && pending_launches_ == 0) return status_;
  const Context driver;
  Submit();
  if (std::exchange(may_have_faulted_, false)) {
    status_.Update(CopyAsync({Device::kCpu, reinterpret_cast<std::byte*>(&fault_)},
                             {Device::kCuda, fault_record_.get()}, sizeof fault_));
  }
  status_.Update(Check(driver->cuStreamSynchronize(stream_), "run the GPU's kernels"));
  is_busy_ = false;
  if (fault_.site != 0) status_.Update(absl::InvalidArgumentError("a kernel has met bad data"));
  return status_;
}

std::optional<Queue::Report> Queue::fault() const {
  if (fault_.site <= 0) return std::nullopt;
  Report report = {static_cast<uint32_t>(fault_.site >> kSiteBits), fault_};
  report.fault.site = static_cast<uint32_t>(fault_.site);
  return report;
}

}  // namespace limber::cuda
