#include "vm/cuda/driver.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "vm/cuda/shared_library.h"

// The header's macros turn names into those of their current versions.
#define LIMBER_SPELT(name) #name

namespace limber::cuda {
namespace {

constexpr std::string_view kRemedy =
    "the model was compiled for a GPU, so it needs an NVIDIA driver for CUDA 12 or newer; install "
    "one, or compile the model with --target cpu";

std::string_view NameOf(const Driver& driver, CUresult result) {
  const char* name = nullptr;
  driver.cuGetErrorName(result, &name);
  return name == nullptr ? "an unknown error" : name;
}

Driver Open() {
  Driver driver;
  SharedLibrary library({"libcuda.so.1"}, kRemedy);
#define LIMBER_DRIVER_FUNCTION(name) library.Bind(LIMBER_SPELT(name), driver.name);
  LIMBER_DRIVER_FUNCTIONS(LIMBER_DRIVER_FUNCTION)
#undef LIMBER_DRIVER_FUNCTION
  driver.status = library.status();
  if (!driver.status.ok()) return driver;

  CUdevice device = 0;
  CUresult result = driver.cuInit(0);
  if (result == CUDA_SUCCESS) result = driver.cuDeviceGet(&device, 0);
  if (result == CUDA_SUCCESS) result = driver.cuDeviceTotalMem(&driver.memory_bytes, device);
  if (result == CUDA_SUCCESS) result = driver.cuDevicePrimaryCtxRetain(&driver.context, device);
  if (result != CUDA_SUCCESS) {
    driver.status = absl::FailedPreconditionError(absl::StrCat(
        "cannot use a GPU (", NameOf(driver, result),
        "): check nvidia-smi and CUDA_VISIBLE_DEVICES, or compile the model with --target cpu"));
  }
  return driver;
}

}  // namespace

const Driver& TheDriver() {
  static const Driver* const driver = new Driver(Open());
  return *driver;
}

absl::Status Check(CUresult result, std::string_view action) {
  if (result == CUDA_SUCCESS) return absl::OkStatus();
  const std::string text = absl::StrCat("cannot ", action, ": ", NameOf(TheDriver(), result));
  if (result != CUDA_ERROR_OUT_OF_MEMORY) return absl::InternalError(text);
  return absl::ResourceExhaustedError(absl::StrCat(text, "; ", kOutOfMemoryRemedy));
}

vm::SystemMemory AllocateMemory(size_t bytes) {
  CUdeviceptr address = 0;
  if (Context()->cuMemAlloc(&address, std::max<size_t>(bytes, 1)) != CUDA_SUCCESS) return nullptr;
  auto release = [](std::byte* memory) { Context()->cuMemFree(Address(memory)); };
  return {reinterpret_cast<std::byte*>(address), vm::ReturnToSystem{.release = release}};
}

}  // namespace limber::cuda
