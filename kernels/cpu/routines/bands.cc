#include "kernels/cpu/bands.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <span>

#include "kernels/cpu/routines/tasks.h"
#include "kernels/cpu/tiles/vector.h"

namespace limber::cpu {
namespace {

// Each band reads all the weights again, which takes this many pixels to pay for.
constexpr int64_t kLeastBandPixels = 128;

// A larger window would not stay in any cache, and would leave the threads few and uneven shares.
constexpr int64_t kMostWindowBytes = 16 * kBandBytes;

// A window moves the lines that it keeps. Past this many for each new one, that costs too much.
constexpr int64_t kMostKeptPerNewLine = 4;

int64_t LineBytes(const Stage& stage) { return stage.width * stage.pixel_bytes; }

// How many lines of the input lie under this many of the output.
int64_t Reach(const ConvolutionAxis& height, int64_t lines) {
  return (lines - 1) * height.stride + (height.kernel - 1) * height.dilation + 1;
}

// Moves `count` bytes to `to`, from `distance` further on.
void MoveDown(char* to, int64_t distance, int64_t count) {
  int64_t i = 0;
  for (; i + kLanes * int{sizeof(Word)} <= count; i += kLanes * sizeof(Word))
    Store(Load(reinterpret_cast<const Word*>(to + distance + i)), reinterpret_cast<Word*>(to + i));
  for (; i < count; ++i) to[i] = to[distance + i];
}

// What a stage sees within a band: the one thread that is running it.
struct LoneRuntime : abi::Runtime {
  LoneRuntime(const abi::Runtime* shared, void* scratch)
      : abi::Runtime(*shared), shared(shared), scratch(scratch) {
    threads = 1;
    parallel_for = [](const abi::Runtime* self, int64_t count, abi::Task run, const void* closure) {
      for (int64_t task = 0; task < count; ++task) run(closure, task, From(self).scratch);
    };
    should_stop = [](const abi::Runtime* self) {
      return From(self).shared->should_stop(From(self).shared);
    };
  }

  static const LoneRuntime& From(const abi::Runtime* self) {
    return *static_cast<const LoneRuntime*>(self);
  }

  const abi::Runtime* shared;
  void* scratch;
};

struct Plan {
  Split bands;                      // of an image's lines in the last stage
  int64_t most_lines[kMostStages];  // that a band needs of each stage
};

// One thread's way through the stages. It keeps each result but the last in a window of its own,
// and moves that buffer's address so that the lines at hand fall there.
class Worker {
 public:
  Worker(const abi::Launch& launch, std::span<void*> buffers, std::span<const Stage> stages,
         const Plan& plan, int64_t number, void* scratch)
      : runtime_(launch.runtime, scratch),
        launch_{buffers.data(), launch.sizes, &runtime_, launch.fault},
        buffers_(buffers),
        stages_(stages) {
    for (size_t i = 0; i < buffers.size(); ++i) buffers[i] = launch.buffers[i];
    for (size_t s = 0; s + 1 < stages.size(); ++s) {
      windows_[s] = {static_cast<char*>(buffers[stages[s].result]) +
                         number * plan.most_lines[s] * LineBytes(stages[s]),
                     {0, 0}};
    }
  }

  // Computes those of an image's `lines` that stage `s` does not hold already.
  void Produce(size_t s, int64_t image, Range lines) {
    const Stage& stage = stages_[s];
    const ConvolutionAxis& height = stage.height;
    const int64_t first_line = image * height.output;
    if (s + 1 < stages_.size()) {
      const int64_t kept = Slide(windows_[s], {first_line + lines.begin, lines.size}, stage);
      lines = {lines.begin + kept, lines.size - kept};
    }
    if (lines.size <= 0) return;
    if (s > 0) {
      const Range under = {lines.begin * height.stride - height.padding, Reach(height, lines.size)};
      Produce(s - 1, image, Overlap(under, {0, height.input}));
    }
    const Range pixels = {(first_line + lines.begin) * stage.width, lines.size * stage.width};
    stage.run(&launch_, &pixels);
  }

 private:
  struct Window {
    char* memory;
    Range lines;  // of all images, end to end
  };

  // Returns how many of the `lines` the window held before.
  int64_t Slide(Window& window, Range lines, const Stage& stage) {
    const int64_t passed = lines.begin - window.lines.begin;
    const int64_t kept = passed < 0 ? 0 : std::max<int64_t>(Overlap(lines, window.lines).size, 0);
    MoveDown(window.memory, passed * LineBytes(stage), kept * LineBytes(stage));
    window.lines = lines;
    buffers_[stage.result] = window.memory - lines.begin * LineBytes(stage);
    return kept;
  }

  LoneRuntime runtime_;
  abi::Launch launch_;
  std::span<void*> buffers_;
  std::span<const Stage> stages_;
  Window windows_[kMostStages - 1];
};

// Returns false if the results between the stages fit in the cache anyway, or bands would not.
bool MakePlan(int64_t images, std::span<const Stage> stages, int64_t threads, Plan& plan) {
  const Stage& last = stages.back();
  if (images * last.height.output * last.width == 0) return false;
  int64_t bytes = 0;
  for (const Stage& stage : stages.first(stages.size() - 1))
    bytes = std::max(bytes, stage.height.output * LineBytes(stage));
  if (images * bytes < 2 * threads * kBandBytes) return false;

  int64_t count = std::clamp<int64_t>(last.height.output / CeilDiv(kLeastBandPixels, last.width), 1,
                                      CeilDiv(bytes, kBandBytes));
  if (images * count < 2 * threads || last.height.output * last.width < kLeastBandPixels)
    return false;
  if (count > threads) count = std::min(RoundUp(count, threads), last.height.output);
  plan.bands = {last.height.output, count};
  int64_t lines = plan.bands[0].size;
  for (size_t s = stages.size() - 1; s > 0; --s) {
    const ConvolutionAxis& height = stages[s].height;
    const int64_t new_lines = lines * height.stride;
    lines = plan.most_lines[s - 1] = std::min(Reach(height, lines), height.input);
    if (lines == 0 || threads * lines > images * height.input ||
        lines - new_lines > kMostKeptPerNewLine * new_lines ||
        lines * LineBytes(stages[s - 1]) > kMostWindowBytes)
      return false;
  }
  return true;
}

// The bands that one thread has yet to start. They are adjacent, since a band that follows no other
// has to compute the lines that they share.
class Share {
 public:
  void Assign(Range bands) {
    rest_ = {static_cast<int32_t>(bands.begin), static_cast<int32_t>(bands.end())};
  }

  // Negative if there is none.
  int64_t TakeFirst() {
    Bounds rest = rest_;
    while (rest.begin < rest.end) {
      if (rest_.compare_exchange_weak(rest, {rest.begin + 1, rest.end})) return rest.begin;
    }
    return -1;
  }

  // Takes over the last half of another share.
  bool Relieve(std::span<Share> others) {
    for (Share& other : others) {
      for (Bounds rest = other.rest_; rest.end - rest.begin > 1;) {
        const int32_t middle = rest.end - (rest.end - rest.begin) / 2;
        if (!other.rest_.compare_exchange_weak(rest, {rest.begin, middle})) continue;
        rest_ = {middle, rest.end};
        return true;
      }
    }
    return false;
  }

 private:
  struct alignas(8) Bounds {
    int32_t begin;
    int32_t end;
  };

  std::atomic<Bounds> rest_;
};

}  // namespace

LIMBER_ENTRY(const abi::Launch* launch, const BandsArguments* a) {
  const std::span stages(reinterpret_cast<const Stage*>(a + 1), a->stages);
  const int64_t threads = launch->runtime->threads;
  Plan plan = {{0, 1}, {}};
  if (!MakePlan(a->images, stages, threads, plan)) {
    for (const Stage& stage : stages) stage.run(launch, nullptr);
    return;
  }
  const int64_t count = plan.bands.pieces();
  const std::span shares(static_cast<Share*>(__builtin_alloca(threads * sizeof(Share))), threads);
  for (int64_t t = 0; t < threads; ++t) shares[t].Assign(Split(a->images * count, threads)[t]);
  ParallelFor<NoScratch>(launch, threads, [&](int64_t number, NoScratch& scratch) {
    const std::span buffers(static_cast<void**>(__builtin_alloca(a->buffers * sizeof(void*))),
                            a->buffers);
    Worker worker(*launch, buffers, stages, plan, number, &scratch);
    do {
      for (int64_t band; !ShouldStop(launch) && (band = shares[number].TakeFirst()) >= 0;)
        worker.Produce(stages.size() - 1, band / count, plan.bands[band % count]);
    } while (!ShouldStop(launch) && shares[number].Relieve(shares));
  });
}

}  // namespace limber::cpu
