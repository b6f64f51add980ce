// Each thread runs alone for as long as it can, and the blocks run last to first, so code that
// relies on an order that CUDA does not promise goes wrong.

#include <algorithm>
#include <array>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "base/float_format.h"
#include "tests/cuda/simulator/device.h"
#include "tests/cuda/simulator/ptx.h"

namespace limber::simulator {
namespace {

using Kind = Instruction::Kind;

constexpr int kWarpThreads = 32;

struct Thread {
  uint64_t& operator[](Register which) { return registers[which]; }

  std::vector<uint64_t> registers;
  std::vector<std::byte> local;
  const Instruction* next = nullptr;
};

// Who has touched a byte of shared memory since the last barrier.
struct Touches {
  static constexpr int16_t kNobody = -1;
  static constexpr int16_t kSeveral = -2;

  int16_t writer = kNobody;
  int16_t reader = kNobody;
};

class Block {
 public:
  Block(const Kernel& kernel, absl::Span<const uint64_t> parameters)
      : kernel_(kernel), parameters_(parameters.begin(), parameters.end()) {}

  void Run(unsigned index, unsigned count) {
    shared_.assign(kernel_.shared_bytes, std::byte{0xff});
    for (Thread& thread : threads_) {
      thread.registers = kernel_.registers;
      thread.local.assign(kernel_.local_bytes, std::byte{0xff});
      thread.next = kernel_.code.data();
      thread[kThreadIndex] = &thread - threads_.data();
      thread[kBlockIndex] = index;
      thread[kBlockCount] = count;
    }
    do {
      touches_.assign(shared_.size(), {});
      for (size_t first = 0; first < threads_.size(); first += kWarpThreads) {
        RunWarp(absl::MakeSpan(threads_).subspan(first, kWarpThreads));
      }
    } while (Meet(absl::MakeSpan(threads_), Kind::kBarrier) != nullptr);
  }

 private:
  [[noreturn]] void FailAt(const Instruction& instruction, std::string_view problem) const {
    Fail(absl::StrCat(problem, " at `", instruction.text, "` in ", kernel_.name));
  }

  // If any of the threads waits at an instruction of this kind, all must. They then go past it.
  const Instruction* Meet(absl::Span<Thread> threads, Kind kind) const {
    const auto* const waiting =
        std::ranges::find(threads, kind, [](const Thread& thread) { return thread.next->kind; });
    if (waiting == threads.end()) return nullptr;
    const Instruction* const place = waiting->next;
    for (Thread& thread : threads) {
      if (thread.next++ != place) FailAt(*place, "the threads do not all meet");
    }
    return place;
  }

  void RunWarp(absl::Span<Thread> warp) {
    while (true) {
      for (Thread& thread : warp) RunAlone(thread);
      if (const Instruction* shuffle = Meet(warp, Kind::kShuffle)) {
        Shuffle(*shuffle, warp);
      } else if (const Instruction* product = Meet(warp, Kind::kProduct)) {
        MultiplyMatrices(*product, warp);
      } else {
        return;
      }
    }
  }

  void RunAlone(Thread& thread) {
    for (;; ++thread.next) {
      const Instruction& i = *thread.next;
      if (((thread[i.guard] & 1) != 0) == i.guard_is_negated) continue;
      auto source = [&](size_t n) { return n < i.operands.size() ? thread[i.operands[n][0]] : 0; };
      switch (i.kind) {
        case Kind::kCompute:
          thread[i.operands[0][0]] = i.function(i, source(1), source(2), source(3), source(4));
          break;
        case Kind::kMove: Move(i, thread); break;
        case Kind::kLoad: Load(i, thread); break;
        case Kind::kStore: Store(i, thread, i.operands[0], i.operands[1]); break;
        case Kind::kSwap:
          if (!i.Has("cas")) FailAt(i, "an unknown atomic operation");
          Load(i, thread);
          if (source(0) == Extend(i.type, source(2)))
            Store(i, thread, i.operands[1], i.operands[3]);
          break;
        case Kind::kBranch: thread.next = &kernel_.code.at(source(0)) - 1; break;
        default: return;
      }
    }
  }

  // Either side may be in parts, the lowest first.
  static void Move(const Instruction& i, Thread& thread) {
    auto width = [&](int side) { return 8 * ByteSize(i.type) / i.operands[side].size(); };
    uint64_t bits = 0;
    for (int shift = 0; Register part : i.operands[1]) {
      bits |= (thread[part] & ~uint64_t{0} >> (64 - width(1))) << shift;
      shift += static_cast<int>(width(1));
    }
    for (int shift = 0; Register part : i.operands[0]) {
      thread[part] = bits >> shift;
      shift += static_cast<int>(width(0));
    }
  }

  void Load(const Instruction& i, Thread& thread) {
    const size_t size = ByteSize(i.type);
    const std::byte* data =
        Access(i, thread, i.operands[1], size * i.operands[0].size(), /*writes=*/false);
    for (Register part : i.operands[0]) {
      uint64_t bits = 0;
      std::memcpy(&bits, std::exchange(data, data + size), size);
      thread[part] = Extend(i.type, bits);
    }
  }

  void Store(const Instruction& i, Thread& thread, absl::Span<const Register> address,
             absl::Span<const Register> parts) {
    const size_t size = ByteSize(i.type);
    std::byte* data = Access(i, thread, address, size * parts.size(), /*writes=*/true);
    for (Register part : parts) std::memcpy(std::exchange(data, data + size), &thread[part], size);
  }

  std::byte* Access(const Instruction& i, Thread& thread, absl::Span<const Register> place,
                    size_t bytes, bool writes) {
    const uint64_t address = thread[place[0]] + thread[place[1]];
    if (address % bytes != 0) FailAt(i, "a misaligned address");
    const auto offset = static_cast<uint32_t>(address);
    auto within = [&](auto& memory) {
      if (offset + bytes > memory.size() * sizeof memory[0]) FailAt(i, "an address out of bounds");
      return reinterpret_cast<std::byte*>(memory.data()) + offset;
    };
    switch (static_cast<Space>(address >> kOffsetBits)) {
      case Space::kParameter: return within(parameters_);
      case Space::kLocal: return within(thread.local);
      case Space::kShared:
        for (Touches& touches :
             absl::MakeSpan(&touches_[within(shared_) - shared_.data()], bytes)) {
          Touch(i, touches, static_cast<int16_t>(thread[kThreadIndex]), writes);
        }
        return within(shared_);
    }
    auto region = std::ranges::find_if(
        regions_, [&](const Region& known) { return known.Holds(address, bytes); });
    if (region == regions_.end()) region = regions_.insert(region, RegionOf(address, bytes));
    return region->data + (address - region->address);
  }

  void Touch(const Instruction& i, Touches& touches, int16_t thread, bool writes) const {
    auto is_other = [&](int16_t who) { return who != Touches::kNobody && who != thread; };
    if (is_other(touches.writer) || (writes && is_other(touches.reader)))
      FailAt(i, "a race in shared memory");
    int16_t& who = writes ? touches.writer : touches.reader;
    who = is_other(who) ? Touches::kSeveral : thread;
  }

  void Shuffle(const Instruction& i, absl::Span<Thread> warp) const {
    if (!i.Has("bfly") && !i.Has("idx")) FailAt(i, "an unknown shuffle");
    std::array<uint64_t, kWarpThreads> values;
    for (int lane = 0; lane < kWarpThreads; ++lane) values[lane] = warp[lane][i.operands[1][0]];
    const int own_bits = i.Has("bfly") ? ~0 : 0;
    for (int lane = 0; lane < kWarpThreads; ++lane) {
      warp[lane][i.operands[0][0]] =
          values[(warp[lane][i.operands[2][0]] ^ (lane & own_bits)) % kWarpThreads];
    }
  }

  // d = a x b + c, with the fragments of m16n8k16.
  static void MultiplyMatrices(const Instruction& i, absl::Span<Thread> warp) {
    const DType factor = i.Has("bf16") ? DType::kBFloat16 : DType::kFloat16;
    double a[16][16];
    double b[16][8];
    for (int lane = 0; lane < kWarpThreads; ++lane) {
      auto half = [&](int operand, int n) {
        return DecodeFloat(factor, warp[lane][i.operands[operand][n / 2]] >> n % 2 * 16 & 0xffff);
      };
      const int group = lane / 4;
      const int pair = lane % 4 * 2;
      for (int n = 0; n < 8; ++n) a[group + n / 2 % 2 * 8][pair + n % 2 + n / 4 * 8] = half(1, n);
      for (int n = 0; n < 4; ++n) b[pair + n % 2 + n / 2 * 8][group] = half(2, n);
    }
    for (int lane = 0; lane < kWarpThreads; ++lane) {
      std::array<double, 4> sums;
      for (int n = 0; n < 4; ++n) {
        sums[n] = DecodeFloat(DType::kFloat32, static_cast<uint32_t>(warp[lane][i.operands[3][n]]));
        for (int k = 0; k < 16; ++k)
          sums[n] += a[lane / 4 + n / 2 * 8][k] * b[k][lane % 4 * 2 + n % 2];
      }
      for (int n = 0; n < 4; ++n)
        warp[lane][i.operands[0][n]] = EncodeFloat(DType::kFloat32, sums[n]);
    }
  }

  const Kernel& kernel_;
  std::vector<uint64_t> parameters_;
  std::vector<Thread> threads_{kernel_.block_threads};
  std::vector<std::byte> shared_;
  std::vector<Touches> touches_;
  std::vector<Region> regions_;  // those met so far
};

}  // namespace

void RunGrid(const Kernel& kernel, unsigned blocks, absl::Span<const uint64_t> parameters) {
  Block block(kernel, parameters);
  for (unsigned index = blocks; index-- > 0;) block.Run(index, blocks);
}

}  // namespace limber::simulator
