#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include "base/device.h"
#include "vm/claim.h"
#include "vm/growing_list.h"

namespace limber::vm {

class Watchdog;

// One memory limit, for each device, that concurrent runs and their states share. Allocators charge
// it for all that they hold, idle or not, so a warm run never comes here.
class MemoryBudget {
 public:
  static constexpr uint64_t kNoTurn = UINT64_MAX;

  // The standing of one run's worth of working memory.
  struct Account {
    explicit Account(std::function<void()> shed) : shed(std::move(shed)) { claim.TryTake(); }

    Claim claim;                 // whoever holds it may use that memory
    std::function<void()> shed;  // frees the idle part; empty once the account is closed

    // While its run sleeps for want of memory: the charge that it asks for, and what it uses.
    std::atomic<int64_t> wanted = 0;
    std::atomic<int64_t> in_use = 0;
    std::atomic<Device> device = Device::kCpu;

    // Runs that have had to wait are numbered in that order. Where they wait for each other, the
    // later ones give way: they let go of their memory, stand aside and start again.
    std::atomic<uint64_t> turn = kNoTurn;
    std::atomic<bool> gives_way = false;
  };

  struct Request {
    Device device;
    int64_t charge;  // what it needs from the system
    int64_t in_use;  // by the run so far
    int64_t bytes;   // that it will use besides, of which some may be charged already
  };

  explicit MemoryBudget(int64_t limit) {
    for (Meter& each : meters_) each.limit = limit;
  }

  // For all sessions without a limit: three quarters of the machine's or the container's memory,
  // and as much of the GPU's once a program for that `device` asks.
  static std::shared_ptr<MemoryBudget> OfProcess(Device device);

  int64_t limit(Device device) const { return meter(device).limit; }
  int64_t charged(Device device) const { return meter(device).charged; }

  // The caller holds the account's claim after the first, and before the second.
  Account& Open(std::function<void()> shed);
  void Close(Account& account);

  bool TryCharge(Device device, int64_t bytes);
  void Refund(Device device, int64_t bytes) { meter(device).charged -= bytes; }

  // Makes room by freeing what idle accounts hold, and else by waiting for other runs to end. Fails
  // if that cannot help, if the run must stop, or if it must give way.
  bool AwaitCharge(Account& own, const Request& request, Watchdog& watchdog);
  // After giving way, waits until the runs with earlier turns have ended. Fails if it must stop.
  bool StandAside(Account& own, int64_t in_use, Watchdog& watchdog);

  // Counts the bytes of states between their runs, which no waiting will free.
  void Park(Device device, int64_t bytes) { meter(device).parked += bytes; }

 private:
  struct Meter {
    std::atomic<int64_t> limit = 0;
    std::atomic<int64_t> charged = 0;
    std::atomic<int64_t> parked = 0;
  };
  struct OtherRuns {
    bool can_go_on = false;
    bool can_give_way = false;
    int64_t in_use = 0;  // by those that cannot go on
    uint64_t first_turn = kNoTurn;
  };

  Meter& meter(Device device) const { return meters_[static_cast<size_t>(device)]; }
  bool Fits(Device device, int64_t bytes) const { return bytes <= limit(device) - charged(device); }
  void ShedUntilItFits(const Request& request);
  OtherRuns Survey(Device device) const;

  mutable std::array<Meter, std::size(kDevices)> meters_;
  GrowingList<Account> accounts_;
  std::atomic<int64_t> closed_accounts_ = 0;
  std::atomic<uint64_t> turns_given_ = 0;
};

}  // namespace limber::vm
