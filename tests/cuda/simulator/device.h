#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>

#include "base/dtype.h"

// The simulated GPU's memory and streams. Its addresses mean nothing to the host, so host code that
// follows one crashes.
namespace limber::simulator {

// Ends the process, for what would be undefined on a real GPU.
[[noreturn]] void Fail(std::string_view problem);

size_t Capacity();

// It starts with NaNs. 0 if the GPU would then hold more than $SIMULATED_GPU_BYTES.
uint64_t Allocate(size_t bytes);
void Free(uint64_t address);

struct Region {
  uint64_t address = 0;
  size_t bytes = 0;
  std::byte* data = nullptr;

  bool Holds(uint64_t first, size_t count) const {
    return first - address <= bytes && count <= bytes - (first - address);
  }
};

// The allocation that holds all these bytes.
Region RegionOf(uint64_t address, size_t bytes);
std::byte* Bytes(uint64_t address, size_t bytes);

// A library's operand.
struct Floats {
  const void* address;
  DType dtype;

  float Get(int64_t index) const;
  void Set(int64_t index, float value) const;
};

// Does `work` at once, unless the stream is capturing a graph.
void Enqueue(void* stream, std::function<void()> work);

// The same for a kernel or a library's call, which is logged each time that it runs.
void EnqueueLaunch(void* stream, std::string_view name, unsigned blocks,
                   std::function<void()> work);

// Whether $SIMULATED_GPU holds this word. See BUILD.bazel.
bool Pretends(std::string_view word);

}  // namespace limber::simulator
