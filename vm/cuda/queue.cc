#include "vm/cuda/queue.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "absl/container/inlined_vector.h"

namespace limber::cuda {
namespace {

// Fewer launches are as fast without a graph.
constexpr size_t kMinGraphLaunches = 4;
// A loop that never needs a result must not queue without end, nor outrun its deadline.
constexpr size_t kMostPendingLaunches = 4096;
constexpr size_t kMostPendingWords = 1 << 17;

// More than the largest GPU runs at once. Kernels loop over the rest.
constexpr int64_t kMostBlocks = 4096;
constexpr int kSiteBits = 32;

template <typename Sizes>
Sizes Unpack(const int64_t* words) {
  Sizes sizes;
  std::memcpy(&sizes, words, sizeof sizes);
  return sizes;
}

// 0 if the launch would do nothing. Rounding up lets one graph serve sizes that are close.
unsigned GridFor(const format::KernelT& kernel, absl::Span<const int64_t> sizes) {
  int64_t blocks = sizes.back();
  if (kernel.routine == format::Routine::Convolution) return 1;
  if (kernel.routine == format::Routine::MatMul) {
    const auto product = Unpack<MatMulSizes>(sizes.data());
    blocks = std::min({product.batches, product.rows, product.columns, product.depth}) > 0
                 ? kMostBlocks
                 : 0;
  }
  return blocks <= 0 ? 0 : std::bit_ceil(static_cast<unsigned>(std::min(blocks, kMostBlocks)));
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
  if (!records_on_gpu_) records_on_gpu_ = AllocateMemory(RecordCapacity() * sizeof(int64_t));
  if (!fault_record_ || !workspace_ || !records_on_gpu_)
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

size_t Queue::RecordCapacity() const { return kMostPendingWords + module_.longest_record(); }

absl::Status Queue::Launch(uint32_t kernel, uint32_t call_site, bool may_fault,
                           absl::Span<void* const> buffers, absl::Span<const int64_t> sizes) {
  const format::KernelT& row = module_.kernel(kernel);
  const PendingLaunch launch = {kernel, GridFor(row, sizes), records_.size()};
  if (launch.blocks == 0) return absl::OkStatus();
  pending_.push_back(launch);
  records_.insert(records_.end(), {static_cast<int64_t>(Address(fault_record_.get())),
                                   int64_t{call_site} << kSiteBits});
  for (void* buffer : buffers) records_.push_back(static_cast<int64_t>(Address(buffer)));
  records_.insert(records_.end(), sizes.begin(), sizes.end());

  graph_key_.insert(graph_key_.end(), {kernel, launch.blocks});
  if (row.routine != format::Routine::Generated || !module_.reads_records())
    graph_key_.insert(graph_key_.end(), &records_[launch.record], std::to_address(records_.end()));
  may_have_faulted_ |= may_fault;
  const bool has_room =
      pending_.size() < kMostPendingLaunches && records_.size() < kMostPendingWords;
  return has_room ? absl::OkStatus() : Wait();
}

absl::Status Queue::LaunchKernel(const PendingLaunch& launch, CUstream stream) {
  CUdeviceptr record = Address(records_on_gpu_.get()) + launch.record * sizeof(int64_t);
  absl::InlinedVector<void*, 1> parameters = {&record};
  if (!module_.reads_records()) {
    const format::KernelT& kernel = module_.kernel(launch.kernel);
    parameters.resize(kRecordHeadWords + kernel.buffer_count + kernel.size_count);
    for (size_t i = 0; i < parameters.size(); ++i) parameters[i] = &records_[launch.record + i];
  }
  return Check(
      TheDriver().cuLaunchKernel(module_.function(launch.kernel), launch.blocks, 1, 1,
                                 kBlockThreads, 1, 1, 0, stream, parameters.data(), nullptr),
      "launch a kernel");
}

absl::Status Queue::CallLibrary(const PendingLaunch& launch, CUstream stream) {
  const format::KernelT& kernel = module_.kernel(launch.kernel);
  const int64_t* word = &records_[launch.record + kRecordHeadWords];
  absl::InlinedVector<void*, 4> buffers(kernel.buffer_count);
  for (void*& buffer : buffers) buffer = reinterpret_cast<void*>(*word++);
  const LibraryCall call = {buffers, workspace_.get(), stream};
  if (kernel.routine == format::Routine::Convolution)
    return convolution_.Run(Unpack<ConvolutionSizes>(word), call);
  const absl::Status status = matmul_.Run(Unpack<MatMulSizes>(word), call);
  const bool falls_back =
      absl::IsUnimplemented(status) && module_.function(launch.kernel) != nullptr;
  return falls_back ? LaunchKernel(launch, stream) : status;
}

absl::Status Queue::LaunchPending(CUstream stream) {
  for (const PendingLaunch& launch : pending_) {
    const bool is_generated = module_.kernel(launch.kernel).routine == format::Routine::Generated;
    LIMBER_RETURN_IF_ERROR(is_generated ? LaunchKernel(launch, stream)
                                        : CallLibrary(launch, stream));
  }
  return absl::OkStatus();
}

absl::Status Queue::SendPending() {
  // The driver has read pageable memory by the time that it returns.
  LIMBER_RETURN_IF_ERROR(CopyAsync({Device::kCuda, records_on_gpu_.get()},
                                   {Device::kCpu, reinterpret_cast<std::byte*>(records_.data())},
                                   std::ssize(records_) * int64_t{sizeof(int64_t)}));
  if (pending_.size() < kMinGraphLaunches) return LaunchPending(stream_);
  LIMBER_ASSIGN_OR_RETURN(CUgraphExec graph, graphs_.Find(graph_key_, [&](CUstream stream) {
    return LaunchPending(stream);
  }));
  if (graph == nullptr) return LaunchPending(stream_);
  return Check(TheDriver().cuGraphLaunch(graph, stream_), "launch a graph");
}

void Queue::Submit() {
  if (!pending_.empty() && status_.ok()) status_ = SendPending();
  pending_.clear();
  records_.clear();
  graph_key_.clear();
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
  if (!is_busy_ && pending_.empty()) return status_;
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
