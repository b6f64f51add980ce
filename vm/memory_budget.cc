#include "vm/memory_budget.h"

#include <chrono>
#include <thread>
#include <utility>

#include "vm/system_limits.h"
#include "vm/watchdog.h"

namespace limber::vm {
namespace {

// Waiters poll, since a fork could leave a condition variable's lock held.
constexpr std::chrono::microseconds kRetryInterval{500};

}  // namespace

std::shared_ptr<MemoryBudget> MemoryBudget::OfProcess() {
  static constinit std::atomic<MemoryBudget*> shared = nullptr;
  MemoryBudget* budget = shared;
  if (budget == nullptr) {
    auto fresh = std::make_unique<MemoryBudget>(AvailableMemory() / 4 * 3);
    if (shared.compare_exchange_strong(budget, fresh.get())) budget = fresh.release();
  }
  return {std::shared_ptr<void>(), budget};  // It is never destroyed.
}

MemoryBudget::Account& MemoryBudget::Open(std::function<void()> shed) {
  while (true) {
    for (Account& account : accounts_) {
      if (!account.claim.TryTake()) continue;
      if (!account.shed) {
        account.shed = std::move(shed);
        return account;
      }
      account.claim.Release();
    }
    accounts_.Append();
  }
}

bool MemoryBudget::TryCharge(Device device, int64_t bytes) {
  for (int64_t before = charged(device); bytes <= limit_ - before;) {
    if (meter(device).charged.compare_exchange_weak(before, before + bytes)) return true;
  }
  return false;
}

void MemoryBudget::ShedUntilItFits(const Request& request) {
  for (Account& account : accounts_) {
    if (Fits(request.device, request.charge)) return;
    if (!account.claim.TryTake()) continue;
    if (account.shed) account.shed();
    account.claim.Release();
  }
}

MemoryBudget::OtherRuns MemoryBudget::Survey(Device device) const {
  OtherRuns others;
  for (const Account& account : accounts_) {
    if (!account.claim.IsHeldElsewhere()) continue;
    const int64_t wanted = account.wanted;
    others.can_go_on |= wanted == 0 || Fits(account.device, wanted);
    if (account.device == device) others.in_use += account.in_use;
  }
  return others;
}

bool MemoryBudget::AwaitCharge(Account& own, const Request& request, Watchdog& watchdog) {
  const Device device = request.device;
  own.device = device;
  own.in_use = request.in_use;
  while (true) {
    // Asked before and after, so that a run which starts or ends in between is not missed.
    const bool could_go_on = Survey(device).can_go_on;
    ShedUntilItFits(request);
    if (TryCharge(device, request.charge)) return true;
    const OtherRuns others = Survey(device);
    const int64_t spare = limit_ - meter(device).parked - request.in_use - request.bytes;
    if (spare < 0) return false;
    if (!could_go_on && !others.can_go_on) {
      // The rest of the charges are for the unused ends of blocks, or for runs lost in a fork.
      if (others.in_use <= spare) {
        meter(device).charged += request.charge;
        return true;
      }
      // The runs wait for each other's memory, so one that has some gives way.
      if (request.in_use > 0) return false;
    }
    if (watchdog.ShouldStop()) return false;
    own.wanted = request.charge;
    std::this_thread::sleep_for(kRetryInterval);
    own.wanted = 0;
  }
}

}  // namespace limber::vm
