#include "vm/memories.h"

#include <cstring>

#include "vm/cuda/queue.h"

namespace limber::vm {

Memories::Memories(int64_t limit, const cuda::Module* module)
    : host_(limit, GuardPagesFromEnvironment()) {
  if (module == nullptr) return;
  queue_ = std::make_unique<cuda::Queue>(*module);
  gpu_.emplace(limit, GuardPagesFromEnvironment(), queue_.get());
}

Memories::~Memories() = default;

bool Memories::IsAligned(Device device, const void* data, int element_bytes) {
  const int alignment = device == Device::kCpu ? element_bytes : cuda::kAlignment;
  return (reinterpret_cast<uintptr_t>(data) & (alignment - 1)) == 0;
}

void Memories::BeginRun() {
  host_.BeginRun();
  if (gpu_) gpu_->BeginRun();
}

void Memories::EndRun() {
  host_.EndRun();
  if (gpu_) gpu_->EndRun();
}

absl::Status Memories::CopyRows(Place to, Place from, int64_t bytes, int64_t rows) {
  if (bytes == 0 || rows == 0) return absl::OkStatus();
  if (to.device != Device::kCpu || from.device != Device::kCpu)
    return queue_->CopyRows(to, from, bytes, rows);
  for (int64_t row = 0; row < rows; ++row)
    std::memcpy(to.data + row * to.pitch, from.data + row * from.pitch, bytes);
  return absl::OkStatus();
}

}  // namespace limber::vm
