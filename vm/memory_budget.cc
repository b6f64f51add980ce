#include "vm/memory_budget.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "vm/cuda/driver.h"
#include "vm/system_limits.h"
#include "vm/watchdog.h"

namespace limber::vm {
namespace {

// Waiters poll, since a fork could leave a condition variable's lock held.
constexpr std::chrono::microseconds kRetryInterval{500};

// What a run wants while it stands aside, which never fits.
constexpr int64_t kStandingAside = INT64_MAX;

int64_t MostOf(int64_t memory) { return memory / 4 * 3; }

}  // namespace

std::shared_ptr<MemoryBudget> MemoryBudget::OfProcess(Device device) {
  static constinit std::atomic<MemoryBudget*> shared = nullptr;
  MemoryBudget* budget = shared;
  if (budget == nullptr) {
    auto fresh = std::make_unique<MemoryBudget>(MostOf(AvailableMemory()));
    if (shared.compare_exchange_strong(budget, fresh.get())) budget = fresh.release();
  }
  if (device == Device::kCuda)
    budget->meter(device).limit = MostOf(static_cast<int64_t>(cuda::TheDriver().memory_bytes));
  return {std::shared_ptr<void>(), budget};  // It is never destroyed.
}

MemoryBudget::Account& MemoryBudget::Open(std::function<void()> shed) {
  for (Account& account : accounts_) {
    if (closed_accounts_ == 0) break;
    if (!account.claim.TryTake()) continue;
    if (!account.shed) {
      --closed_accounts_;
      account.shed = std::move(shed);
      return account;
    }
    account.claim.Release();
  }
  return accounts_.Append(std::move(shed));
}

void MemoryBudget::Close(Account& account) {
  account.shed = nullptr;
  ++closed_accounts_;
  account.claim.Release();
}

bool MemoryBudget::TryCharge(Device device, int64_t bytes) {
  for (int64_t before = charged(device); bytes <= limit(device) - before;) {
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
    others.can_go_on |= wanted == 0 || (wanted != kStandingAside && Fits(account.device, wanted));
    others.first_turn = std::min<uint64_t>(others.first_turn, account.turn);
    if (account.device != device) continue;
    others.in_use += account.in_use;
    others.can_give_way |= account.in_use > 0 && wanted != kStandingAside;
  }
  return others;
}

bool MemoryBudget::AwaitCharge(Account& own, const Request& request, Watchdog& watchdog) {
  const Device device = request.device;
  own.device = device;
  own.in_use = request.in_use;
  if (own.turn == kNoTurn) own.turn = turns_given_++;
  while (true) {
    // Asked before and after, so that a run which starts or ends in between is not missed.
    const bool could_go_on = Survey(device).can_go_on;
    ShedUntilItFits(request);
    if (TryCharge(device, request.charge)) return true;
    const OtherRuns others = Survey(device);
    const int64_t spare = limit(device) - meter(device).parked - request.in_use - request.bytes;
    if (spare < 0) return false;
    const bool all_wait = !could_go_on && !others.can_go_on;
    if (all_wait && others.in_use <= spare) {
      // The rest of the charges are for the unused ends of blocks, or for runs lost in a fork.
      meter(device).charged += request.charge;
      return true;
    }
    const bool is_first = own.turn < others.first_turn;
    if (all_wait && (is_first ? !others.can_give_way : request.in_use > 0)) {
      own.gives_way = !is_first;
      return false;
    }
    if (watchdog.ShouldStop()) return false;
    own.wanted = request.charge;
    std::this_thread::sleep_for(kRetryInterval);
    own.wanted = 0;
  }
}

bool MemoryBudget::StandAside(Account& own, int64_t in_use, Watchdog& watchdog) {
  own.gives_way = false;
  own.in_use = in_use;
  own.wanted = kStandingAside;
  const absl::Cleanup return_to_work = [&] { own.wanted = 0; };
  while (Survey(own.device).first_turn < own.turn) {
    if (watchdog.ShouldStop()) return false;
    std::this_thread::sleep_for(kRetryInterval);
  }
  return true;
}

}  // namespace limber::vm
