// The routines on one thread, with the widest instruction set that the CPU has. `Peak` and `Memory`
// give the two limits to compare with. Cold weights rotate through more memory than a cache holds.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <random>
#include <string_view>
#include <utility>
#include <vector>

#include "benchmark/benchmark.h"
#include "kernels/cpu/convolution.h"
#include "kernels/cpu/harness.h"
#include "kernels/cpu/images.h"
#include "kernels/cpu/recurrent.h"

namespace limber::cpu {
namespace {

class Floats {
 public:
  explicit Floats(int64_t count) : bytes_(count * sizeof(float), GuardedBytes::Touch::kStart) {
    Randomize(absl::MakeSpan(data(), count), 0.1);
  }

  float* data() const { return reinterpret_cast<float*>(bytes_.data()); }

 private:
  GuardedBytes bytes_;
};

constexpr int64_t kPoolFloats = int64_t{48} << 20;
const Floats pool(kPoolFloats);

// The same floats every time, or ones that have not been read for long.
float* Weights(int64_t count, bool cold) {
  static int64_t next = 0;
  if (!cold) return pool.data();
  if (next + count > kPoolFloats) next = 0;
  return pool.data() + std::exchange(next, next + count);
}

const InstructionSet& best = *std::ranges::find_if(
    kInstructionSets, [](const InstructionSet& set) { return set.is_supported(); });

Routine Load(std::string_view name) { return {FindImage(name, best)->bytes(), 1}; }

void StoreTiles(Routine& routine, float* out, int64_t columns) {
  routine.OnTile([=](const Tile& tile) {
    for (int64_t r = 0; r < tile.rows; ++r) {
      std::memcpy(out + (tile.row + r) * columns + tile.column, tile.data + r * tile.row_stride,
                  tile.columns * sizeof(float));
    }
  });
}

void Report(benchmark::State& state, int64_t products, int64_t floats_read) {
  constexpr auto kRate = benchmark::Counter::kIsIterationInvariantRate;
  state.counters["flop"] = {2 * static_cast<double>(products), kRate};
  state.counters["byte"] = {4 * static_cast<double>(floats_read), kRate};
}

constexpr int64_t kPeakRounds = 10000;

// Twelve independent multiply-adds a round.
#define LIMBER_PEAK_ROUNDS(kind)                                                                   \
  for (int64_t i = 0; i < kPeakRounds; ++i) {                                                      \
    asm volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11\n vfmadd231ps %" kind "15, %" kind "15, %" kind \
                 "\\n\n.endr");                                                                    \
  }

void Peak(benchmark::State& state) {
  for (auto _ : state) {
    asm volatile("vzeroall" ::
                     : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",
                       "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
    if (best.lanes == 16) {
      LIMBER_PEAK_ROUNDS("zmm")
    } else {
      LIMBER_PEAK_ROUNDS("ymm")
    }
    asm volatile("vzeroupper");
  }
  Report(state, kPeakRounds * 12 * best.lanes, 0);
}
BENCHMARK(Peak);

void Memory(benchmark::State& state) {
  constexpr int64_t kStreams = 4;
  constexpr int64_t kLength = 1 << 18;
  for (auto _ : state) {
    const volatile float* floats = Weights(kStreams * kLength, true);
    for (int64_t i = 0; i < kLength; i += kPanelWidth) {
      for (int64_t stream = 0; stream < kStreams; ++stream) floats[stream * kLength + i];
    }
  }
  Report(state, 0, kStreams * kLength);
}
BENCHMARK(Memory);

void MatMul(benchmark::State& state, bool cold) {
  const int64_t rows = state.range(0);
  const int64_t columns = state.range(1);
  const int64_t depth = state.range(2);
  const Floats a(rows * depth);
  const Floats out(rows * columns);
  Routine routine = Load("matmul");
  StoreTiles(routine, out.data(), columns);
  for (auto _ : state) {
    const MatMulArguments arguments = {
        1,     rows,
        depth, routine.Strided(0, a.data(), 0, depth),
        1,     {columns, Weights(PackedSize(depth, columns), cold), Routine::hook()}};
    routine.Run(&arguments);
  }
  Report(state, rows * columns * depth, columns * depth);
}
BENCHMARK_CAPTURE(MatMul, cold, true)
    ->ArgNames({"rows", "columns", "depth"})
    ->ArgsProduct({{1, 3, 7, 13, 19, 53, 128, 512}, {3072}, {768}})
    ->Args({128, 768, 3072})
    ->Args({128, 1024, 4096})
    ->Args({32, 384, 384});
BENCHMARK_CAPTURE(MatMul, warm, false)
    ->ArgNames({"rows", "columns", "depth"})
    ->ArgsProduct({{1, 8}, {64}, {64}})
    ->ArgsProduct({{1, 6, 128}, {768}, {768}})
    ->Args({12544, 96, 16})
    ->Args({3136, 24, 144});

// Each tile on a product that is bound by arithmetic. Bytes lie `level` from their zero point, on
// average.
void Tiles(benchmark::State& state, Factors factors) {
  constexpr int64_t kRows = 144;
  constexpr int64_t kSize = 768;
  const uint8_t zero_point = 128;
  std::vector<float> levels(kRows * kSize);
  Randomize(absl::MakeSpan(levels), 2 * state.range(0));
  for (float& level : levels) level = std::round(level) + zero_point;
  std::vector<std::byte> left = Encode(factors.left, levels);
  const Floats zeros(kSize * kSize);
  std::fill_n(zeros.data(), kSize * kSize, 0);
  Routine routine = Load(TiledName("matmul", factors.left, factors.right));
  routine.OnTile([](const Tile&) {});
  const MatMulArguments arguments = {1,
                                     kRows,
                                     kSize,
                                     routine.Strided(0, left.data(), 0, kSize),
                                     1,
                                     {kSize,
                                      zeros.data(),
                                      Routine::hook(),
                                      {&zero_point, 0, reinterpret_cast<int32_t*>(zeros.data())}}};
  for (auto _ : state) routine.Run(&arguments);
  Report(state, kRows * kSize * kSize, 0);
}

[[maybe_unused]] const bool tiles_are_registered = [] {
  for (const Factors factors : FactorsOf("matmul")) {
    auto* tiles = benchmark::RegisterBenchmark(
        "Tiles/" + TiledName("matmul", factors.left, factors.right), Tiles, factors);
    tiles->ArgName("level")->Arg(4);
    if (factors.left == DType::kUInt8) tiles->Arg(10)->Arg(20)->Arg(60);
  }
  return true;
}();

void Attention(benchmark::State& state) {
  constexpr int64_t kHeads = 12;
  const int64_t queries = state.range(0);
  const int64_t keys = state.range(1);
  const int64_t depth = state.range(2);
  const Floats query(kHeads * queries * depth);
  const Floats out(kHeads * queries * depth);
  Routine routine = Load("attention");
  routine.OnTile([](const Tile&) {});
  for (auto _ : state) {
    // A decoder's cache is as cold as its weights.
    float* const cache = Weights(2 * kHeads * keys * depth, queries == 1);
    const float scale = 1;
    const AttentionArguments arguments = {
        kHeads,
        queries,
        keys,
        depth,
        depth,
        ZeroedRows::kNone,
        &scale,
        routine.Strided(0, query.data(), depth, kHeads * depth),
        routine.Strided(1, cache, keys * depth, depth),
        routine.Strided(2, cache + kHeads * keys * depth, keys * depth, depth),
        routine.Strided(3, out.data(), depth, kHeads * depth),
        Routine::hook()};
    routine.Run(&arguments);
  }
  Report(state, 2 * kHeads * queries * keys * depth, 2 * kHeads * keys * depth);
}
BENCHMARK(Attention)
    ->ArgNames({"queries", "keys", "depth"})
    ->ArgsProduct({{1, 2, 3}, {500}, {64}})
    ->Args({9, 9, 32})
    ->Args({32, 32, 32})
    ->Args({128, 128, 32})
    ->Args({128, 128, 64})
    ->Args({512, 512, 64});

// Counts the arithmetic of the direct method, so Winograd's can pass the peak.
void Convolution(benchmark::State& state, bool depthwise) {
  const auto axis = [&](int64_t size) {
    const int64_t kernel = size == 1 ? 1 : state.range(2);
    const int64_t stride = state.range(3);
    return ConvolutionAxis{size, (size + stride - 1) / stride, kernel, stride, 1, kernel / 2};
  };
  ConvolutionArguments a = {1, axis(state.range(0)), axis(state.range(1)), state.range(4), 1, 1};
  if (!depthwise) a = {1, a.height, a.width, 1, state.range(4), state.range(5)};
  const bool allows_winograd = true;
  a.allows_winograd = &allows_winograd;
  const int64_t pixels = a.height.output * a.width.output;
  const int64_t depth = a.height.kernel * a.width.kernel * a.in_channels;
  const int64_t columns = a.groups * a.out_channels;
  const Floats input(a.height.input * a.width.input * a.groups * a.in_channels);
  const Floats out(pixels * columns);
  Routine routine = Load(depthwise ? "depthwise" : "convolution");
  StoreTiles(routine, out.data(), columns);
  a.input = input.data();
  a.epilogue = Routine::hook();
  for (auto _ : state) {
    a.weights = Weights(PackedSize(depth, columns), true);
    routine.Run(&a);
  }
  Report(state, pixels * depth * columns, depth * columns);
}
BENCHMARK_CAPTURE(Convolution, dense, false)
    ->ArgNames({"height", "width", "kernel", "stride", "in", "out"})
    ->Args({224, 224, 7, 2, 3, 64})
    ->Args({224, 224, 3, 2, 3, 32})
    ->Args({56, 56, 3, 2, 64, 128})
    ->Args({14, 14, 3, 2, 256, 512})
    ->Args({1, 8000, 7, 1, 64, 64})
    ->Args({112, 112, 3, 1, 16, 16})
    ->Args({56, 56, 3, 1, 64, 64})
    ->Args({28, 28, 3, 1, 128, 128})
    ->Args({14, 14, 3, 1, 256, 256})
    ->Args({30, 40, 3, 1, 256, 256})
    ->Args({7, 7, 3, 1, 512, 512})
    ->Args({15, 20, 3, 1, 512, 512});
BENCHMARK_CAPTURE(Convolution, depthwise, true)
    ->ArgNames({"height", "width", "kernel", "stride", "channels"})
    ->Args({112, 112, 3, 1, 32})
    ->Args({112, 112, 3, 2, 96})
    ->Args({56, 56, 3, 1, 144})
    ->Args({14, 14, 3, 1, 384})
    ->Args({7, 7, 3, 1, 960})
    ->Args({28, 28, 7, 1, 192});

void Lstm(benchmark::State& state) {
  constexpr int64_t kSteps = 32;
  const int64_t batch = state.range(0);
  const int64_t hidden = state.range(1);
  const int64_t size = batch * hidden;
  const Floats inputs(kSteps * 4 * size);
  const Floats outputs(kSteps * size);
  const Floats states(6 * size);
  Routine routine = Load("recurrent");
  const RecurrentArguments arguments = {
      .steps = kSteps,
      .batch = batch,
      .hidden = hidden,
      .inputs = routine.Strided(0, inputs.data(), 4 * size, 4 * hidden),
      .outputs = routine.Strided(1, outputs.data(), size, hidden),
      .weights = Weights(4 * PackedSize(hidden, hidden), false),
      .initial_hidden = states.data(),
      .final_hidden = states.data() + size,
      .final_cell = states.data() + 2 * size,
      .workspace = states.data() + 3 * size};
  for (auto _ : state) routine.Run(&arguments);
  Report(state, kSteps * 4 * size * hidden, kSteps * 4 * hidden * hidden);
}
BENCHMARK(Lstm)->ArgNames({"batch", "hidden"})->ArgsProduct({{1, 24}, {128, 360, 512}});

void Sort(benchmark::State& state) {
  const int64_t rows = state.range(0);
  const int64_t length = state.range(1);
  const int64_t count = state.range(2);
  std::vector<int64_t> keys(rows * length);
  std::ranges::generate(keys, std::mt19937());
  std::vector<int64_t> positions(rows * count);
  std::vector<int64_t> workspace(2 * keys.size());
  Routine routine = Load("sort");
  const SortArguments arguments = {rows,        length,           count,
                                   keys.data(), positions.data(), workspace.data()};
  for (auto _ : state) routine.Run(&arguments);
  state.SetItemsProcessed(state.iterations() * rows * length);
}
BENCHMARK(Sort)
    ->ArgNames({"rows", "length", "count"})
    ->Args({1, 50000, 50})
    ->Args({1, 3000, 1000})
    ->Args({1, 100000, 100000})
    ->Args({1000, 8, 2})
    ->Args({1000, 96, 96})
    ->Args({1000, 97, 97});

}  // namespace
}  // namespace limber::cpu
