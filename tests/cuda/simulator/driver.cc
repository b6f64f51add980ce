// libcuda.so.1, as far as Limber calls it.

#include <atomic>
#include <cstring>
#include <mutex>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "external/environment/cuda.h"
#include "tests/cuda/simulator/device.h"
#include "tests/cuda/simulator/ptx.h"

using namespace limber::simulator;  // NOLINT(google-build-using-namespace)

struct CUmod_st : Module {};
struct CUgraph_st : std::vector<std::function<void()>> {};
struct CUgraphExec_st : CUgraph_st {};
struct CUstream_st {
  CUgraph capture = nullptr;
};

namespace {

constexpr size_t kMostSharedBytes = 48 << 10;
constexpr size_t kMostParameterBytes = 4 << 10;
// Fewer than a kernel asks for, so that its loop over the grid has to go round.
constexpr unsigned kMostBlocks = 5;

thread_local int pushed_contexts = 0;
std::atomic<int64_t> graphs_alive;
std::atomic<int64_t> graph_launches;

// A line for each launch, while it is not null.
std::mutex log_mutex;
std::string* launch_log = nullptr;

// Every call but the first few needs a context.
CUresult InContext(auto action) {
  if (pushed_contexts == 0) return CUDA_ERROR_INVALID_CONTEXT;
  action();
  return CUDA_SUCCESS;
}

CUresult InStream(CUstream stream, const std::function<void()>& work) {
  return InContext([&] { Enqueue(stream, work); });
}

}  // namespace

void limber::simulator::Enqueue(void* stream, std::function<void()> work) {
  if (pushed_contexts == 0) Fail("work was queued with no context current");
  CUgraph capture = stream == CU_STREAM_LEGACY ? nullptr : static_cast<CUstream>(stream)->capture;
  if (capture == nullptr) return work();
  capture->push_back(std::move(work));
}

void limber::simulator::EnqueueLaunch(void* stream, std::string_view name, unsigned blocks,
                                      std::function<void()> work) {
  Enqueue(stream, [line = absl::StrCat(name, " ", blocks, "\n"), work = std::move(work)] {
    if (const std::lock_guard lock(log_mutex); launch_log != nullptr) *launch_log += line;
    if (!Pretends("idle")) work();
  });
}

extern "C" {

// The name and the blocks of each launch since the last call.
const char* SimulatedLaunches() {
  thread_local std::string taken;
  const std::lock_guard lock(log_mutex);
  if (launch_log == nullptr) launch_log = new std::string;
  taken = std::exchange(*launch_log, {});
  return taken.c_str();
}

int64_t SimulatedGraphsAlive() { return graphs_alive; }
int64_t SimulatedGraphLaunches() { return graph_launches; }

CUresult cuInit(unsigned) {
  const char* const visible = std::getenv("CUDA_VISIBLE_DEVICES");
  return visible != nullptr && *visible == '\0' ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  *version = 12000;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  switch (error) {
    case CUDA_ERROR_INVALID_CONTEXT: *name = "CUDA_ERROR_INVALID_CONTEXT"; break;
    case CUDA_ERROR_NO_DEVICE: *name = "CUDA_ERROR_NO_DEVICE"; break;
    case CUDA_ERROR_OUT_OF_MEMORY: *name = "CUDA_ERROR_OUT_OF_MEMORY"; break;
    case CUDA_ERROR_STREAM_CAPTURE_INVALIDATED:
      *name = "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED";
      break;
    default: return CUDA_ERROR_INVALID_VALUE;
  }
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) {
  *bytes = Capacity();
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) {
  *context = reinterpret_cast<CUcontext>(&graphs_alive);
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext) {
  ++pushed_contexts;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext*) {
  return InContext([] { --pushed_contexts; });
}
CUresult cuCtxSynchronize() {
  return InContext([] {});
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  const CUresult result = InContext([&] { *address = Allocate(bytes); });
  return result == CUDA_SUCCESS && *address == 0 ? CUDA_ERROR_OUT_OF_MEMORY : result;
}

CUresult cuMemFree(CUdeviceptr address) {
  return InContext([&] { Free(address); });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return InStream(stream, [=] {
    if (bytes > 0) std::memcpy(Bytes(to, bytes), from, bytes);
  });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return InStream(stream, [=] {
    if (bytes > 0) std::memcpy(to, Bytes(from, bytes), bytes);
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return InStream(stream, [=] {
    if (bytes > 0) std::memcpy(Bytes(to, bytes), Bytes(from, bytes), bytes);
  });
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* copy, CUstream stream) {
  if (copy->WidthInBytes > std::min(copy->srcPitch, copy->dstPitch))
    return CUDA_ERROR_INVALID_VALUE;
  return InContext([&] {
    for (size_t row = 0; row < copy->Height; ++row) {
      cuMemcpyDtoDAsync(copy->dstDevice + row * copy->dstPitch,
                        copy->srcDevice + row * copy->srcPitch, copy->WidthInBytes, stream);
    }
  });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  return InStream(stream, [=] {
    if (bytes > 0) std::memset(Bytes(to, bytes), value, bytes);
  });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return InContext([&] { *module = new CUmod_st{ParsePtx(static_cast<const char*>(image))}; });
}

CUresult cuModuleUnload(CUmodule module) {
  return InContext([&] {
    for (const auto& [name, address] : module->globals) Free(address);
    delete module;
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  if (!module->kernels.contains(name)) return CUDA_ERROR_NOT_FOUND;
  Kernel& kernel = module->kernels.at(name);
  if (kernel.shared_bytes > kMostSharedBytes || kernel.parameter_bytes > kMostParameterBytes)
    return CUDA_ERROR_INVALID_PTX;
  return InContext([&] { *function = reinterpret_cast<CUfunction>(&kernel); });
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned, unsigned, unsigned threads,
                        unsigned, unsigned, unsigned, CUstream stream, void** parameters, void**) {
  const auto* const kernel = reinterpret_cast<const Kernel*>(function);
  if (blocks == 0 || threads != kernel->block_threads) return CUDA_ERROR_INVALID_VALUE;
  std::vector<uint64_t> values(kernel->parameter_bytes / sizeof(uint64_t));
  for (uint64_t& value : values) std::memcpy(&value, *parameters++, sizeof value);
  return InContext([&] {
    EnqueueLaunch(stream, kernel->name, blocks,
                  [=] { RunGrid(*kernel, std::min(blocks, kMostBlocks), values); });
  });
}

CUresult cuStreamCreate(CUstream* stream, unsigned) {
  return InContext([&] { *stream = new CUstream_st; });
}
CUresult cuStreamDestroy(CUstream stream) {
  return InContext([&] { delete stream; });
}
CUresult cuStreamSynchronize(CUstream) {
  return InContext([] {});
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  return InContext([&] { stream->capture = new CUgraph_st; });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  if (Pretends("no_capture")) {
    delete std::exchange(stream->capture, nullptr);
    return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  }
  return InContext([&] { *graph = std::exchange(stream->capture, nullptr); });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return InContext([&] { delete graph; });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  ++graphs_alive;
  return InContext([&] { *executable = new CUgraphExec_st{*graph}; });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  --graphs_alive;
  return InContext([&] { delete executable; });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  ++graph_launches;
  return InStream(stream, [=] {
    for (const auto& work : *executable) work();
  });
}

}  // extern "C"
