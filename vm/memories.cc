#include "vm/memories.h"

#include <algorithm>
#include <cstring>

#include "vm/cuda/queue.h"

namespace limber::vm {

Memories::Memories(const std::shared_ptr<MemoryBudget>& budget, Watchdog& watchdog,
                   const cuda::Module* module)
    : budget_(budget),
      account_(&budget->Open([this] { Shed(0); })),
      host_(budget, *account_, watchdog) {
  if (module == nullptr) return;
  queue_ = std::make_unique<cuda::Queue>(*module);
  gpu_.emplace(budget, *account_, watchdog, queue_.get());
}

void Memories::CloseAccount::operator()(MemoryBudget::Account* account) const {
  account->shed = nullptr;
  account->claim.Release();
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

int64_t Memories::Shed(int64_t bytes) {
  const int64_t left = host_.Shed(bytes);
  return gpu_ ? std::max(left, gpu_->Shed(bytes)) : left;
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
