#include "vm/memories.h"

#include <algorithm>
#include <cstring>

#include "vm/cuda/queue.h"
#include "vm/watchdog.h"

namespace limber::vm {

Memories::Memories(const std::shared_ptr<MemoryBudget>& budget, Watchdog& watchdog,
                   const cuda::Module* module)
    : watchdog_(watchdog),
      budget_(budget),
      account_(&budget->Open([this] { Shed(0); }), {budget.get()}),
      host_(budget, *account_, watchdog) {
  if (module == nullptr) return;
  queue_ = std::make_unique<cuda::Queue>(*module);
  gpu_.emplace(budget, *account_, watchdog, queue_.get());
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

void Memories::TrimIdle() {
  host_.TrimIdle();
  if (gpu_) gpu_->TrimIdle();
}

bool Memories::StandAside() {
  Shed(0);
  return budget_->StandAside(*account_, On(account_->device).live_bytes(), watchdog_);
}

absl::Status Memories::CopyRows(Place to, Place from, int64_t bytes, int64_t rows) {
  constexpr int64_t kBytesPerCheck = int64_t{16} << 20;
  constexpr int64_t kCostOfARow = 256;  // in bytes: it may miss the caches
  if (bytes == 0 || rows == 0) return absl::OkStatus();
  if (to.device != Device::kCpu || from.device != Device::kCpu)
    return queue_->CopyRows(to, from, bytes, rows);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t done = 0; done < bytes; done += kBytesPerCheck) {
      const int64_t piece = std::min(bytes - done, kBytesPerCheck);
      std::memcpy(to.data + row * to.pitch + done, from.data + row * from.pitch + done, piece);
      if ((copied_since_check_ += piece + kCostOfARow) < kBytesPerCheck) continue;
      copied_since_check_ = 0;
      if (watchdog_.ShouldStop()) return watchdog_.status();
    }
  }
  return absl::OkStatus();
}

absl::Status Memories::CopyWhole(Place to, Place from, int64_t bytes) {
  if (to.device != Device::kCpu || from.device != Device::kCpu) return CopyRows(to, from, bytes);
  std::copy_n(from.data, bytes, to.data);
  return absl::OkStatus();
}

}  // namespace limber::vm
